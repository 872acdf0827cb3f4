// A process in a container records a pid that means another process here.
#pragma once

#include <charconv>
#include <string_view>

#include "report/model/profile.h"

namespace heapmon {

// Its number in our /proc. Such a process's profile is opened through /proc/PID, so the path tells.
inline int local_pid(const Process& process) {
  constexpr std::string_view kFolder = "/proc/";
  int pid = static_cast<int>(process.pid);
  const std::string_view path = process.path;
  if (path.starts_with(kFolder)) std::from_chars(path.begin() + kFolder.size(), path.end(), pid);
  return pid;
}

}  // namespace heapmon
