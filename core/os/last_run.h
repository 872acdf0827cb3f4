// When and where a thread last ran, from the files stat and sched in its folder under /proc.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace heapmon {

std::optional<unsigned> last_processor(std::string_view folder);

// In nanoseconds, by a clock that each processor keeps for itself. Nothing if the kernel was built without the file, or
// has moved the thread to another processor since it ran.
std::optional<uint64_t> last_run_time(std::string_view folder);

}  // namespace heapmon
