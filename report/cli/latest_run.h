// No run overwrites another's profile, so one prefix can stand for many files: PREFIX.heapmon of the first run,
// PREFIX.2.heapmon of the next, and PREFIX.PID.heapmon of their child processes, some of which may be in
// PREFIX.merged.heapmon. Whoever names the prefix means the run that they made last.
#pragma once

#include <string>
#include <vector>

namespace heapmon::cli {

// The profiles of that run's processes, oldest first; none if the prefix has no profile. A file that is newer than the
// run and cannot be read may be the latest, so it is returned instead, and reading it tells what is wrong.
std::vector<std::string> latest_run(const std::string& prefix);

}  // namespace heapmon::cli
