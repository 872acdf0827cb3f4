#include "report/store/mapped_reader.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <limits>
#include <vector>

#include "core/format/accounting.h"
#include "report/store/checks.h"
#include "report/store/large_totals.h"
#include "report/store/mapped_completion.h"
#include "report/store/mapped_process.h"
#include "report/store/mapped_tables.h"
#include "report/store/settle.h"
#include "report/support/parallel.h"
#include "report/support/proc.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

using format::TableId;

constexpr RowId kNoRow = std::numeric_limits<RowId>::max();
constexpr ModuleId kHidden = std::numeric_limits<ModuleId>::max();

int64_t as_signed(uint64_t value) { return static_cast<int64_t>(value); }
int64_t at_least_zero(uint64_t wrapped) { return std::max<int64_t>(as_signed(wrapped), 0); }
float usable(float bytes) { return bytes > 0 && bytes < 0x1p62F ? bytes : 0; }

Figures figures_of(const format::Row& row, const format::Books& books, uint64_t end_ms) {
  const format::Counts& counts = row.counts;
  Figures figures;
  figures.allocations = as_signed(counts.allocations);
  figures.total_bytes = as_signed(counts.bytes);
  figures.live_allocations = at_least_zero(counts.allocations - counts.frees);
  figures.live_bytes = std::max<int64_t>(counts.live_bytes(), 0);
  figures.bytes_at_peak = format::bytes_at_peak(row, books);
#define HEAPMON_READ(counter, figure, place) figures.figure = as_signed(counts.counter);
  HEAPMON_COUNTERS(HEAPMON_READ)
#undef HEAPMON_READ
  figures.lifetime_ms = at_least_zero(row.deaths_ms - counts.freed_births_ms);
  if (figures.live_allocations > 0) {
    figures.live_age_ms = at_least_zero(end_ms * figures.live_allocations - (row.births_ms - counts.freed_births_ms));
  }
  return figures;
}

Mark mark_of(uint16_t module) {
  // They count down from the highest id, in the order of Mark.
  static_assert(format::kTruncatedMark == UINT16_MAX &&
                UINT16_MAX - format::kUnloadedMark + 1 == static_cast<int>(Mark::unloaded));
  return module >= format::kUnloadedMark ? static_cast<Mark>(UINT16_MAX - module + 1) : Mark::none;
}

class MappedReader {
 public:
  MappedReader(const ProfileFile& file, const MappedLayout& layout, const Completion& completion)
      : file_(file), completion_(completion), tables_(file, layout) {}

  // Calls `has_read_stacks()` as soon as a fold could do no more harm.
  Profile read(const auto& has_read_stacks) && {
    profile_.processes.push_back(process_of(file_, completion_.header));
    if (!completion_.is_cleared) read_timeline();
    if (has_folded()) {
      read_rows();
      tables_.count_anew();
      find_used();
      read_modules();
      read_nodes();
    } else {
      read_modules();
      auto nodes = parallel(tables_.count(TableId::rows), [this] { read_nodes(); });
      read_rows();
      nodes.get();
    }
    has_read_stacks();
    read_scopes();
    link_rows();
    read_threads();
    link_timeline();
    if (!completion_.is_cleared) read_findings();
    cap_large_totals(profile_);
    settle_figures(profile_);
    check_profile(file_, profile_);
    return std::move(profile_);
  }

 private:
  [[nodiscard]] bool has_folded() const { return completion_.header.statistics[format::Statistic::folds] != 0; }

  // After a fold, a node or module that nothing leads to is free.
  void find_used() {
    is_node_used_.resize(tables_.count(TableId::nodes));
    is_module_used_.resize(tables_.count(TableId::modules));
    const auto use = [&](uint32_t node) {
      if (node < is_node_used_.size()) is_node_used_[node] = true;
    };
    for (const Row& row : profile_.rows) use(row.node);
    tables_.for_each<format::ThreadGroup>(TableId::threads, 1, [&](uint32_t, const format::ThreadGroup& group) {
      use(group.creator_node);
      use(group.start_node);
    });
    tables_.for_each<format::Finding>(TableId::findings, 0,
                                      [&](uint32_t, const format::Finding& finding) { use(finding.node); });
    tables_.for_each_backward<format::Node>(TableId::nodes, [&](uint32_t id, const format::Node& node) {
      if (!is_node_used_[id]) return;
      use(node.parent);
      if (node.module < is_module_used_.size()) is_module_used_[node.module] = true;
    });
  }

  void read_modules() {
    tables_.for_each<format::Module>(TableId::modules, 1, [&](uint32_t id, const format::Module& stored) {
      if (has_folded() && !is_module_used_[id] && stored.is_program == 0) return module_ids_.push_back(0);
      module_ids_.push_back(stored.is_heapmon != 0 ? kHidden : static_cast<ModuleId>(profile_.modules.size()));
      file_.require(stored.build_id_size <= stored.build_id.size(), "a build id is impossibly long");
      const std::string path = unescaped_path(tables_.text(stored.path));
      Module& module = profile_.modules.emplace_back();
      module.path = profile_.strings.intern_bytes(path);
      module.name = profile_.strings.intern(base_name(path));
      module.build_id = profile_.strings.intern(hexadecimal(std::span(stored.build_id).first(stored.build_id_size)));
      module.load_bias = stored.load_bias;
      module.start = stored.start;
      module.end = stored.end;
      module.device = stored.device;
      module.inode = stored.inode;
      module.file_size = stored.file_size;
      module.modified_ns = stored.modified_ns;
      module.is_program = stored.is_program != 0;
      module.is_allocator = stored.is_allocator != 0;
    });
  }

  AddressId address_of(const format::Node& node) {
    const Mark mark = mark_of(node.module);
    const ModuleId module = mark == Mark::none ? module_ids_[node.module] : 0;
    const uint64_t offset = mark == Mark::none ? node.offset() : 0;
    const uint64_t key = uint64_t{node.module} << 48 | offset;
    const auto fresh = static_cast<AddressId>(address_keys_.size());
    const AddressId id = address_index_.find_or_add(mix_hash(0, key), fresh,
                                                    [&](AddressId known) { return address_keys_[known] == key; });
    if (id == fresh) {
      address_keys_.push_back(key);
      profile_.addresses.push_back({.offset = offset, .module = module, .mark = mark});
    }
    return id;
  }

  void read_nodes() {
    profile_.nodes.reserve(has_folded() ? std::count(is_node_used_.begin(), is_node_used_.end(), true) + 1
                                        : tables_.count(TableId::nodes));
    node_ids_.reserve(tables_.count(TableId::nodes));
    tables_.for_each<format::Node>(TableId::nodes, 1, [&](uint32_t id, const format::Node& node) {
      if (has_folded() && !is_node_used_[id]) return node_ids_.push_back(0);
      const NodeId parent = node_of(node.parent);
      const bool is_code = mark_of(node.module) == Mark::none;
      file_.require(!is_code || node.module < module_ids_.size(), "a frame lies in a module that it does not have");
      if (is_code && module_ids_[node.module] == kHidden) return node_ids_.push_back(parent);
      node_ids_.push_back(static_cast<NodeId>(profile_.nodes.size()));
      profile_.nodes.push_back({parent, address_of(node)});
    });
  }

  [[nodiscard]] NodeId node_of(uint32_t stored) const {
    file_.require(stored < node_ids_.size(), "a stack has a frame that it does not have");
    return node_ids_[stored];
  }

  void read_threads() {
    tables_.for_each<format::ThreadGroup>(TableId::threads, 1, [&](uint32_t, const format::ThreadGroup& group) {
      profile_.threads.push_back({profile_.strings.intern(text_in(group.name)), node_of(group.creator_node),
                                  profile_.nodes[node_of(group.start_node)].address, group.threads, group.first_tid});
    });
  }

  void read_scopes() {
    tables_.for_each<format::Scope>(TableId::scopes, 1, [&](uint32_t, const format::Scope& scope) {
      const StringId name = profile_.strings.intern(tables_.text(scope.name));
      profile_.scopes.push_back(completion_.is_cleared ? Scope{.name = name}
                                                       : Scope{name, scope.calls, scope.nanoseconds, scope.by_call});
    });
  }

  void read_timeline() {
    std::vector<TimelinePoint>& timeline = profile_.timeline;
    tables_.for_each<format::TimelinePoint>(TableId::timeline, 0, [&](uint32_t, const format::TimelinePoint& stored) {
      // Thinning that was interrupted leaves old points behind the new ones.
      if (!timeline.empty() && stored.time_ms < timeline.back().time_ms) return;
      TimelinePoint point{stored.time_ms,
                          static_cast<uint64_t>(at_least_zero(stored.live_bytes)),
                          static_cast<uint64_t>(at_least_zero(stored.highest_bytes)),
                          stored.allocations,
                          stored.total_bytes,
                          stored.resident_bytes,
                          {}};
      for (const auto& share : stored.largest) {
        if (share.row != 0) point.largest.push_back({share.row, usable(std::bit_cast<float>(share.live_bytes))});
      }
      timeline.push_back(std::move(point));
    });
    // The last point is the last sign of life of a process that was cut short while idle.
    uint64_t& end_ms = profile_.processes[0].end_ms;
    if (!timeline.empty()) end_ms = std::max(end_ms, timeline.back().time_ms);
    file_.require(end_ms <= kLongestRunMs, "its timeline has an impossible time");
  }

  void link_timeline() {
    for (TimelinePoint& point : profile_.timeline) {
      for (auto& share : point.largest) share.row = share.row < row_ids_.size() ? row_ids_[share.row] : kNoRow;
      std::erase_if(point.largest, [](const auto& share) { return share.row == kNoRow; });
      join_rows_of_one_stack(point.largest);
    }
  }

  // The timeline is most of a small profile, and its readers ask only for a row's stack.
  void join_rows_of_one_stack(std::vector<TimelinePoint::Share>& shares) const {
    const auto stack_of = [&](const TimelinePoint::Share& share) { return profile_.rows[share.row].node; };
    auto end = shares.begin();
    for (const TimelinePoint::Share& share : shares) {
      const auto same = std::ranges::find(shares.begin(), end, stack_of(share), stack_of);
      if (same == end) {
        *end++ = share;
      } else {
        same->live_bytes = usable(same->live_bytes + share.live_bytes);
      }
    }
    shares.erase(end, shares.end());
  }

  void add_row(const format::Row& stored) {
    // A free row may have been taken while it was being copied.
    const bool is_free = has_folded() && stored.node == 0;
    if (is_free || (stored.counts.allocations == 0 && stored.counts.bytes == 0)) return row_ids_.push_back(kNoRow);
    row_ids_.push_back(static_cast<RowId>(profile_.rows.size()));
    auto history = std::bit_cast<History>(format::history_of(stored, profile_.history_end_ms));
    for (size_t i = 0; i < history.size(); ++i) history[i] = i < profile_.history_points ? usable(history[i]) : 0;
    profile_.rows.push_back({.node = stored.node,
                             .thread = stored.thread,
                             .scope = stored.scope,
                             .first_size = stored.first_size,
                             .kind = static_cast<Kind>(stored.kind),
                             .figures = figures_of(stored, completion_.header.books, profile_.history_end_ms),
                             .history = history});
  }

  void read_rows() {
    profile_.history_end_ms = profile_.processes[0].end_ms;
    profile_.history_step_ms = format::history_step_ms(profile_.history_end_ms);
    profile_.history_points = static_cast<uint32_t>(profile_.history_end_ms / profile_.history_step_ms);
    profile_.rows.reserve(tables_.count(TableId::rows));
    const std::vector<uint32_t>& completed = completion_.row_ids;
    size_t next = 0;
    tables_.for_each<format::Row>(TableId::rows, 0, [&](uint32_t id, const format::Row& row) {
      if (next < completed.size() && completed[next] == id) {
        add_row(completion_.rows[next++]);
      } else {
        add_row(completion_.is_cleared ? cleared(row) : row);
      }
    });
  }

  // Node ids are as in the file unless heapmon's own frames or free nodes were left out.
  void link_rows() {
    if (profile_.nodes.size() == node_ids_.size()) return;
    for (Row& row : profile_.rows) row.node = node_of(row.node);
  }

  void read_findings() {
    tables_.for_each<format::Finding>(TableId::findings, 0, [&](uint32_t, const format::Finding& finding) {
      file_.require(std::max(finding.row, finding.holder) < row_ids_.size(),
                    "a finding is of a row that it does not have");
      const RowId row = row_ids_[finding.row];
      if (row == kNoRow) return;
      const int64_t blocks = as_signed(finding.blocks);
      const int64_t bytes = as_signed(finding.bytes);
      if (finding.kind == format::FindingKind::vtable) {
        return profile_.vtables.push_back({row, profile_.nodes[node_of(finding.node)].address, blocks, bytes});
      }
      const bool is_indirect = finding.kind == format::FindingKind::leaked_indirectly;
      file_.require(is_indirect || finding.kind == format::FindingKind::leaked_directly,
                    "a finding is of no known kind");
      if (is_indirect && row_ids_[finding.holder] != kNoRow) {
        profile_.held_leaks.push_back({row, row_ids_[finding.holder], blocks, bytes});
      }
      profile_.rows[row].figures += Figures{.leaked_allocations = blocks,
                                            .leaked_bytes = bytes,
                                            .indirectly_leaked_allocations = is_indirect ? blocks : 0,
                                            .indirectly_leaked_bytes = is_indirect ? bytes : 0};
    });
  }

  const ProfileFile& file_;
  const Completion& completion_;
  MappedTables tables_;
  Profile profile_;
  // These five are indexed by the file's ids.
  std::vector<bool> is_node_used_, is_module_used_;
  std::vector<ModuleId> module_ids_{0};
  std::vector<NodeId> node_ids_{0};
  std::vector<RowId> row_ids_;
  IdIndex address_index_;
  std::vector<uint64_t> address_keys_{0};
};

struct Reading {
  Completion completion;
  Profile profile;
};

// A fold moves figures between rows, and lets ids be used again, so no reading may overlap one. The best time to start
// is just after it.
Reading read_between_folds(const ProfileFile& file, const MappedLayout& layout) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  for (FoldMark mark = read_fold_mark(file, layout); std::chrono::steady_clock::now() < deadline;) {
    const auto has_folded = [&] { return read_fold_mark(file, layout) != mark; };
    Reading reading{complete_mapped(file, layout), {}};
    try {
      reading.profile = MappedReader(file, layout, reading.completion).read([&] {
        if (has_folded()) throw Error("a fold came between");
      });
      return reading;
    } catch (const Error&) {
      if (!has_folded()) throw;
    }
    do {
      mark = read_fold_mark(file, layout);
      usleep(500);
    } while (has_folded() && std::chrono::steady_clock::now() < deadline);
  }
  throw Error(fmt::format("{} is folded faster than it can be read: try again, or raise HEAPMON_MEMORY", file.path()));
}

}  // namespace

Profile read_mapped(const ProfileFile& file) {
  constexpr int kAttempts = 8;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(50);
  const MappedLayout layout(file);
  for (int attempt = 1;; ++attempt) {
    auto [completion, profile] = read_between_folds(file, layout);
    if (attempt == kAttempts || !has_moved_on(file, layout, completion.header)) return std::move(profile);
    // Rows of slightly different moments will do, but not rows from both sides of a clear.
    const auto control = file.read<uint64_t>(offsetof(format::Header, control));
    const bool was_cleared = completion.is_cleared || format::generation_of(control) != profile.processes[0].generation;
    if (!was_cleared && std::chrono::steady_clock::now() > deadline) return std::move(profile);
  }
}

}  // namespace heapmon
