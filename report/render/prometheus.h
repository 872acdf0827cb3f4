// Prometheus's text format, with a bounded number of series: the whole, and the largest sites.
//
// The series of one process carry labels that no other process has, because node_exporter joins all the files of its
// folder and rejects repeats. It also rejects timestamps, and help texts that differ between files.
#pragma once

#include <string>

#include "report/model/table.h"
#include "report/support/output.h"

namespace heapmon {

void render_prometheus(const Report& report, Output& out);
void write_prometheus(const Report& report, const View& view, Output& out);

// Eight hexadecimal digits that tell a process from others with its name and pid: in another container, before an
// exec, or after the pid was reused.
std::string run_id(const Process& process);

}  // namespace heapmon
