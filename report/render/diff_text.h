// A Diff for people: the whole heap before and after, then the rows that changed most.
#pragma once

#include "report/analysis/diff.h"
#include "report/support/output.h"

namespace heapmon {

void render_text_diff(const Diff& diff, Output& out);

}  // namespace heapmon
