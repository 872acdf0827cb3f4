// Folded stacks for flame graphs: `outer;inner 1234`, with the figure that the view sorts by.
//
// The format has no comments, so a first frame says when the figures are estimated or incomplete.
#pragma once

#include "report/model/table.h"
#include "report/support/output.h"

namespace heapmon {

// Frames are function names; by stack, they carry their files and lines too.
void render_folded(const Report& report, Output& out);

}  // namespace heapmon
