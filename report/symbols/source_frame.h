// One function of those that an address stands for: several, where calls were inlined.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include "report/model/profile.h"

namespace heapmon::symbols {

struct SourceFrame {
  std::string function;        // Demangled and qualified, without parameters; empty if unknown.
  std::string_view symbol{};   // Mangled, or empty if that is no different. It lives as long as the ModuleSymbols.
  std::string file;            // Empty without line tables.
  uint32_t line = 0;           // 0 if unknown.
  uint32_t function_line = 0;  // Where the function is defined; 0 if unknown.
  Language language = Language::unknown;
  bool is_inlined = false;   // Into the frame that follows it.
  bool is_standard = false;  // Code of a standard library that was compiled into this module.
  bool is_implicit = false;  // A member that the compiler wrote; its line is merely that of the class.
};

}  // namespace heapmon::symbols
