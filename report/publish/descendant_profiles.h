// Finds the profiles of a first process's descendants.
#pragma once

#include <vector>

#include "report/model/profile.h"

namespace heapmon {

// The other processes of its session whose profiles lie in the same folder, read from their headers alone.
std::vector<Process> session_processes(const Process& first);

}  // namespace heapmon
