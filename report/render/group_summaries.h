// A report's groups in the form that heapmon_take_groups() hands to the program.
#pragma once

#include "report/model/table.h"
#include "report/support/output.h"

namespace heapmon {

void render_group_summaries(const Report& report, Output& out);

}  // namespace heapmon
