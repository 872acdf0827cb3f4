// Groups, sorts and cuts a profile's rows.
#pragma once

#include <functional>

#include <cstdint>
#include <vector>

#include "report/model/table.h"

namespace heapmon {

Table make_table(const Report& report, const View& view);

// The two steps of make_table(), for any view but by process. The second adds types, growth and advice, and leaves
// alone what the first has set, so another thread may read that meanwhile.
Table make_plain_table(const Report& report, const View& view);
void explain_rows(const Report& report, Table& table);

// The stacks beneath the sites that `sites` lists, under its threshold and order; the rest are `(other)`.
Table make_stack_table(const Report& report, const Table& sites);

// What a row is sorted by. Growth is no figure, so live bytes stand in for it.
int64_t sort_figure(const Figures& figures, SortKey key);

// For a table whose rows were made and sorted elsewhere: sums those that its view cuts in `(other)`, and returns them.
// `bytes_of` gives the figure that is held against the threshold, if that is not the total.
std::vector<TableRow> cut_rows(Table& table, const std::function<int64_t(const TableRow&)>& bytes_of = {});

}  // namespace heapmon
