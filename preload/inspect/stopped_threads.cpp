#include "preload/inspect/stopped_threads.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <string_view>

#include "core/os/proc_files.h"
#include "core/os/process_status.h"

namespace heapmon::inspect {
namespace {

constexpr size_t kHelperStackBytes = 64 * 1024;
constexpr uint64_t kStopTimeout = 5000 * kMillisecond;

long trace(int request, pid_t tid, long data = 0) { return system_call(SYS_ptrace, request, tid, 0L, data); }

}  // namespace

// Returns false if `visit` does, or if the list lacks the caller: then /proc belongs to another pid namespace.
template <typename Visit>
bool StoppedThreads::for_each_other_thread(Visit visit) const {
  bool has_caller = false;
  const bool is_whole = for_each_number_in(tasks_.number(), [&](pid_t tid) {
    has_caller = has_caller || tid == caller_;
    return tid == caller_ || tid == spared_ || system_call(SYS_tgkill, process_, tid, 0) != 0 || visit(tid);
  });
  return is_whole && has_caller;
}

// The main thread stays listed after it has left by pthread_exit.
bool StoppedThreads::has_ended(pid_t tid) const {
  FixedText<64> path{};
  path << "/proc/" << static_cast<uint64_t>(process_) << "/task/" << static_cast<uint64_t>(tid) << "/status";
  const std::optional<ProcessStatus> status = read_process_status(path.c_str());
  return status ? !status->is_alive() : system_call(SYS_tgkill, process_, tid, 0) == -ESRCH;
}

bool StoppedThreads::interrupt(pid_t tid) {
  if (!threads_.reserve(threads_.size() + 1)) return false;
  if (trace(PTRACE_SEIZE, tid) != 0) return has_ended(tid);
  trace(PTRACE_INTERRUPT, tid);
  return threads_.push_back({.tid = tid, .signal = 0, .registers = {}});
}

// Clears the tid of a thread that has ended instead.
bool StoppedThreads::wait_for_stop(StoppedThread& thread, const Deadline& deadline) const {
  int status = 0;
  while (system_call(SYS_wait4, thread.tid, &status, __WALL | WNOHANG, nullptr) != thread.tid &&
         !has_ended(thread.tid)) {
    if (!deadline.wait()) return false;
  }
  if (!WIFSTOPPED(status)) {
    thread.tid = 0;
    return true;
  }
  const bool is_by_signal = status >> 16 == 0;
  thread.signal = is_by_signal ? WSTOPSIG(status) : 0;
  return read_registers_of_stopped(thread.tid, thread.registers);
}

// A thread may start another before it is stopped, so go round until there is no new one.
bool StoppedThreads::stop_all() {
  std::optional<Deadline> for_latecomers;
  for (int quiet_rounds = 0; quiet_rounds < 2;) {
    if (for_latecomers && quiet_rounds == 0 && for_latecomers->has_run_out()) return false;
    const size_t known = threads_.size();
    bool is_stopped = for_each_other_thread([&](pid_t tid) {
      return std::ranges::binary_search(all().first(known), tid, {}, &StoppedThread::tid) || interrupt(tid);
    });
    // Even after a failure, or a thread would lose the signal that it had stopped for.
    const Deadline deadline(kStopTimeout);
    for (size_t index = known; index < threads_.size(); ++index) is_stopped &= wait_for_stop(threads_[index], deadline);
    if (!is_stopped) return false;
    if (!for_latecomers) for_latecomers.emplace(kStopTimeout);
    const StoppedThread* end =
        std::remove_if(threads_.begin(), threads_.end(), [](const auto& it) { return it.tid == 0; });
    while (threads_.end() != end) threads_.pop_back();
    std::ranges::sort(threads_, {}, &StoppedThread::tid);
    quiet_rounds = threads_.size() == known ? quiet_rounds + 1 : 0;
  }
  return true;
}

void StoppedThreads::enter(Phase phase) {
  for (int old = phase_; old != kGone && !phase_.compare_exchange_weak(old, phase);) {
  }
  system_call(SYS_futex, &phase_, FUTEX_WAKE, 1);
}

void StoppedThreads::wait_during(Phase phase) {
  while (phase_ == phase) system_call(SYS_futex, &phase_, FUTEX_WAIT, phase, nullptr);
}

int StoppedThreads::run_helper(void* self) {
  auto& threads = *static_cast<StoppedThreads*>(self);
  system_call(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
  if (system_call(SYS_getppid) != threads.process_) return 0;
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
  system_call(SYS_prctl, PR_SET_PTRACER, helper_);  // Yama lets no child trace its parent unasked.
  enter(kStopping);
  wait_during(kStopping);
  if (phase_ == kGone) are_all_stopped_ = false;
}

StoppedThreads::StoppedThreads(pid_t spared)
    : process_(static_cast<pid_t>(system_call(SYS_getpid))),
      caller_(static_cast<pid_t>(system_call(SYS_gettid))),
      spared_(spared) {
  are_all_stopped_ = for_each_other_thread([](pid_t /*tid*/) { return false; });
  if (!are_all_stopped_) start_helper();
}

StoppedThreads::~StoppedThreads() {
  if (helper_ <= 0) return;
  enter(kReleasing);
  wait_during(kReleasing);
  system_call(SYS_wait4, helper_, nullptr, __WALL, nullptr);
}

}  // namespace heapmon::inspect
