// Keeps HEAPMON_EXPORT_FOLDER up to date for node_exporter's textfile collector and for continuous profilers.
//
// A process has one Prometheus file and a numbered series of pprof files, under a name that no other process has.
// Each is renamed into place. Nothing runs once a process is gone, so the others that share its folder clear up after
// it; they touch only files that are named like heapmon's and belong to the same user.
#pragma once

#include "report/model/table.h"

namespace heapmon {

// For the report of one process. A folder that cannot be written throws Error.
void update_export_folder(const Report& report);

}  // namespace heapmon
