#include "report/render/massif.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>

#include "report/analysis/grouping.h"
#include "report/analysis/stack_cursor.h"
#include "report/render/remarks.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

constexpr size_t kDeepestTree = 200;  // The most that Massif itself writes.
constexpr size_t kMostTimelineTrees = 32;
constexpr int64_t kSmallestShareDivisor = 1000;  // Smaller branches are summed, which bounds a tree's width.

struct Share {
  StackCursor cursor;
  int64_t bytes;
};

struct Snapshot {
  uint64_t time_ms = 0;
  int64_t bytes = 0;
  std::string_view tree = "empty";
  std::vector<Share> shares{};
};

// Readers drop whatever follows a '#', as in {lambda()#1}.
std::string escaped_for_massif(std::string_view text) {
  std::string safe = terminal_safe(text);
  std::ranges::replace(safe, '#', '_');
  return safe;
}

class TreeWriter {
 public:
  TreeWriter(const Profile& profile, Output& out) : profile_(profile), out_(out) {}

  void write(const Snapshot& snapshot) {
    smallest_ = std::max<int64_t>(1, snapshot.bytes / kSmallestShareDivisor);
    write_node("(heap allocation functions) malloc/new/new[], --alloc-fns, etc.", snapshot.bytes, snapshot.shares, 0);
  }

 private:
  struct Branch {
    StackCursor cursor;
    int64_t bytes = 0;
    std::vector<Share> callers{};
  };

  // One for each source line among the shares, the largest first.
  static std::vector<Branch> branches_of(const std::vector<Share>& shares) {
    std::vector<Branch> branches;
    std::map<std::tuple<StringId, StringId, uint32_t, AddressId>, size_t> index;
    for (Share share : shares) {
      if (share.cursor.is_done()) continue;
      const Frame* frame = share.cursor.frame();
      const auto key = frame != nullptr && frame->line != 0 ? std::tuple(frame->function, frame->file, frame->line, 0U)
                                                            : std::tuple(0U, 0U, 0U, share.cursor.address_id());
      const auto [entry, is_new] = index.try_emplace(key, branches.size());
      if (is_new) branches.push_back({share.cursor});
      Branch& branch = branches[entry->second];
      branch.bytes += share.bytes;
      share.cursor.step_outward();
      branch.callers.push_back(share);
    }
    std::ranges::stable_sort(branches, std::greater{}, &Branch::bytes);
    return branches;
  }

  [[nodiscard]] std::string label_of(const StackCursor& cursor) const {
    const Address& address = cursor.address();
    const Frame* frame = cursor.frame();
    const Module& module = profile_.modules[address.module];
    std::string label =
        fmt::format("0x{:X}: {}", address.mark == Mark::none ? module.load_bias + address.offset - 1 : 0,
                    function_name(profile_, address, frame));
    if (frame != nullptr && frame->line != 0) {
      label += fmt::format(" ({}:{})", base_name(profile_.strings[frame->file]), frame->line);
    } else if (address.module != 0) {
      label += fmt::format(" (in {})", profile_.strings[module.path]);
    }
    return escaped_for_massif(label);
  }

  void write_line(size_t depth, size_t children, int64_t bytes, std::string_view label) {
    out_ << fmt::format("{:{}}n{}: {} {}\n", "", depth, children, bytes, label);
  }

  void write_node(std::string_view label, int64_t bytes, const std::vector<Share>& shares, size_t depth) {
    std::vector<Branch> branches = branches_of(shares);
    if (depth == kDeepestTree) branches.clear();
    if (branches.empty() && depth != 0) return write_line(depth, 0, bytes, label);

    int64_t rest = bytes;
    size_t listed = 0;
    for (; listed < branches.size() && branches[listed].bytes >= smallest_; ++listed) rest -= branches[listed].bytes;
    write_line(depth, listed + (rest > 0 ? 1 : 0), bytes, label);
    for (size_t i = 0; i < listed; ++i) {
      write_node(label_of(branches[i].cursor), branches[i].bytes, std::exchange(branches[i].callers, {}), depth + 1);
    }
    if (rest > 0) write_line(depth + 1, 0, rest, "in other places, each small or not recorded");
  }

  const Profile& profile_;
  Output& out_;
  int64_t smallest_ = 1;
};

// Gives a snapshot its tree. Rounded shares must not outgrow the whole, or ms_print stops.
class ShareCollector {
 public:
  ShareCollector(const Report& report, Snapshot& snapshot, std::string_view tree)
      : report_(report), snapshot_(snapshot), left_(snapshot.bytes) {
    snapshot.tree = tree;
  }

  void add(const Row& row, int64_t bytes) {
    bytes = std::min(bytes, left_);
    if (bytes <= 0) return;
    left_ -= bytes;
    snapshot_.shares.push_back({find_site_on_stack(report_, row.node).site, bytes});
  }

  void add_every_row(int64_t Figures::*figure) {
    for (const Row& row : report_.profile.rows) {
      if (format::memory_kind_of(row.kind) == report_.view.memory_kind) add(row, row.figures.*figure);
    }
  }

 private:
  const Report& report_;
  Snapshot& snapshot_;
  int64_t left_;
};

void add_timeline(const Report& report, const MemoryTotals& totals, std::vector<Snapshot>& snapshots) {
  const std::vector<TimelinePoint>& timeline = report.profile.timeline;
  const size_t stride = timeline.size() / kMostTimelineTrees + 1;
  for (size_t i = 0; i < timeline.size(); ++i) {
    // From just before the peak, but it would be drawn after it.
    if (timeline[i].time_ms == totals.peak_ms && std::cmp_less(timeline[i].highest_bytes, totals.peak_bytes)) continue;
    const auto bytes = static_cast<int64_t>(std::min<uint64_t>(timeline[i].live_bytes, totals.peak_bytes));
    Snapshot& snapshot = snapshots.emplace_back(Snapshot{timeline[i].time_ms, bytes});
    if (i % stride != 0 || timeline[i].largest.empty()) continue;
    ShareCollector shares(report, snapshot, "detailed");
    for (const auto& [row, live_bytes] : timeline[i].largest)
      shares.add(report.profile.rows[row], std::llround(live_bytes));
  }
}

const Process& charted_process(const Report& report) {
  const Profile& profile = report.profile;
  if (report.view.memory_kind == MemoryKind::heap) return profile.processes[profile.peak_process];
  return *std::ranges::max_element(
      profile.processes, {}, [&](const Process& process) { return process.of(report.view.memory_kind).peak_bytes; });
}

std::vector<Snapshot> snapshots_of(const Report& report, const Process& process) {
  const MemoryTotals& totals = process.of(report.view.memory_kind);
  std::vector<Snapshot> snapshots(1);
  Snapshot& peak = snapshots.emplace_back(Snapshot{totals.peak_ms, totals.peak_bytes});
  ShareCollector(report, peak, "peak").add_every_row(&Figures::bytes_at_peak);
  if (report.view.memory_kind == MemoryKind::heap) add_timeline(report, totals, snapshots);
  std::ranges::stable_sort(snapshots, {}, &Snapshot::time_ms);

  const uint64_t end_ms = std::max(process.end_ms, snapshots.back().time_ms);
  Snapshot& last = snapshots.emplace_back(Snapshot{end_ms, totals.figures.live_bytes});
  // Merged rows no longer tell whose live bytes they hold.
  if (report.profile.processes.size() == 1)
    ShareCollector(report, last, "detailed").add_every_row(&Figures::live_bytes);
  return snapshots;
}

}  // namespace

void render_massif(const Report& report, Output& out) {
  const Process& process = charted_process(report);
  std::vector<std::string> lines = remarks(report, make_table(report, {.memory_kind = report.view.memory_kind}));
  if (report.profile.processes.size() > 1) {
    lines.push_back(fmt::format("this is {} alone, which had the largest peak", label_of(process)));
  }
  // massif-visualizer reads only one such line.
  out << "desc:";
  for (const std::string& line : lines) out << (&line == lines.data() ? " " : "; ") << escaped_for_massif(line);
  out << "\ncmd: " << escaped_for_massif(process.command) << "\ntime_unit: ms\n";

  TreeWriter trees(report.profile, out);
  size_t number = 0;
  for (const Snapshot& snapshot : snapshots_of(report, process)) {
    out << fmt::format(
        "#-----------\nsnapshot={}\n#-----------\ntime={}\nmem_heap_B={}\nmem_heap_extra_B=0\nmem_stacks_B=0\n"
        "heap_tree={}\n",
        number++, snapshot.time_ms, snapshot.bytes, snapshot.tree);
    if (snapshot.tree != "empty") trees.write(snapshot);
  }
}

}  // namespace heapmon
