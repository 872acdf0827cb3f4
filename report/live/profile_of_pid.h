// Finds the mapped profile that a running process records into.
//
// It is found among the process's mappings, so the output setting need not be known, and the process is not disturbed.
// The path is one that this process can open: it leads through /proc for a container or a deleted file.
#pragma once

#include <optional>
#include <string>

namespace heapmon {

// Returns nothing if the process is not recording. Throws Error if it is gone or may not be looked at.
std::optional<std::string> find_profile_of_pid(int pid);

// The process that a user means by `pid`: for that of a `heapmon run`, the program that it started.
int program_behind(int pid);

// The profile of program_behind(pid). Throws an Error that names the cause and the cure if there is none.
std::string profile_of_pid(int pid);

// Throws Error unless `text` is a process id.
int parse_pid(const std::string& text);

}  // namespace heapmon
