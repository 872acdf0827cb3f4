// Where to look for a profile's binaries, and how much to read from them.
#pragma once

#include <string>
#include <vector>

namespace heapmon {

struct SymbolOptions {
  bool debuginfod = false;
  std::string root{};  // See SearchOptions.
  bool with_types = true;
  std::vector<std::string> folders{};     // Searched before the run's own HEAPMON_SYMBOLS.
  std::vector<std::string> held_files{};  // See SearchOptions.
};

}  // namespace heapmon
