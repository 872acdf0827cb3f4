// Groups, sorts and cuts a profile's rows.
#pragma once

#include <cstdint>
#include <vector>

#include "report/model/table.h"

namespace heapmon {

Table make_table(const Report& report, const View& view);

// The stacks beneath the sites that `sites` lists, under its threshold and order; the rest are `(other)`.
Table make_stack_table(const Report& report, const Table& sites);

// What a row is sorted by. Growth is no figure, so live bytes stand in for it.
int64_t sort_figure(const Figures& figures, SortKey key);

// For a table whose rows were made and sorted elsewhere: sums those that its view cuts in `(other)`, and returns them.
std::vector<TableRow> cut_rows(Table& table);

}  // namespace heapmon
