#include "report/run/helper_processes.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <iterator>
#include <span>
#include <string_view>

#include "report/support/log.h"

namespace heapmon {
namespace {

// Otherwise `pkill heapmon` and `pkill -f 'heapmon run'` would reach the witness, and look like a signal to the group.
void rename_self(std::string_view name) {
  prctl(PR_SET_NAME, name.data());
  std::ifstream command_line("/proc/self/cmdline");
  const std::span<char> arguments(program_invocation_name,
                                  static_cast<size_t>(std::distance(std::istreambuf_iterator(command_line), {})));
  std::ranges::fill(arguments, '\0');
  if (name.size() < arguments.size()) std::ranges::copy(name, arguments.begin());
}

void dismiss(pid_t pid) {
  if (pid < 0 || waitpid(pid, nullptr, WNOHANG) != 0) return;  // If it has been reaped, its pid may be another's.
  kill(pid, SIGKILL);
  waitpid(pid, nullptr, 0);
}

sigset_t only(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

[[noreturn]] void testify(int socket) {
  rename_self("run-witness");
  for (int signal = 0; recv(socket, &signal, sizeof signal, 0) == sizeof signal;) {
    const sigset_t asked = only(signal);
    const timespec at_once{};
    const bool was_pending = sigtimedwait(&asked, nullptr, &at_once) == signal;
    send(socket, &was_pending, sizeof was_pending, MSG_NOSIGNAL);
  }
  _exit(0);
}

[[noreturn]] void guard(pid_t ward, const std::function<void()>& last_will) {
  rename_self("run-guardian");
  prctl(PR_SET_PDEATHSIG, SIGUSR1);
  const sigset_t death = only(SIGUSR1);
  while (getppid() == ward) sigwaitinfo(&death, nullptr);
  try {
    last_will();
  } catch (const std::exception& failure) {
    log::error(failure.what());
  }
  _exit(0);
}

}  // namespace

SignalWitness::SignalWitness() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  pid_ = fork();
  close(ends[pid_ == 0 ? 0 : 1]);
  if (pid_ == 0) testify(ends[1]);
  socket_ = ends[0];
}

SignalWitness::~SignalWitness() {
  dismiss(pid_);
  if (socket_ >= 0) close(socket_);
}

// The kernel signals the youngest of a group first, so the witness has a signal by the time this process does.
bool SignalWitness::group_received(int signal) const {
  if (pid_ < 0) return false;
  // The group may have been stopped, and this process alone continued. SIGCONT would discard a pending stop.
  if (!is_job_control_stop(signal)) kill(pid_, SIGCONT);
  bool was_pending = false;
  send(socket_, &signal, sizeof signal, MSG_NOSIGNAL);
  recv(socket_, &was_pending, sizeof was_pending, 0);
  return was_pending && signal != SIGCONT;
}

Guardian::Guardian(const std::function<void()>& last_will) {
  const pid_t ward = getpid();
  std::array<int, 2> ends{-1, -1};
  socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data());
  pid_ = fork();
  if (pid_ == 0) setsid();
  close(ends[1]);
  // Returns once the guardian has closed its end too, and so is out of reach of a kill of the group.
  char nothing = 0;
  if (pid_ != 0) recv(ends[0], &nothing, 1, 0);
  close(ends[0]);
  if (pid_ == 0) guard(ward, last_will);
}

Guardian::~Guardian() { dismiss(pid_); }

}  // namespace heapmon
