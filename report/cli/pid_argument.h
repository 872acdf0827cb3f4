// The PID argument of the verbs that take a process under heapmon.
#pragma once

#include <string>

#include "report/cli/verb.h"
#include "report/live/profile_of_pid.h"

namespace heapmon::cli {

inline Option pid_argument(int& pid) {
  return {"PID", "PID", "A process under heapmon, or the 'heapmon run' that started it",
          [&pid](const std::string& value) { pid = parse_pid(value); }, Arity::required};
}

}  // namespace heapmon::cli
