// Some of heapmon's start-up can wait in a program that will probably end at once. This tells what else a program
// might do, from the functions that its modules import. It is a forecast: a plugin or a raw system call may do more.
// It is worked out at the first call, which must come before the process has a second thread.
#pragma once

namespace heapmon {

struct ProgramHabits {
  // In any module.
  bool serves;            // It accepts connections.
  bool shares_memory;     // It starts processes that run in its memory, and that no hook sees.
  bool looks_up_symbols;  // It may reach libc's allocator by another way than the library's exports.
  // In the executable. Common libraries have these in code that small programs never run.
  bool confines_itself;  // It changes its user, its root folder or its limits, after which it may make no files.
  bool waits;            // It sleeps, or waits for events.
  bool runs_programs;
};

const ProgramHabits& program_habits();

}  // namespace heapmon
