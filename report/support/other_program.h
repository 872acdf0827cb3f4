// Asks another program a question, where the static command cannot load a library to ask it.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace heapmon {

// Runs the command, found in PATH, with `preload` as its LD_PRELOAD. Returns its standard output, whatever its status,
// or nothing if it could not be started.
std::optional<std::string> output_of(std::vector<std::string> command, const std::string& preload = "");

}  // namespace heapmon
