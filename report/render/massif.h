// Valgrind Massif's text format, for ms_print and massif-visualizer: the heap over time, with trees of callers.
//
// The format describes one process, so a merged profile gives the one with the largest peak. Trees begin at the
// sites. In each, the children of a node sum to it.
#pragma once

#include "report/model/table.h"
#include "report/support/output.h"

namespace heapmon {

void render_massif(const Report& report, Output& out);

}  // namespace heapmon
