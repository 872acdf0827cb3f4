// A Diff as CSV or JSON. The columns have the names that a report gives them, and hold after minus before.
#pragma once

#include "report/analysis/diff.h"
#include "report/support/output.h"

namespace heapmon {

void render_csv_diff(const Diff& diff, Output& out);
void render_json_diff(const Diff& diff, Output& out);

}  // namespace heapmon
