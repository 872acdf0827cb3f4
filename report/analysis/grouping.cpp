#include "report/analysis/grouping.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <tuple>

#include "report/analysis/answers.h"
#include "report/analysis/groups.h"
#include "report/analysis/stack_order.h"
#include "report/symbols/types.h"

namespace heapmon {
namespace {

struct Sum {
  Figures figures;
  const Row* largest = nullptr;
  int64_t largest_bytes = -1;

  void add(const Row& row) {
    figures += row.figures;
    if (row.figures.total_bytes <= largest_bytes) return;
    largest = &row;
    largest_bytes = row.figures.total_bytes;
  }
};

// Works on small numbers for each group, and makes a TableRow only of those that are listed.
class TableBuilder {
 public:
  TableBuilder(const Report& report, const View& view)
      : report_(report), profile_(report.profile), view_(view), groups_(groups_of(report, view)) {}

  // Rows of the sites that are not `is_site_listed` go to `(other)`; all are listed if it is empty.
  Table build(const std::vector<bool>& is_site_listed) && {
    table_.view = view_;
    table_.summary = summarize(profile_, view_.memory_kind);
    measure_groups();
    std::vector<uint32_t> listed = groups_over_threshold(is_site_listed);
    sort_and_cut(listed);
    table_.rows.reserve(listed.size() + 1);
    for (const uint32_t group : listed) table_.rows.push_back(row_of(group));
    if (table_.under_threshold + table_.beyond_top > 0) add_other(listed);
    return std::move(table_);
  }

 private:
  [[nodiscard]] std::span<const RowId> members_of(uint32_t group) const {
    return std::span(table_.members).subspan(starts_[group], starts_[group + 1] - starts_[group]);
  }

  void measure_groups() {
    starts_.resize(groups_.count + 2);
    totals_.resize(groups_.count);
    keys_.resize(groups_.count);
    nodes_.resize(groups_.count);
    if (view_.by != GroupBy::stack) sums_.resize(groups_.count);
    for (RowId id = 0; id < profile_.rows.size(); ++id) {
      const uint32_t group = groups_.of_row[id];
      if (group == kNoGroup) continue;
      const Row& row = profile_.rows[id];
      ++starts_[group + 2];
      totals_[group] = wrapping_sum(totals_[group], row.figures.total_bytes);
      keys_[group] = wrapping_sum(keys_[group], sort_figure(row.figures, view_.sort));
      nodes_[group] = row.node;
      if (!sums_.empty()) sums_[group].add(row);
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    // The second half is for `(other)`, so that the spans into the first stay valid.
    table_.members.reserve(size_t{2} * starts_.back());
    table_.members.resize(starts_.back());
    for (RowId id = 0; id < profile_.rows.size(); ++id) {
      if (groups_.of_row[id] != kNoGroup) table_.members[starts_[groups_.of_row[id] + 1]++] = id;
    }
  }

  std::vector<uint32_t> groups_over_threshold(const std::vector<bool>& is_site_listed) {
    std::vector<uint32_t> listed;
    for (uint32_t group = 0; group < groups_.count; ++group) {
      // Group 0 of threads and scopes stands for none.
      if (group == 0 && members_of(0).empty()) continue;
      if (static_cast<uint64_t>(totals_[group]) < view_.threshold_bytes) {
        ++table_.under_threshold;
      } else if (!is_site_listed.empty() && !is_site_listed[report_.sites.of_node[nodes_[group]]]) {
        ++table_.beyond_top;
      } else {
        listed.push_back(group);
      }
    }
    return listed;
  }

  void sort_and_cut(std::vector<uint32_t>& listed) {
    for (const uint32_t group : listed) {
      if (view_.by == GroupBy::scope && view_.scopes_by_time) {
        keys_[group] = group == 0 ? -1 : static_cast<int64_t>(profile_.scopes[group].nanoseconds);
      } else if (view_.sort == SortKey::growth) {
        keys_[group] = std::llround(1000 * growth_bytes_per_second(profile_, members_of(group)));
      }
    }
    std::ranges::stable_sort(listed, std::greater{}, [&](uint32_t group) { return keys_[group]; });
    const size_t kept = view_.top == 0 ? listed.size() : std::min<uint64_t>(view_.top, listed.size());
    for (size_t first = 0, end = 0; first < kept; first = end) {
      while (end < listed.size() && keys_[listed[end]] == keys_[listed[first]]) ++end;
      if (end - first > 1) break_tie(std::span(listed).subspan(first, end - first));
    }
    table_.beyond_top += listed.size() - kept;
    listed.resize(kept);
  }

  void break_tie(std::span<uint32_t> tied) {
    if (view_.by == GroupBy::stack) {
      if (!stack_order_) stack_order_.emplace(profile_);
      return stack_order_->sort(tied, nodes_);
    }
    std::vector<TableRow> rows;
    for (const uint32_t group : tied) rows.push_back(row_of(group));
    std::vector<uint32_t> order(tied.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(
        order, [&](uint32_t left, uint32_t right) { return precedes_by_name(profile_, rows[left], rows[right]); });
    for (uint32_t& place : order) place = tied[place];
    std::ranges::copy(order, tied.begin());
  }

  [[nodiscard]] Sum sum_of(std::span<const RowId> members) const {
    Sum sum;
    for (const RowId id : members) sum.add(profile_.rows[id]);
    return sum;
  }

  [[nodiscard]] TableRow row_of(uint32_t group) const {
    TableRow row;
    row.members = members_of(group);
    const Sum sum = sums_.empty() ? sum_of(row.members) : sums_[group];
    row.figures = sum.figures;
    if (const Row* largest = sum.largest) {
      row.node = largest->node;
      row.kind = largest->kind;
      row.site = &report_.sites.of(largest->node);
    }
    groups_.describe(group, row);
    return row;
  }

  void add_other(std::span<const uint32_t> listed) {
    std::vector<bool> is_listed(groups_.count);
    for (const uint32_t group : listed) is_listed[group] = true;
    TableRow& other = table_.rows.emplace_back();
    other.name = kOtherName;
    other.is_other = true;
    const size_t first = table_.members.size();
    for (RowId id = 0; id < profile_.rows.size(); ++id) {
      if (groups_.of_row[id] == kNoGroup || is_listed[groups_.of_row[id]]) continue;
      table_.members.push_back(id);
    }
    other.members = std::span(table_.members).subspan(first);
    if (sums_.empty()) other.figures = sum_of(other.members).figures;
    for (uint32_t group = 0; group < sums_.size(); ++group) {
      if (!is_listed[group]) other.figures += sums_[group].figures;
    }
  }

  const Report& report_;
  const Profile& profile_;
  View view_;
  Groups groups_;
  Table table_;
  // By group.
  std::vector<uint32_t> starts_;  // Of its members.
  std::vector<int64_t> totals_, keys_;
  std::vector<NodeId> nodes_;
  std::vector<Sum> sums_;  // Empty by stack, where there are nearly as many groups as rows.
  std::optional<StackOrder> stack_order_;
};

// Each process has its own peak, so this is the one table in which `bytes_at_peak` does not add up.
Table process_table(const Report& report, const View& view) {
  const std::vector<Process>& processes = report.profile.processes;
  Table table;
  table.view = view;
  table.summary = summarize(report.profile, view.memory_kind);
  for (uint32_t index = 0; index < processes.size(); ++index) {
    TableRow& row = table.rows.emplace_back();
    row.name = processes[index].program;
    row.index = index;
    row.figures = processes[index].of(view.memory_kind).figures;
  }
  const auto key_of = [&](const TableRow& row) {
    const Process& process = processes[row.index];
    return std::tuple(~sort_figure(row.figures, view.sort), std::string_view(process.program),
                      std::string_view(process.host), process.pid, process.start_realtime_ns);
  };
  std::ranges::stable_sort(table.rows, {}, key_of);
  const std::vector<TableRow> cut = cut_rows(table);
  if (!cut.empty()) {
    const auto peak_of = [](const TableRow& row) { return row.figures.bytes_at_peak; };
    const TableRow& largest = *std::ranges::max_element(cut, {}, peak_of);
    table.rows.back().index = largest.index;
    table.rows.back().figures.bytes_at_peak = largest.figures.bytes_at_peak;
    table.rows.back().figures.peak_variance = largest.figures.peak_variance;
  }
  return table;
}

}  // namespace

int64_t sort_figure(const Figures& figures, SortKey key) {
  if (key == SortKey::total) return figures.total_bytes;
  if (key == SortKey::peak) return figures.bytes_at_peak;
  return key == SortKey::allocations ? figures.allocations : figures.live_bytes;
}

std::vector<TableRow> cut_rows(Table& table, const std::function<int64_t(const TableRow&)>& bytes_of) {
  std::vector<TableRow> kept;
  std::vector<TableRow> cut;
  for (TableRow& row : table.rows) {
    const int64_t bytes = bytes_of ? bytes_of(row) : row.figures.total_bytes;
    const bool is_small = static_cast<uint64_t>(bytes) < table.view.threshold_bytes;
    const bool is_beyond = !is_small && table.view.top != 0 && kept.size() >= table.view.top;
    table.under_threshold += is_small ? 1 : 0;
    table.beyond_top += is_beyond ? 1 : 0;
    (is_small || is_beyond ? cut : kept).push_back(std::move(row));
  }
  table.rows = std::move(kept);
  if (cut.empty()) return cut;
  TableRow& other = table.rows.emplace_back();
  other.name = kOtherName;
  other.is_other = true;
  for (const TableRow& row : cut) other.figures += row.figures;
  return cut;
}

Table make_table(const Report& report, const View& view) {
  if (view.by == GroupBy::process) return process_table(report, view);
  Table table = make_plain_table(report, view);
  explain_rows(report, table);
  return table;
}

Table make_plain_table(const Report& report, const View& view) { return TableBuilder(report, view).build({}); }

void explain_rows(const Report& report, Table& table) {
  const View& view = table.view;
  const bool has_growth = view.by != GroupBy::stack || view.sort == SortKey::growth;
  for (TableRow& row : table.rows) {
    if (row.members.empty()) continue;
    if (has_growth) row.growth_bytes_per_second = growth_bytes_per_second(report.profile, row.members);
    if (!row.is_other && view.by <= GroupBy::function) row.type = type_of(report.profile, row.members);
  }
  if (view.by != GroupBy::stack) add_answers(report, table);
}

Table make_stack_table(const Report& report, const Table& sites) {
  std::vector<bool> is_site_listed(report.sites.all.size());
  for (const TableRow& row : sites.rows) {
    if (!row.is_other) is_site_listed[row.site - report.sites.all.data()] = true;
  }
  View view = sites.view;
  view.by = GroupBy::stack;
  view.top = 0;
  Table stacks = TableBuilder(report, view).build(is_site_listed);
  explain_rows(report, stacks);
  return stacks;
}

}  // namespace heapmon
