// pprof's gzipped protocol buffer, with the four sample types of Go's heap profiles, so that whatever reads those
// reads this. Sampled figures are already weighted. Names are final: a reader never needs the binaries.
#pragma once

#include "report/model/table.h"
#include "report/support/output.h"

namespace heapmon {

void render_pprof(const Report& report, Output& out);

// A sample for each row of a table by stack.
void write_pprof(const Report& report, const Table& stacks, Output& out);

}  // namespace heapmon
