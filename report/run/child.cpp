#include "report/run/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <ctime>
#include <optional>
#include <utility>

#include <algorithm>
#include "report/run/helper_processes.h"
#include "report/support/error.h"

namespace heapmon {
namespace {

constexpr std::array kEndingSignals{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
constexpr int kChannel = STDERR_FILENO + 1;  // Tells the child to go on, and brings back the errno of a failed exec.
constexpr int kShellSignalBase = 128;
constexpr int64_t kUninterruptedMs = 2000;

sigset_t all_signals() {
  sigset_t set;
  sigfillset(&set);
  return set;
}

// Takes the default action now, though the signal is blocked.
void suffer(int signal) {
  std::signal(signal, SIG_DFL);
  sigset_t only;
  sigset_t before;
  sigemptyset(&only);
  sigaddset(&only, signal);
  raise(signal);
  sigprocmask(SIG_UNBLOCK, &only, &before);
  sigprocmask(SIG_SETMASK, &before, nullptr);
}

// A pipe that the program closes must be seen to be closed. The channel stays, as kChannel, and so does `kept`.
void release_descriptors(int channel, Descriptor& kept) {
  kept = Descriptor(fcntl(kept.get(), F_DUPFD_CLOEXEC, kChannel + 1));
  if (channel != kChannel) {
    dup2(channel, kChannel);
    close(channel);
  }
  for (int number = kChannel + 1; number < kept.get(); ++number) close(number);
  closefrom(std::max(kChannel, kept.get()) + 1);
  const int nothing = open("/dev/null", O_RDWR);
  dup2(nothing, STDIN_FILENO);
  dup2(nothing, STDOUT_FILENO);
  if (fcntl(STDERR_FILENO, F_GETFD) < 0) dup2(nothing, STDERR_FILENO);
  if (nothing > STDERR_FILENO) close(nothing);
}

Error exec_failure(const std::string& path, int code) {
  if (code != ENOENT) return system_failure("cannot run " + path, code);
  return Error{"cannot run " + path + ": its loader, or the interpreter on its #! line, is missing" +
               " (a script with CRLF line ends fails this way too)"};
}

class Supervisor {
 public:
  explicit Supervisor(pid_t child) : child_(child) {}

  ChildEnding wait() {
    const sigset_t all = all_signals();
    while (true) {
      if (const std::optional<ChildEnding> ending = look_at_child()) return *ending;
      siginfo_t received{};
      if (sigwaitinfo(&all, &received) > 0 && received.si_signo != SIGCHLD) pass_on(received);
    }
  }

 private:
  std::optional<ChildEnding> look_at_child() {
    int status = 0;
    pid_t changed = 0;
    // As the first process of a container, this one also inherits every orphan.
    do {
      changed = waitpid(-1, &status, WNOHANG | WUNTRACED);
    } while (changed > 0 && changed != child_);
    if (changed < 0) throw system_failure("cannot wait for the program");
    if (changed == 0) return std::nullopt;
    if (WIFEXITED(status)) return ChildEnding{false, WEXITSTATUS(status), was_told_to_end_};
    if (WIFSIGNALED(status)) return ChildEnding{true, WTERMSIG(status), true};
    // Whoever stops the program alone with SIGSTOP will continue it alone, and would leave this process stopped.
    if (is_job_control_stop(WSTOPSIG(status)) || was_told_to_stop_) suffer(WSTOPSIG(status));
    return std::nullopt;
  }

  void pass_on(const siginfo_t& received) {
    const int signal = received.si_signo;
    if (is_job_control_stop(signal) || signal == SIGCONT) was_told_to_stop_ = signal != SIGCONT;
    for (const int ending : kEndingSignals) was_told_to_end_ = was_told_to_end_ || signal == ending;
    if (witness_.group_received(signal) && getpgid(child_) == getpgrp()) return;
    if (received.si_code == SI_QUEUE) {
      sigqueue(child_, signal, received.si_value);
    } else {
      kill(child_, signal);
    }
  }

  pid_t child_;
  SignalWitness witness_;
  bool was_told_to_stop_ = false;
  bool was_told_to_end_ = false;
};

int64_t now_ms() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

std::atomic<int64_t> interruptible_from_ms;

void on_interruption(int signal) {
  if (now_ms() >= interruptible_from_ms) suffer(signal);
}

}  // namespace

Child::Child(std::string path, const std::vector<std::string>& arguments, const std::function<void()>& prepare,
             Descriptor& kept)
    : path_(std::move(path)) {
  std::vector<char*> words;
  words.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments) words.push_back(const_cast<char*>(argument.c_str()));
  words.push_back(nullptr);
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw system_failure("cannot start " + path_);

  const sigset_t all = all_signals();
  sigset_t inherited_mask;
  sigprocmask(SIG_SETMASK, &all, &inherited_mask);
  const auto inherited_action = std::signal(SIGCHLD, SIG_DFL);  // While it is ignored there is no status to wait for.
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) throw system_failure("cannot start " + path_);
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int code = 0;
    if (getppid() != parent || recv(ends[1], &code, sizeof code, 0) <= 0) raise(SIGKILL);
    prepare();
    std::signal(SIGCHLD, inherited_action);
    sigprocmask(SIG_SETMASK, &inherited_mask, nullptr);
    execvp(path_.c_str(), words.data());
    code = errno;
    send(ends[1], &code, sizeof code, MSG_NOSIGNAL);
    _exit(1);
  }
  close(ends[1]);
  release_descriptors(ends[0], kept);
}

ChildEnding Child::run_to_its_end() const {
  Supervisor supervisor(pid_);
  int code = 0;
  send(kChannel, &code, sizeof code, MSG_NOSIGNAL);
  const ChildEnding ending = supervisor.wait();
  const bool has_failed = recv(kChannel, &code, sizeof code, MSG_DONTWAIT) > 0;
  close(kChannel);
  if (has_failed) throw exec_failure(path_, code);
  return ending;
}

void allow_interruption_soon() {
  interruptible_from_ms = now_ms() + kUninterruptedMs;
  sigset_t allowed;
  sigemptyset(&allowed);
  for (const int signal : {SIGINT, SIGTERM}) {
    if (std::signal(signal, SIG_IGN) != SIG_IGN) std::signal(signal, on_interruption);
    sigaddset(&allowed, signal);
  }
  sigprocmask(SIG_UNBLOCK, &allowed, nullptr);
}

int end_as(const ChildEnding& ending) {
  if (!ending.was_killed) return ending.status;
  prctl(PR_SET_DUMPABLE, 0);  // A second core file could replace the program's.
  suffer(ending.status);
  return kShellSignalBase + ending.status;  // The first process of a container cannot signal itself.
}

}  // namespace heapmon
