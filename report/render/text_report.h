// The report for a terminal.
#pragma once

#include "report/model/table.h"
#include "report/support/output.h"

namespace heapmon {

void render_text(const Report& report, Output& out);

}  // namespace heapmon
