#include "report/model/merge.h"

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "report/model/unprofiled.h"

namespace heapmon {
namespace {

// Where the ids of one added profile went.
struct Translation {
  const StringPool& from;
  StringPool& to;
  std::vector<StringId> strings = std::vector<StringId>(from.size());
  std::vector<ModuleId> modules{0};
  std::vector<AddressId> addresses{0};
  std::vector<NodeId> nodes{0};
  std::vector<uint32_t> threads{0};
  std::vector<uint32_t> scopes{0};
  std::vector<RowId> rows{};

  StringId string(StringId id) {
    if (id != 0 && strings[id] == 0) strings[id] = to.intern_bytes(from[id]);
    return strings[id];
  }
};

// Which elements of a profile are added. The others get the id 0.
struct Wanted {
  std::vector<bool> modules, addresses, nodes;

  Wanted(const Profile& profile, bool is_wanted)
      : modules(profile.modules.size(), is_wanted),
        addresses(profile.addresses.size(), is_wanted),
        nodes(profile.nodes.size(), is_wanted) {}
};

Wanted used_in(const Profile& profile) {
  Wanted used(profile, false);
  for (const Row& row : profile.rows) used.nodes[row.node] = true;
  for (const VtableFinding& finding : profile.vtables) used.addresses[finding.address] = true;
  for (const ThreadGroup& group : profile.threads) used.nodes[group.creator] = used.addresses[group.start] = true;
  for (size_t id = profile.nodes.size(); id-- > 1;) {
    if (used.nodes[id]) used.nodes[profile.nodes[id].parent] = used.addresses[profile.nodes[id].address] = true;
  }
  for (size_t id = 1; id < profile.addresses.size(); ++id) {
    if (used.addresses[id]) used.modules[profile.addresses[id].module] = true;
  }
  return used;
}

// The id of the element with the same key as `element`, which is appended if there is none.
template <typename Element, typename KeyOf>
uint32_t intern(std::vector<Element>& elements, IdIndex& index, const Element& element, const KeyOf& key_of) {
  const auto key = key_of(element);
  uint64_t hash = 0;
  std::apply([&](auto... parts) { ((hash = mix_hash(hash, static_cast<uint64_t>(parts))), ...); }, key);
  const auto fresh = static_cast<uint32_t>(elements.size());
  const uint32_t id = index.find_or_add(hash, fresh, [&](uint32_t known) { return key_of(elements[known]) == key; });
  if (id == fresh) elements.push_back(element);
  return id;
}

int detail_of(Symbols symbols) {
  if (symbols == Symbols::lines) return 3;
  if (symbols == Symbols::functions) return 2;
  return symbols == Symbols::none ? 1 : 0;
}

struct HistoryGrid {
  uint64_t step_ms, end_ms;
  uint32_t points;

  bool operator==(const HistoryGrid&) const = default;
};

HistoryGrid grid_of(const Profile& profile) {
  return {profile.history_step_ms, profile.history_end_ms, profile.history_points};
}

// A row's history on the grid of a run that is at least as long, with their ends together. Before its first point a
// row is taken to be steady, so that a short run does not look like growth.
History aligned_history(const Row& row, const HistoryGrid& from, const HistoryGrid& to) {
  if (from == to) return row.history;
  const auto value_at = [&](uint32_t point) {
    return point < from.points ? row.history[point] : static_cast<float>(row.figures.live_bytes);
  };
  const auto time_of = [&](uint32_t point) {
    return static_cast<double>(point < from.points ? (point + 1) * from.step_ms : from.end_ms);
  };
  History history{};
  for (uint32_t i = 0; i < to.points; ++i) {
    const double time = static_cast<double>((i + 1) * to.step_ms) - static_cast<double>(to.end_ms - from.end_ms);
    uint32_t after = 0;
    while (after < from.points && time_of(after) < time) ++after;
    history[i] = value_at(after);
    if (after > 0 && time < time_of(after)) {
      const auto back = static_cast<float>((time_of(after) - time) / (time_of(after) - time_of(after - 1)));
      history[i] += back * (value_at(after - 1) - value_at(after));
    }
  }
  return history;
}

}  // namespace

class Merger::State {
 public:
  void add(const Profile& more, const Wanted& wanted) {
    Translation ids{more.strings, sum.strings};
    add_modules(more, wanted, ids);
    add_addresses(more, wanted, ids);
    ids.nodes.resize(more.nodes.size());
    for (size_t id = 1; id < more.nodes.size(); ++id) {
      if (!wanted.nodes[id]) continue;
      const Node node{ids.nodes[more.nodes[id].parent], ids.addresses[more.nodes[id].address]};
      ids.nodes[id] =
          intern(sum.nodes, nodes_, node, [](const Node& one) { return std::tuple(one.parent, one.address); });
    }
    add_threads(more, ids);
    add_scopes(more, ids);
    const std::array<bool, format::kMemoryKinds> has_peak = take_over_peaks(more);
    add_rows(more, has_peak, ids);
    add_findings(more, ids);
    if (has_peak[static_cast<size_t>(MemoryKind::heap)]) take_timeline(more, ids);
    sum.is_compact = more.is_compact && (sum.is_compact || sum.processes.empty());
    sum.processes.insert(sum.processes.end(), more.processes.begin(), more.processes.end());
  }

  Profile sum;

 private:
  void add_modules(const Profile& more, const Wanted& wanted, Translation& ids) {
    ids.modules.resize(more.modules.size());
    for (size_t id = 1; id < more.modules.size(); ++id) {
      if (!wanted.modules[id]) continue;
      Module module = more.modules[id];
      for (StringId* text : {&module.path, &module.name, &module.build_id}) *text = ids.string(*text);
      ids.modules[id] = intern(sum.modules, modules_, module, [](const Module& one) {
        return one.build_id != 0 ? std::tuple(one.build_id, one.name, uint64_t{0}, uint64_t{0})
                                 : std::tuple(one.build_id, one.path, one.file_size, one.modified_ns);
      });
      Symbols& symbols = sum.modules[ids.modules[id]].symbols;
      DebugFault& fault = sum.modules[ids.modules[id]].debug_fault;
      if (symbols == module.symbols) fault = std::max(fault, module.debug_fault);
      if (symbols == Symbols::unread || detail_of(module.symbols) > detail_of(symbols)) {
        symbols = module.symbols;
        fault = module.debug_fault;
      }
    }
  }

  // Where one host had better symbols than another, its names are kept.
  void add_addresses(const Profile& more, const Wanted& wanted, Translation& ids) {
    ids.addresses.resize(more.addresses.size());
    for (size_t id = 1; id < more.addresses.size(); ++id) {
      if (!wanted.addresses[id]) continue;
      const Address& from = more.addresses[id];
      const Address bare{.offset = from.offset, .module = ids.modules[from.module], .mark = from.mark};
      ids.addresses[id] = intern(sum.addresses, addresses_, bare,
                                 [](const Address& one) { return std::tuple(one.module, one.offset, one.mark); });
      Address& to = sum.addresses[ids.addresses[id]];
      if (std::pair(naming_of(more, from), from.is_resolved) <= std::pair(naming_of(sum, to), to.is_resolved)) continue;
      to = from;
      to.module = bare.module;
      to.first_frame = static_cast<uint32_t>(sum.frames.size());
      for (Frame frame : more.frames_of(from)) {
        for (StringId* text : {&frame.function, &frame.file, &frame.linkage_name}) *text = ids.string(*text);
        sum.frames.push_back(frame);
      }
    }
  }

  static int naming_of(const Profile& profile, const Address& address) {
    if (address.frame_count == 0) return 0;
    return profile.frames[address.first_frame].line == 0 ? 1 : 2;
  }

  void add_threads(const Profile& more, Translation& ids) {
    for (size_t id = 1; id < more.threads.size(); ++id) {
      const ThreadGroup& from = more.threads[id];
      const ThreadGroup empty{ids.string(from.name), ids.nodes[from.creator], ids.addresses[from.start], 0,
                              from.first_tid};
      ids.threads.push_back(intern(sum.threads, threads_, empty, [](const ThreadGroup& one) {
        return std::tuple(one.name, one.creator, one.start);
      }));
      sum.threads[ids.threads.back()].threads += from.threads;
    }
  }

  void add_scopes(const Profile& more, Translation& ids) {
    for (size_t id = 1; id < more.scopes.size(); ++id) {
      const Scope& from = more.scopes[id];
      ids.scopes.push_back(intern(sum.scopes, scopes_, Scope{.name = ids.string(from.name)},
                                  [](const Scope& one) { return std::tuple(one.name); }));
      sum.scopes[ids.scopes.back()] += from;
    }
  }

  // For each kind of memory, whether `more` has the largest peak so far; if so, the rows forget the earlier one.
  std::array<bool, format::kMemoryKinds> take_over_peaks(const Profile& more) {
    std::array<bool, format::kMemoryKinds> has_peak{};
    for (size_t memory_kind = 0; memory_kind < format::kMemoryKinds; ++memory_kind) {
      const int64_t peak = summarize(more, static_cast<MemoryKind>(memory_kind)).peak_bytes;
      has_peak[memory_kind] = sum.processes.empty() || peak > peaks_[memory_kind];
      if (!has_peak[memory_kind]) continue;
      peaks_[memory_kind] = peak;
      for (const RowId id : std::exchange(rows_at_peak_[memory_kind], {})) {
        sum.rows[id].figures.bytes_at_peak = 0;
        sum.rows[id].figures.peak_variance = 0;
      }
    }
    return has_peak;
  }

  void add_rows(const Profile& more, const std::array<bool, format::kMemoryKinds>& has_peak, Translation& ids) {
    if (sum.processes.empty() || more.history_end_ms > sum.history_end_ms) {
      for (Row& row : sum.rows) row.history = aligned_history(row, grid_of(sum), grid_of(more));
      sum.history_step_ms = more.history_step_ms;
      sum.history_end_ms = more.history_end_ms;
      sum.history_points = more.history_points;
    }
    for (const Row& from : more.rows) {
      const Row empty{ids.nodes[from.node],
                      ids.string(from.type),
                      ids.threads[from.thread],
                      ids.scopes[from.scope],
                      from.first_size,
                      from.kind,
                      {},
                      {}};
      ids.rows.push_back(intern(sum.rows, rows_, empty, [](const Row& one) {
        return std::tuple(one.node, one.type, one.thread, one.scope, format::size_class(one.first_size), one.kind);
      }));
      Row& to = sum.rows[ids.rows.back()];
      const auto memory_kind = static_cast<size_t>(format::memory_kind_of(from.kind));
      Figures figures = from.figures;
      if (has_peak[memory_kind]) {
        rows_at_peak_[memory_kind].push_back(ids.rows.back());
      } else {
        figures.bytes_at_peak = 0;
        figures.peak_variance = 0;
      }
      to.figures += figures;
      const History history = aligned_history(from, grid_of(more), grid_of(sum));
      for (size_t i = 0; i < history.size(); ++i) to.history[i] += history[i];
    }
  }

  void add_findings(const Profile& more, const Translation& ids) {
    const auto add_to = [](auto& total, const auto& finding) {
      total.blocks = wrapping_sum(total.blocks, finding.blocks);
      total.bytes = wrapping_sum(total.bytes, finding.bytes);
    };
    for (const VtableFinding& from : more.vtables) {
      const uint32_t id = intern(sum.vtables, vtables_, VtableFinding{ids.rows[from.row], ids.addresses[from.address]},
                                 [](const VtableFinding& one) { return std::tuple(one.row, one.address); });
      add_to(sum.vtables[id], from);
    }
    for (const HeldLeak& from : more.held_leaks) {
      const uint32_t id = intern(sum.held_leaks, held_leaks_, HeldLeak{ids.rows[from.row], ids.rows[from.holder]},
                                 [](const HeldLeak& one) { return std::tuple(one.row, one.holder); });
      add_to(sum.held_leaks[id], from);
    }
  }

  void take_timeline(const Profile& more, const Translation& ids) {
    sum.peak_process = sum.processes.size() + more.peak_process;
    sum.timeline = more.timeline;
    for (TimelinePoint& point : sum.timeline) {
      for (TimelinePoint::Share& share : point.largest) share.row = ids.rows[share.row];
    }
  }

  IdIndex modules_, addresses_, nodes_, threads_, scopes_, rows_, vtables_, held_leaks_;
  std::array<int64_t, format::kMemoryKinds> peaks_{};
  std::array<std::vector<RowId>, format::kMemoryKinds> rows_at_peak_;
};

Merger::Merger() : state_(std::make_unique<State>()) {}
Merger::~Merger() = default;

void Merger::add(const Profile& profile) { state_->add(profile, Wanted(profile, true)); }

void Merger::add_used(const Profile& profile) { state_->add(profile, used_in(profile)); }

Profile Merger::take() { return std::move(std::exchange(state_, std::make_unique<State>())->sum); }

Profile as_one_process(Profile merged) {
  const std::vector<Process>& all = merged.processes;
  Process one = all[merged.peak_process];
  const Summary summary = summarize(merged);
  one.pid = 0;
  one.merged_processes = static_cast<uint64_t>(process_count(all));
  one.ending = summary.ending;
  one.exit_status = std::ranges::find(all, summary.ending, &Process::ending)->exit_status;
  one.gaps = summary.gaps;
  one.statistics = summary.statistics;
  one.settings.sample_bytes = summary.sample_bytes;
  // An image that exec replaced leaks nothing.
  one.leaks_scanned = std::ranges::any_of(all, &Process::leaks_scanned);
  one.unprofiled.clear();
  for (const Process& process : all) {
    if (process.program != one.program) one.program = one.command = "children";
    if (process.ending == one.ending && process.exit_status != 0) one.exit_status = process.exit_status;
    one.leaks_scanned &= process.leaks_scanned || process.ending == Ending::replaced_by_exec;
    one.end_ms = std::max(one.end_ms, process.end_ms);
    for (const UnprofiledChildren& children : process.unprofiled) add_unprofiled(one.unprofiled, children);
  }
  for (size_t index = 0; index < format::kMemoryKinds; ++index) {
    const auto kind = static_cast<MemoryKind>(index);
    const auto peak_of = [kind](const Process& process) { return process.of(kind).peak_bytes; };
    one.totals[index] = std::ranges::max_element(all, {}, peak_of)->of(kind);
    const Summary of_kind = summarize(merged, kind);
    one.totals[index].figures = of_kind.figures;
    one.totals[index].peak_error = static_cast<uint32_t>(of_kind.peak_error);
  }
  merged.processes = {one};
  merged.peak_process = 0;
  return merged;
}

}  // namespace heapmon
