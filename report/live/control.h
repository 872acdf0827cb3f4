// Starts, stops and clears a running process's collection from outside, through its mapped profile.
//
// There is no socket and no signal: whoever may write the file may control the process's collection, and nothing else.
#pragma once

#include <cstdint>
#include <string>

namespace heapmon {

enum class ControlAction : uint8_t { start, stop, clear };

// `path` is from profile_of_pid(). On return, every new call in the process obeys the change. Returns whether it was
// collecting before.
bool change_control(const std::string& path, ControlAction action);

}  // namespace heapmon
