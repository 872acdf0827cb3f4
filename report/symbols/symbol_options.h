// Where to look for a profile's binaries, and how much to read from them.
#pragma once

#include <string>

namespace heapmon {

struct SymbolOptions {
  bool debuginfod = false;
  std::string root{};  // See SearchOptions.
  bool with_types = true;
};

}  // namespace heapmon
