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

#include "report/support/descriptor.h"

namespace heapmon {

struct ChildEnding {
  bool was_killed = false;
  int status = 0;                // The exit status, or the signal.
  bool was_interrupted = false;  // It was killed or told to end, so its own children may be about to end too.
};

// The new process waits before its exec, so that the companions are in place before the program can be signalled.
class Child {
 public:
  // `prepare` runs in the new process. This process then closes all of its descriptors but standard error and `kept`.
  Child(std::string path, const std::vector<std::string>& arguments, const std::function<void()>& prepare,
        Descriptor& kept);

  [[nodiscard]] pid_t pid() const { return pid_; }

  // Throws Error if the program cannot be started.
  [[nodiscard]] ChildEnding run_to_its_end() const;

 private:
  std::string path_;
  pid_t pid_ = -1;
};

// Lets Ctrl-C and SIGTERM end this process again, after a pause: people press Ctrl-C twice, and mean the program.
void allow_interruption_soon();

// Dies of the same signal, without a core file, or else returns the status to exit with.
int end_as(const ChildEnding& ending);

}  // namespace heapmon
