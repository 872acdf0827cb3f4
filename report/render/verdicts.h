// The result of `heapmon check`: a line for each budget, and beneath one that is exceeded, the sites responsible.
#pragma once

#include <span>

#include "report/analysis/budgets.h"
#include "report/support/output.h"

namespace heapmon {

void render_verdicts(const Report& report, const Budgets& budgets, std::span<const Verdict> verdicts, Output& out);

}  // namespace heapmon
