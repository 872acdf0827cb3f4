// The report for a terminal.
#pragma once

#include "report/model/output.h"
#include "report/model/table.h"

namespace heapmon {

void render_text(const Report& report, Output& out);

}  // namespace heapmon
