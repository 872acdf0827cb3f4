#include "report/analysis/diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "report/analysis/caveats.h"
#include "report/analysis/grouping.h"
#include "report/analysis/site_matching.h"
#include "report/analysis/stack_cursor.h"
#include "report/support/error.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

// Times differ between any two runs, so they alone do not make a row a change.
constexpr std::array kComparedFields{
    &Figures::allocations,       &Figures::total_bytes,        &Figures::live_allocations,      &Figures::live_bytes,
    &Figures::bytes_at_peak,     &Figures::reallocations,      &Figures::temporary_allocations, &Figures::leaked_bytes,
    &Figures::realloc_old_bytes, &Figures::leaked_allocations,
};

DiffSide side_of(const Report& report, const View& view) {
  const auto& processes = report.profile.processes;
  return {&report,
          processes.size() == 1 ? label_of(processes[0]) : counted(process_count(processes), "process", "processes"),
          make_table(report, {.by = view.by, .memory_kind = view.memory_kind})};
}

std::string_view callee_of(const Report& report, const TableRow& row) {
  const Profile& profile = report.profile;
  const auto largest =
      std::ranges::max_element(row.members, {}, [&](RowId id) { return profile.rows[id].figures.total_bytes; });
  if (largest == row.members.end()) return {};
  const Frame* callee = find_site_on_stack(report, profile.rows[*largest].node).callee;
  return callee == nullptr ? "" : profile.strings[callee->function];
}

SiteTraits traits_of(const DiffSide& side, const TableRow& row) {
  SiteTraits traits;
  traits.function = row.name;
  const GroupBy by = side.table.view.by;
  if (row.site == nullptr || (by != GroupBy::site && by != GroupBy::function)) return traits;
  const Profile& profile = side.report->profile;
  const Address& address = profile.addresses[row.site->address];
  traits.file = profile.strings[row.site->file];
  traits.module = profile.strings[row.site->module];
  if (by == GroupBy::function) return traits;
  traits.build_id = profile.strings[profile.modules[address.module].build_id];
  traits.line = row.site->line;
  if (row.site->frame < address.frame_count) {
    traits.function_line = profile.frames_of(address)[row.site->frame].function_line;
  }
  traits.type = row.type;
  traits.callee = callee_of(*side.report, row);
  traits.allocations = row.figures.allocations;
  traits.total_bytes = row.figures.total_bytes;
  return traits;
}

Figures change_of(const Figures& before, Figures after, bool leaks_scanned) {
  after -= before;
  if (!leaks_scanned) {
    after.leaked_allocations = after.leaked_bytes = 0;
    after.indirectly_leaked_allocations = after.indirectly_leaked_bytes = 0;
  }
  return after;
}

void add_rows_of_kind(Diff& diff, Kind kind) {
  struct Candidates {
    std::vector<const TableRow*> rows;
    std::vector<SiteTraits> traits;
  };
  const auto candidates_of = [kind](const DiffSide& side) {
    Candidates candidates;
    for (const TableRow& row : side.table.rows) {
      if (row.kind != kind) continue;
      candidates.rows.push_back(&row);
      candidates.traits.push_back(traits_of(side, row));
    }
    return candidates;
  };
  const Candidates before = candidates_of(diff.before);
  const Candidates after = candidates_of(diff.after);
  const TableRow absent;
  for (const SitePair& pair : match_sites(before.traits, after.traits)) {
    const TableRow& old_row = pair.before ? *before.rows[*pair.before] : absent;
    const TableRow& new_row = pair.after ? *after.rows[*pair.after] : absent;
    const Figures change = change_of(old_row.figures, new_row.figures, diff.leaks_scanned);
    if (std::ranges::all_of(kComparedFields, [&](auto field) { return change.*field == 0; })) {
      ++diff.unchanged_rows;
      continue;
    }
    diff.rows.push_back({pair.before ? &old_row : nullptr, pair.after ? &new_row : nullptr, change,
                         new_row.growth_bytes_per_second - old_row.growth_bytes_per_second});
  }
}

double magnitude(int64_t change) { return std::abs(static_cast<double>(change)); }

double largest_byte_change(const Figures& change) {
  return std::max({magnitude(change.total_bytes), magnitude(change.live_bytes), magnitude(change.bytes_at_peak),
                   magnitude(change.leaked_bytes)});
}

double sorted_change(const DiffRow& row, SortKey sort) {
  return sort == SortKey::growth ? std::abs(row.growth_bytes_per_second) : magnitude(sort_figure(row.change, sort));
}

void sort_and_cut(Diff& diff) {
  const View& view = diff.view;
  std::ranges::stable_sort(diff.rows, {}, [&view](const DiffRow& row) {
    const TableRow& named = row.latest();
    return std::tuple(-sorted_change(row, view.sort), -largest_byte_change(row.change), std::string_view(named.name),
                      named.site == nullptr ? 0 : named.site->line);
  });
  std::vector<DiffRow> listed;
  DiffRow other;
  for (const DiffRow& row : diff.rows) {
    if (largest_byte_change(row.change) >= static_cast<double>(view.threshold_bytes) &&
        (view.top == 0 || listed.size() < view.top)) {
      listed.push_back(row);
      continue;
    }
    other.change += row.change;
    other.growth_bytes_per_second += row.growth_bytes_per_second;
    ++diff.cut_rows;
  }
  if (diff.cut_rows != 0) listed.push_back(other);
  diff.rows = std::move(listed);
}

std::vector<std::string> caveats_of(const Diff& diff) {
  std::vector<std::string> sentences;
  for (const auto& [name, side] : {std::pair{"before", &diff.before}, {"after", &diff.after}}) {
    for (const std::string& caveat : caveats(*side->report, side->table)) {
      sentences.push_back(fmt::format("{}: {}", name, caveat));
    }
  }
  const Summary& before = diff.before.table.summary;
  const Summary& after = diff.after.table.summary;
  if (before.sample_bytes != 0 || after.sample_bytes != 0) {
    sentences.push_back(fmt::format("the changes are estimates from samples: that of the total is within {} (95%)",
                                    human_bytes(margin_of_error(diff.change.total_variance))));
  }
  if (before.leaks_scanned != after.leaks_scanned) {
    sentences.push_back(
        fmt::format("leaks are not compared: {} has no scan", before.leaks_scanned ? "after" : "before"));
  }
  const int64_t old_count = process_count(diff.before.report->profile.processes);
  const int64_t new_count = process_count(diff.after.report->profile.processes);
  if (old_count != new_count) {
    sentences.push_back(fmt::format("the number of processes differs: {} before, {} after", old_count, new_count));
  }
  return sentences;
}

}  // namespace

std::string_view DiffRow::status() const {
  if (is_other()) return {};
  if (before == nullptr) return "new";
  return after == nullptr ? "gone" : "changed";
}

Diff make_diff(const Report& before, const Report& after, const View& view) {
  if (view.by != GroupBy::site && view.by != GroupBy::function && view.by != GroupBy::module &&
      view.by != GroupBy::type) {
    throw Error(fmt::format("profiles cannot be compared by {}; accepted: site, function, module or type",
                            kGroupNames[static_cast<size_t>(view.by)]));
  }
  Diff diff;
  diff.view = view;
  diff.before = side_of(before, view);
  diff.after = side_of(after, view);
  if (diff.before.label == diff.after.label && after.profile.processes.size() == 1) {
    for (DiffSide* snapshot : {&diff.before, &diff.after}) {
      snapshot->label += " at " + human_seconds(static_cast<double>(snapshot->table.summary.duration_ms) / 1000);
    }
  }
  const Summary& old_summary = diff.before.table.summary;
  const Summary& new_summary = diff.after.table.summary;
  diff.leaks_scanned = old_summary.leaks_scanned && new_summary.leaks_scanned;
  diff.change = change_of(old_summary.figures, new_summary.figures, diff.leaks_scanned);
  diff.peak_change = wrapping_difference(new_summary.peak_bytes, old_summary.peak_bytes);
  for (const Kind kind : {Kind::heap, Kind::pool, Kind::anonymous_mapping, Kind::file_mapping}) {
    add_rows_of_kind(diff, kind);
  }
  sort_and_cut(diff);
  diff.caveats = caveats_of(diff);
  return diff;
}

LoadOptions options_to_compare_with(const Report& report, LoadOptions options) {
  options.skip = report.site_rules.skip;
  options.own = report.site_rules.own;
  return options;
}

}  // namespace heapmon
