#include "preload/inspect/stopped_threads.h"

#include <dirent.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstring>
#include <string_view>

#include "preload/inspect/patience.h"

namespace heapmon::inspect {
namespace {

constexpr size_t kHelperStackBytes = 64 * 1024;
constexpr uint64_t kStopTimeout = 5000 * kMillisecond;

long trace(int request, pid_t tid, long data = 0) { return syscall(SYS_ptrace, request, tid, 0L, data); }

}  // namespace

// Returns false if `visit` does, or if the list lacks the caller: then /proc belongs to another pid namespace.
template <typename Visit>
bool StoppedThreads::for_each_other_thread(Visit visit) const {
  alignas(dirent64) std::array<char, 512> buffer;
  bool has_caller = false;
  syscall(SYS_lseek, tasks_.descriptor(), 0L, SEEK_SET);
  for (long size = 0; (size = syscall(SYS_getdents64, tasks_.descriptor(), buffer.data(), buffer.size())) > 0;) {
    for (long offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer.data() + offset);
      offset += entry->d_reclen;
      pid_t tid = 0;
      std::from_chars(entry->d_name, entry->d_name + std::strlen(entry->d_name), tid);
      has_caller = has_caller || tid == caller_;
      const bool is_ours = tid > 0 && syscall(SYS_tgkill, process_, tid, 0) == 0;
      if (is_ours && tid != caller_ && tid != spared_ && !visit(tid)) return false;
    }
  }
  return has_caller;
}

// The main thread stays listed after it has left by pthread_exit.
bool StoppedThreads::has_ended(pid_t tid) const {
  std::array<char, 128> text{};
  std::memcpy(std::to_chars(text.begin(), text.begin() + 16, tid).ptr, "/stat", sizeof "/stat");
  const ProcFile file(tasks_, text.data());
  const std::string_view stat(text.data(), file.read_at(0, text.data(), text.size()));
  const size_t state = stat.rfind(')') + 2;
  return stat.empty() || (state < stat.size() && (stat[state] == 'Z' || stat[state] == 'X'));
}

bool StoppedThreads::stop(pid_t tid) {
  if (!threads_.reserve(threads_.size() + 1)) return false;
  if (trace(PTRACE_SEIZE, tid) != 0) return has_ended(tid);
  trace(PTRACE_INTERRUPT, tid);
  int status = 0;
  const Patience patience(kStopTimeout);
  while (syscall(SYS_wait4, tid, &status, __WALL | WNOHANG, nullptr) != tid) {
    if (has_ended(tid)) return true;
    if (!patience.wait()) return false;
  }
  if (!WIFSTOPPED(status)) return true;
  const bool is_by_signal = status >> 16 == 0;
  threads_.push_back({.tid = tid, .signal = is_by_signal ? WSTOPSIG(status) : 0, .registers = {}});
  return read_registers_of_stopped(tid, threads_[threads_.size() - 1].registers);
}

// A thread may start another before it is stopped, so go round until there is no new one.
bool StoppedThreads::stop_all() {
  const Patience patience(kStopTimeout);
  const auto stop_if_new = [this](pid_t tid) {
    return std::ranges::find(threads_, tid, &StoppedThread::tid) != threads_.end() || stop(tid);
  };
  for (int quiet_rounds = 0; quiet_rounds < 2;) {
    const size_t known = threads_.size();
    if ((known > 0 && quiet_rounds == 0 && patience.has_run_out()) || !for_each_other_thread(stop_if_new)) return false;
    quiet_rounds = threads_.size() == known ? quiet_rounds + 1 : 0;
  }
  return true;
}

void StoppedThreads::enter(Phase phase) {
  for (int old = phase_; old != kGone && !phase_.compare_exchange_weak(old, phase);) {
  }
  syscall(SYS_futex, &phase_, FUTEX_WAKE, 1);
}

void StoppedThreads::wait_during(Phase phase) {
  while (phase_ == phase) syscall(SYS_futex, &phase_, FUTEX_WAIT, phase, nullptr);
}

int StoppedThreads::run_helper(void* self) {
  auto& threads = *static_cast<StoppedThreads*>(self);
  syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
  if (syscall(SYS_getppid) != threads.process_) return 0;
  threads.wait_during(kStarting);
  threads.are_all_stopped_ = threads.stop_all();
  threads.enter(kHolding);
  threads.wait_during(kHolding);
  for (const StoppedThread& thread : threads.threads_) trace(PTRACE_DETACH, thread.tid, thread.signal);
  return 0;
}

void StoppedThreads::start_helper() {
  if (!helper_stack_.reserve(kHelperStackBytes)) return;
  helper_ =
      clone(run_helper, helper_stack_.begin() + kHelperStackBytes,
            CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_UNTRACED | CLONE_CHILD_CLEARTID, this, nullptr, nullptr, &phase_);
  if (helper_ <= 0) return;
  syscall(SYS_prctl, PR_SET_PTRACER, helper_);  // Yama lets no child trace its parent unasked.
  enter(kStopping);
  wait_during(kStopping);
  if (phase_ == kGone) are_all_stopped_ = false;
}

StoppedThreads::StoppedThreads(pid_t spared)
    : process_(getpid()), caller_(static_cast<pid_t>(syscall(SYS_gettid))), spared_(spared) {
  const uint64_t all_signals = UINT64_MAX;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all_signals, &saved_signal_mask_, sizeof all_signals);
  are_all_stopped_ = for_each_other_thread([](pid_t /*tid*/) { return false; });
  if (!are_all_stopped_) start_helper();
}

StoppedThreads::~StoppedThreads() {
  if (helper_ > 0) {
    enter(kReleasing);
    wait_during(kReleasing);
    syscall(SYS_wait4, helper_, nullptr, __WALL, nullptr);
  }
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &saved_signal_mask_, nullptr, sizeof saved_signal_mask_);
}

}  // namespace heapmon::inspect
