#include "report/analysis/mistake_hints.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "report/model/id_index.h"
#include "report/symbols/inference/find_mistakes.h"
#include "report/symbols/names.h"

namespace heapmon {
namespace {

constexpr int64_t kFewestPasses = 50;
constexpr int64_t kFewestLargeCopies = 10;
constexpr int64_t kLargeCopiedBytes = 1 << 20;
constexpr size_t kFewestRegexStacks = 5;

// Where a stack's mistake is.
struct Offender {
  const Frame* frame = nullptr;
  const Frame* callee = nullptr;  // Null if it has no name.
  uint64_t inner_hash = 0;        // Of the stack beneath it.
};

// The stacks of a row that make one kind of mistake.
struct Offence {
  Offender largest;
  int64_t most_allocations = 0;
  Figures figures;
  std::map<uint64_t, int64_t> by_inner_stack;
  std::array<int64_t, 65> by_size_class{};
};

// A stream may be declared by a caller. The others count only on the line that the hint will stand beside.
Offender offender_of(const Profile& profile, NodeId start, const Site& site) {
  const bool is_stream = symbols::fills_string_stream(profile, start);
  Offender offender;
  for (NodeId node = start; node != 0; node = profile.nodes[node].parent) {
    const auto frames = profile.frames_of(profile.addresses[profile.nodes[node].address]);
    if (frames.empty()) offender.callee = nullptr;
    for (const Frame& frame : frames) {
      const bool is_site =
          frame.line == site.line && frame.file == site.file && profile.strings[frame.function] == site.function;
      if (is_stream ? frame.mistake == Mistake::local_stream : is_site) {
        offender.frame = &frame;
        return (frame.mistake == Mistake::local_stream) == is_stream ? offender : Offender{};
      }
      offender.callee = &frame;
    }
    offender.inner_hash = mix_hash(offender.inner_hash, profile.nodes[node].address);
  }
  return {};
}

// Either many were freed before anything else was allocated, or far more were made than the heap ever held.
bool are_thrown_away(const Figures& figures, int64_t peak_bytes) {
  return figures.live_bytes <= figures.total_bytes / 10 &&
         (figures.temporary_allocations >= kFewestLargeCopies || figures.total_bytes / 4 >= peak_bytes);
}

// Compiling one pattern takes the same stacks each time, so all their counts are multiples of the number of passes.
// What is set up on the first pass only is left out.
bool repeats_one_pattern(const Offence& offence) {
  constexpr int64_t kMostOnFirstPass = 2;
  std::vector<int64_t> counts;
  for (const auto& [stack, count] : offence.by_inner_stack) {
    if (count > kMostOnFirstPass) counts.push_back(count);
  }
  if (counts.size() < std::max(kFewestRegexStacks, offence.by_inner_stack.size() / 2)) return false;
  const int64_t passes = std::ranges::min(counts);
  return passes >= kFewestPasses && std::ranges::all_of(counts, [&](int64_t count) { return count % passes == 0; });
}

std::string copy_hint(const Profile& profile, const Offender& offender) {
  const std::string type =
      offender.callee == nullptr ? "" : symbols::class_of_constructor(profile.strings[offender.callee->function]);
  // Only a string's constructor is ever missing from the stack.
  const std::string plain = type.empty() ? "string" : symbols::without_template_arguments(type);
  return fmt::format("{} copied by value: use a reference", symbols::unqualified(plain));
}

std::string stream_hint(const Profile& profile, const Frame& frame, const Site& site) {
  if (frame.file == site.file && frame.stream_line == site.line) return "stream built on every pass: reuse it";
  const std::string_view file = profile.strings[frame.file];
  return fmt::format("stream built on every pass at {}:{}: reuse it", file.substr(file.rfind('/') + 1),
                     frame.stream_line);
}

std::string hint_of(const Profile& profile, const Offence& offence, const Site& site, int64_t peak_bytes) {
  const Figures& figures = offence.figures;
  const bool are_freed = figures.live_allocations <= figures.allocations / 10;
  const bool are_many = figures.allocations >= kFewestPasses;
  switch (offence.largest.frame->mistake) {
    case Mistake::copy_by_value: {
      const bool matters =
          are_many || (figures.allocations >= kFewestLargeCopies && figures.total_bytes >= kLargeCopiedBytes);
      return matters && are_thrown_away(figures, peak_bytes) ? copy_hint(profile, offence.largest) : "";
    }
    case Mistake::append_by_copy:
      return are_many ? "s = s + x copies s each time: use +=" : "";
    case Mistake::local_regex: {
      const bool is_kept = !are_freed || figures.bytes_at_peak > figures.total_bytes / 10;
      return !is_kept && repeats_one_pattern(offence) ? "regex built on every pass: build it once" : "";
    }
    case Mistake::local_stream:
      // One stream allocates once at most in each class of sizes.
      return are_freed && std::ranges::max(offence.by_size_class) >= kFewestPasses
                 ? stream_hint(profile, *offence.largest.frame, site)
                 : "";
    default:
      return {};
  }
}

}  // namespace

MistakeHints::MistakeHints(const Profile& profile) : profile_(profile) {
  const auto is_marked = [](const Frame& frame) { return frame.mistake != Mistake::none; };
  if (std::ranges::none_of(profile.frames, is_marked)) return;
  peak_bytes_ = summarize(profile).peak_bytes;
  std::vector<bool> by_address;
  by_address.reserve(profile.addresses.size());
  for (const Address& address : profile.addresses)
    by_address.push_back(std::ranges::any_of(profile.frames_of(address), is_marked));
  has_mistake_.resize(profile.nodes.size());
  for (NodeId id = 1; id < profile.nodes.size(); ++id)
    has_mistake_[id] = has_mistake_[profile.nodes[id].parent] || by_address[profile.nodes[id].address];
}

std::string MistakeHints::hint_for(const TableRow& row) const {
  if (has_mistake_.empty() || row.site == nullptr || row.figures.allocations < kFewestLargeCopies) return {};
  std::map<Mistake, Offence> offences;
  for (const RowId id : row.members) {
    const Row& member = profile_.rows[id];
    const Offender offender = has_mistake_[member.node] ? offender_of(profile_, member.node, *row.site) : Offender{};
    const int64_t allocations = member.figures.allocations;
    if (offender.frame == nullptr || offender.frame->mistake == Mistake::none || allocations <= 0) continue;
    Offence& offence = offences[offender.frame->mistake];
    if (allocations > offence.most_allocations) offence.largest = offender;
    offence.most_allocations = std::max(offence.most_allocations, allocations);
    offence.figures += member.figures;
    for (int64_t* count :
         {&offence.by_inner_stack[offender.inner_hash], &offence.by_size_class[format::size_class(member.first_size)]})
      *count = wrapping_sum(*count, allocations);
  }
  for (const auto& [mistake, offence] : offences) {
    if (offence.figures.allocations < row.figures.allocations / 4 &&
        offence.figures.total_bytes < row.figures.total_bytes / 4)
      continue;
    if (std::string hint = hint_of(profile_, offence, *row.site, peak_bytes_); !hint.empty()) return hint;
  }
  return {};
}

}  // namespace heapmon
