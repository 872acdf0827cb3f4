// Runs a program in such a way that this process can stand in for it.
//
// The program shares the process group and the terminal, and inherits the descriptors, the signal mask and the ignored
// signals. Signals sent here are passed on, its stops are mirrored for the shell's job control, and it is killed if
// this process is. From its start every signal is blocked here; this process must have one thread until it ends.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

namespace heapmon {

struct ChildEnding {
  bool was_killed = false;
  int status = 0;                // The exit status, or the signal.
  bool was_interrupted = false;  // It was killed or told to end, so its own children may be about to end too.
};

// `prepare` runs in the new process before the exec. Throws Error if the program cannot be started.
pid_t start_child(const std::string& path, const std::vector<std::string>& arguments,
                  const std::function<void()>& prepare);

ChildEnding wait_for_child(pid_t child);

// Lets Ctrl-C and SIGTERM end this process again, after a pause: people press Ctrl-C twice, and mean the program.
void allow_interruption_soon();

// Dies of the same signal, without a core file, or else returns the status to exit with.
int end_as(const ChildEnding& ending);

}  // namespace heapmon
