// Runs the heapmon command that lies beside the library, unseen by the program's wait and SIGCHLD.
//
// exec makes any child an ordinary one, so the command's parent is a go-between that never execs and signals nobody
// when it ends. Any thread may call.
#pragma once

#include <initializer_list>
#include <string_view>

namespace heapmon {

// Descriptors of the caller's; -1 is /dev/null.
struct CommandFiles {
  int input = -1, output = -1, errors = -1;
};

// While the library's folder is in reach.
void find_command();

// The exit status with which the command has said what went wrong.
inline constexpr int kExplainedFailure = 2;

// Runs `heapmon internal ARGUMENTS` and waits for it. Returns 0, its exit status, or a negative errno value if it could
// not be started. A caller in a shield may have `meanwhile()` called before the wait, if the command is tried at all.
int run_command(std::initializer_list<const char*> arguments, CommandFiles files, void (*meanwhile)() = nullptr);

// Starts it in a session of its own, with every signal blocked, and does not wait. It is no child of the program's even
// if the program adopts orphans. Returns 0 or a negative errno value.
int start_unseen_command(std::initializer_list<const char*> arguments, CommandFiles files);

// Whether a result of run_command() means that the user ended the command, as by Ctrl-C.
bool is_interruption(int status);

// The cause behind any other result of run_command() than 0 and kExplainedFailure.
std::string_view describe_command_failure(int status);

}  // namespace heapmon
