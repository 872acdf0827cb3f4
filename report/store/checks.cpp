#include "report/store/checks.h"

#include <algorithm>
#include <vector>

#include "core/format/secrets.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

constexpr uint32_t kDeepestStack = kMaxDepth + 16;  // With its marks.
constexpr uint32_t kMostInlinedFrames = 4096;
constexpr uint64_t kLongestStackText = uint64_t{256} << 20;

void check_symbols(const ProfileFile& file, const Profile& profile) {
  const auto is_string = [&](auto... ids) { return ((ids < profile.strings.size()) && ...); };
  for (const Module& module : profile.modules) {
    file.require(is_string(module.path, module.name, module.build_id) && module.symbols <= Symbols::changed,
                 "a module is malformed");
  }
  for (const Frame& frame : profile.frames) {
    file.require(is_string(frame.function, frame.file, frame.linkage_name) && frame.language <= Language::other,
                 "a frame is malformed");
  }
  for (const Address& address : profile.addresses) {
    file.require(address.module < profile.modules.size() && address.mark <= Mark::unloaded &&
                     address.frame_count <= kMostInlinedFrames &&
                     uint64_t{address.first_frame} + address.frame_count <= profile.frames.size(),
                 "an address is malformed");
  }
}

void check_stacks(const ProfileFile& file, const Profile& profile) {
  std::vector<uint16_t> depths(profile.nodes.size());
  for (NodeId id = 1; id < profile.nodes.size(); ++id) {
    const Node& node = profile.nodes[id];
    file.require(node.parent < id && node.address < profile.addresses.size(), "a stack is malformed");
    depths[id] = depths[node.parent] + 1;
    file.require(depths[id] <= kDeepestStack, "a stack is impossibly deep");
  }
  for (const ThreadGroup& group : profile.threads) {
    file.require(group.name < profile.strings.size() && group.creator < profile.nodes.size() &&
                     group.start < profile.addresses.size(),
                 "a thread is malformed");
  }
}

// A few long names, used at every frame, could otherwise ask for terabytes when one stack is written out.
void check_stack_texts(const ProfileFile& file, const Profile& profile) {
  if (profile.frames.empty()) return;
  std::vector<uint64_t> before_frame{0};
  for (const Frame& frame : profile.frames) {
    before_frame.push_back(before_frame.back() + profile.strings[frame.function].size() +
                           profile.strings[frame.file].size() + 1);
  }
  const auto length_of = [&](const Address& address) {
    const uint64_t names = before_frame[address.first_frame + address.frame_count] - before_frame[address.first_frame];
    return names + profile.strings[profile.modules[address.module].name].size() * (address.frame_count + 1);
  };
  std::vector<uint64_t> lengths(profile.nodes.size());
  for (NodeId id = 1; id < profile.nodes.size(); ++id) {
    lengths[id] = lengths[profile.nodes[id].parent] + length_of(profile.addresses[profile.nodes[id].address]);
    file.require(lengths[id] <= kLongestStackText, "a stack's names are impossibly long");
  }
}

void check_rows(const ProfileFile& file, const Profile& profile) {
  std::array<uint64_t, kFigureFields.size()> sums{};
  for (const Row& row : profile.rows) {
    uint64_t bits = 0;
#pragma GCC unroll 32
    for (size_t i = 0; i < sums.size(); ++i) {
      const auto figure = static_cast<uint64_t>(row.figures.*kFigureFields[i]);
      sums[i] += figure;
      bits |= figure | sums[i];
    }
    file.require(bits < kLargestFigure, "a row has an impossible figure");
    file.require(row.node < profile.nodes.size() && row.type < profile.strings.size() &&
                     row.thread < profile.threads.size() && row.scope < profile.scopes.size() &&
                     row.kind <= Kind::file_mapping,
                 "a row is malformed");
  }
  for (const HeldLeak& leak : profile.held_leaks) {
    file.require(
        leak.row < profile.rows.size() && leak.holder < profile.rows.size() && leak.blocks >= 0 && leak.bytes >= 0,
        "a finding is malformed");
  }
  for (const VtableFinding& finding : profile.vtables) {
    file.require(finding.row < profile.rows.size() && finding.address < profile.addresses.size() &&
                     finding.blocks >= 0 && finding.bytes >= 0,
                 "a finding is malformed");
  }
}

void check_times(const ProfileFile& file, const Profile& profile) {
  file.require(profile.history_step_ms > 0 && profile.history_step_ms <= kLongestRunMs &&
                   profile.history_end_ms <= kLongestRunMs && profile.history_points <= format::kHistoryPoints,
               "its history is malformed");
  uint64_t time_ms = 0;
  for (const TimelinePoint& point : profile.timeline) {
    file.require(
        point.time_ms >= time_ms && point.time_ms <= kLongestRunMs &&
            (point.live_bytes | point.highest_bytes | point.allocations | point.total_bytes | point.resident_bytes) <
                kLargestFigure &&
            std::ranges::all_of(point.largest, [&](const auto& share) { return share.row < profile.rows.size(); }),
        "its timeline is malformed");
    time_ms = point.time_ms;
  }
  for (const Scope& scope : profile.scopes) {
    uint64_t bits = scope.calls | scope.nanoseconds;
    for (const format::CallCounts& counts : scope.by_call) bits |= counts.calls | counts.nanoseconds | counts.bytes;
    file.require(scope.name < profile.strings.size() && bits < kLargestFigure, "a scope is malformed");
  }
}

}  // namespace

bool accept_settings(Settings& settings) {
  for (SettingText* text : {&settings.output, &settings.skip, &settings.own, &settings.suppressions,
                            &settings.export_folder, &settings.symbols}) {
    text->back() = '\0';
  }
  // Any other byte in a bool is undefined behaviour.
  for (const bool* flag : {&settings.detail, &settings.collect, &settings.follow, &settings.leaks, &settings.debuginfod,
                           &settings.watch}) {
    if (*reinterpret_cast<const unsigned char*>(flag) > 1) return false;
  }
  return settings.sort <= SortKey::growth && settings.unwinder <= UnwinderKind::verify &&
         settings.log <= LogLevel::debug;
}

void check_process(const ProfileFile& file, Process& process) {
  file.require(accept_settings(process.settings), "a setting has an impossible value");
  file.require(process.ending <= Ending::killed, "its process has an impossible ending");
  file.require(process.end_ms <= kLongestRunMs && process.cleared_ms <= kLongestRunMs, "it has an impossible time");
  for (const MemoryTotals& totals : process.totals) {
    auto bits = static_cast<uint64_t>(totals.peak_bytes);
    for (const auto field : kFigureFields) bits |= static_cast<uint64_t>(totals.figures.*field);
    file.require(bits < kLargestFigure && totals.peak_ms <= kLongestRunMs, "it has an impossible total");
  }
  // A file of release 0.1.0 has the command as it was typed.
  decltype(format::Process::command) command;
  mask_secrets(process.command, command);
  process.command = command.data();
  for (std::string* text : {&process.program, &process.command, &process.host, &process.allocator}) {
    *text = valid_utf8(*text);
  }
  for (UnprofiledChildren& children : process.unprofiled) children.program = valid_utf8(children.program);
  file.require(process.merged_processes < kLargestFigure, "it has an impossible total");
}

void check_profile(const ProfileFile& file, const Profile& profile) {
  check_symbols(file, profile);
  check_stacks(file, profile);
  check_stack_texts(file, profile);
  check_rows(file, profile);
  check_times(file, profile);
}

}  // namespace heapmon
