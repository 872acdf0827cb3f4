#include "report/analysis/interval.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <tuple>
#include <unordered_map>

#include "report/analysis/grouping.h"
#include "report/analysis/groups.h"
#include "report/support/text.h"
#include "report/symbols/find_sites.h"

namespace heapmon {
namespace {

std::vector<Figures> figures_by_site(const Profile& profile, const Sites& sites) {
  std::vector<Figures> sums(sites.all.size());
  for (const Row& row : profile.rows) {
    if (row.kind == Kind::heap) sums[sites.of_node[row.node]] += row.figures;
  }
  return sums;
}

template <typename Count>
Count gain(Count before, Count now) {
  return now > before ? now - before : 0;
}

constexpr std::array kCounts{&Figures::allocations, &Figures::total_bytes, &Figures::allocator_ns};

// The earlier reading's sums, at the later one's sites. What a fold has taken from a site is now under a mark.
std::vector<Figures> earlier_figures(const Profile& earlier, const Report& later, const std::vector<Figures>& now) {
  SiteRules rules = later.site_rules;
  rules.wrappers = later.sites.wrappers;
  const Sites sites = find_sites(earlier, rules);
  const std::vector<Figures> sums = figures_by_site(earlier, sites);
  std::unordered_map<std::string_view, size_t> places;
  for (size_t site = 0; site < now.size(); ++site) places[later.sites.all[site].id] = site;
  std::vector<Figures> before(now.size());
  Figures moved;
  for (size_t site = 0; site < sums.size(); ++site) {
    const auto place = places.find(sites.all[site].id);
    if (place != places.end()) before[place->second] = sums[site];
    for (const auto field : kCounts) {
      moved.*field += gain(place != places.end() ? now[place->second].*field : 0, sums[site].*field);
    }
  }
  for (size_t site = 0; site < now.size(); ++site) {
    const Mark mark = later.profile.addresses[later.sites.all[site].address].mark;
    if (mark != Mark::folded_cut && mark != Mark::unloaded) continue;
    for (const auto field : kCounts) {
      const int64_t part = std::min(moved.*field, gain(before[site].*field, now[site].*field));
      before[site].*field += part;
      moved.*field -= part;
    }
  }
  return before;
}

Table sites_between(const Profile* earlier, const Report& later, const View& view) {
  const std::vector<Figures> now = figures_by_site(later.profile, later.sites);
  const std::vector<Figures> before =
      earlier != nullptr ? earlier_figures(*earlier, later, now) : std::vector<Figures>(now.size());
  Table table;
  table.view = view;
  table.summary = summarize(later.profile);
  for (uint32_t site = 0; site < now.size(); ++site) {
    TableRow row;
    row.figures = now[site];
    for (const auto field : kCounts) {
      row.figures.*field = gain(before[site].*field, now[site].*field);
    }
    // A site whose last blocks were freed in this interval gets one more row, to say so.
    if ((row.figures.allocations | row.figures.total_bytes | row.figures.allocator_ns | now[site].live_allocations |
         now[site].live_bytes | before[site].live_bytes) == 0) {
      continue;
    }
    row.figures.total_variance = gain(before[site].total_variance, now[site].total_variance);
    row.index = site;
    row.site = &later.sites.all[site];
    row.name = row.site->function;
    table.rows.push_back(std::move(row));
  }
  const auto key_of = [&](const TableRow& row) {
    if (view.sort == SortKey::growth) return row.figures.live_bytes - before[row.index].live_bytes;
    return sort_figure(row.figures, view.sort == SortKey::peak ? SortKey::live : view.sort);
  };
  std::ranges::sort(table.rows, [&](const TableRow& left, const TableRow& right) {
    return key_of(left) != key_of(right) ? key_of(left) > key_of(right) : precedes_by_name(later.profile, left, right);
  });
  // A slow leak allocates little in any one interval. What a site held before gives it a row when it lets go.
  cut_rows(table, [&](const TableRow& row) {
    return std::max({row.figures.total_bytes, row.figures.live_bytes, before[row.index].live_bytes});
  });
  if (table.rows.empty()) {
    table.rows.emplace_back().name = kOtherName;
    table.rows.back().is_other = true;
  }
  return table;
}

Scope scope_gain(const Scope& before, Scope now) {
  now.calls = gain(before.calls, now.calls);
  now.nanoseconds = gain(before.nanoseconds, now.nanoseconds);
  for (size_t call = 0; call < now.by_call.size(); ++call) {
    for (const auto field :
         {&format::CallCounts::calls, &format::CallCounts::nanoseconds, &format::CallCounts::bytes}) {
      now.by_call[call].*field = gain(before.by_call[call].*field, now.by_call[call].*field);
    }
  }
  return now;
}

std::vector<Interval::ScopeRow> scopes_between(const Profile* earlier, const Profile& later, uint64_t top) {
  std::vector<Interval::ScopeRow> rows;
  for (size_t id = 1; id < later.scopes.size(); ++id) {
    const bool was_known = earlier != nullptr && id < earlier->scopes.size();
    const Scope scope = scope_gain(was_known ? earlier->scopes[id] : Scope{}, later.scopes[id]);
    const bool has_calls = std::ranges::any_of(scope.by_call, [](const auto& counts) { return counts.calls != 0; });
    if (has_calls || scope.calls != 0 || scope.nanoseconds != 0) rows.push_back({later.strings[scope.name], scope});
  }
  std::ranges::sort(rows, {}, [](const auto& row) { return std::tuple(~row.counters.nanoseconds, row.name); });
  if (top != 0 && rows.size() > top) {
    rows[top].name = kOtherName;
    for (size_t i = top + 1; i < rows.size(); ++i) rows[top].counters += rows[i].counters;
    rows.resize(top + 1);
  }
  return rows;
}

// Over a long run the wall clock may be set, or the machine may sleep. So a recent moment is counted back from now.
uint64_t unix_milliseconds_at(const Process& process, uint64_t time_ms) {
  using namespace std::chrono;
  constexpr uint64_t kRecentMs = 60'000;
  const uint64_t age_ms = milliseconds_since_start(process) - time_ms;
  if (age_ms > kRecentMs) return process.start_realtime_ns / 1'000'000 + time_ms;
  return duration_cast<milliseconds>(system_clock::now().time_since_epoch()).count() - age_ms;
}

}  // namespace

bool is_earlier_reading(const Profile& earlier, const Profile& later) {
  const auto identity = [](const Process& one) { return std::tuple(one.session, one.pid, one.start_monotonic_ns); };
  return identity(earlier.processes[0]) == identity(later.processes[0]);
}

Interval interval_between(const Profile* earlier, const Report& later, const View& view) {
  const Process& process = later.profile.processes[0];
  Interval interval;
  interval.start_ms = earlier != nullptr ? earlier->processes[0].end_ms : 0;
  interval.end_ms = std::max(interval.start_ms, process.end_ms);
  interval.end_unix_ms = unix_milliseconds_at(process, interval.end_ms);
  // After a clear the counters start again from zero.
  if (earlier != nullptr && earlier->processes[0].generation != process.generation) earlier = nullptr;
  interval.sites = sites_between(earlier, later, view);
  interval.scopes = scopes_between(earlier, later.profile, view.top);
  return interval;
}

}  // namespace heapmon
