// Looks at a program before it is run, to say why heapmon will not see it instead of printing an empty report.
#pragma once

#include <string>

namespace heapmon {

// The file that a shell would run for `name`. Throws Error if there is none.
std::string find_program(const std::string& name);

struct ProgramCheck {
  std::string explanation;      // The cause and the cure; empty if there is nothing to say.
  bool can_be_profiled = true;  // If not, programs that it starts may still be.
  bool survives_preload = true;
  std::string loader;  // Empty unless it can be profiled.
};

// Of a script, checks the interpreter. A file that cannot be read passes.
ProgramCheck check_program(const std::string& path);

}  // namespace heapmon
