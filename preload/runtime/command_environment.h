// The heapmon command needs part of the user's environment: where its libraries are, and how to reach a debuginfod
// server. It must not get the rest, which would load heapmon into it, or tune it as if it were the program. The part
// is copied at the start, because programs clear and overwrite their environment.
#pragma once

#include <string_view>

namespace heapmon {

// Relative folders in LD_LIBRARY_PATH are made to start at `working_folder`, which the program may leave.
void copy_command_environment(const char* const* environment, std::string_view working_folder);

// The command may need LD_LIBRARY_PATH to start, or be broken by the program's own libraries that it names. So where
// there is one, `can_start` is asked once whether the command starts in the environment that is preferred. Any thread
// may call.
const char* const* command_environment(bool prefers_library_path, bool (*can_start)(const char* const* environment));

}  // namespace heapmon
