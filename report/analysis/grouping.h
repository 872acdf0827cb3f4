// Groups, sorts and cuts a profile's rows.
#pragma once

#include "report/model/table.h"

namespace heapmon {

Table make_table(const Report& report, const View& view);

// The stacks beneath the sites that `sites` lists, under its threshold and order; the rest are `(other)`.
Table make_stack_table(const Report& report, const Table& sites);

}  // namespace heapmon
