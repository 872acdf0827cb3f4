// The dynamic loader is what preloads the library, and it is not in every program, nor does it always obey LD_PRELOAD.
// This looks at a program's file before it is run, to tell whether the library will get into it. The library does that
// for each child, and `heapmon run` for its program. It allocates nothing, and opens one file at a time.
#pragma once

#include "core/base/fixed_text.h"
#include "core/format/unprofiled.h"
#include "core/os/process_status.h"

namespace heapmon {

struct ProgramFile {
  PathText binary;        // The file itself, or the interpreter of a script.
  FixedText<256> loader;  // Empty if it names none.
  format::Obstacle obstacle;
  format::Obstacle privilege;  // What the file asks for. That is an obstacle only if it is granted.

  // If not, its loader cannot load the library, and would stop the program or complain on its standard error.
  [[nodiscard]] bool survives_preload() const;
};

// Without /proc, the real and the effective ids are taken to be the same.
Privileges own_privileges();

// `privileges` are those of the process that will call exec. Of a file that cannot be read, only the mode is judged.
void examine_program(const char* path, const Privileges& privileges, ProgramFile& program);

}  // namespace heapmon
