#include "report/trace/tracee.h"

#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>
#include <exception>

namespace heapmon::trace {
namespace {

constexpr int kSystemCallTrap = SIGTRAP | 0x80;  // No valid signal, so it is dropped if the command dies.

// The signal that a stopped thread was about to take, or 0. It is lost unless it is given back.
long signal_held(const siginfo_t& stop) {
  const int signal = stop.si_status & 0xff;
  return stop.si_status >> 8 == PTRACE_EVENT_STOP || signal == kSystemCallTrap ? 0 : signal;
}

bool is_traced_by_this_command(int thread) {
  const uint32_t tracer = status_of(thread).tracer_pid;
  return access(("/proc/self/task/" + std::to_string(tracer)).c_str(), F_OK) == 0;
}

}  // namespace

Stop Tracee::seize(const Target& target, Duration limit) {
  // An earlier tracer thread of ours lets go a moment after it has been joined.
  for (int attempt = 0; ptrace(PTRACE_SEIZE, thread_, 0L, static_cast<long>(PTRACE_O_TRACESYSGOOD)) != 0; ++attempt) {
    if (errno == ESRCH || status_of(thread_).size_bytes == 0) return Stop::ended;
    if (!wait_for(limit, [&] { return !is_traced_by_this_command(thread_); })) return Stop::late;
    if (attempt > 0) throw target.refusal(thread_);
  }
  is_seized_ = true;
  const Stop stop = interrupt(limit);
  return stop == Stop::interrupted ? find_call(target, limit) : stop;
}

Stop Tracee::interrupt(Duration limit) {
  ptrace(PTRACE_INTERRUPT, thread_, 0L, 0L);
  return await(Wanted::interruption, limit);
}

Stop Tracee::run_to_system_call(Duration limit) {
  ptrace(PTRACE_SYSCALL, thread_, 0L, 0L);
  return await(Wanted::system_call, limit);
}

Stop Tracee::await(Wanted wanted, Duration limit, const std::function<void(int)>& before_signal) {
  Stop stop = Stop::late;
  facts_ = {};
  ++stops_;
  wait_for(limit, [&] {
    siginfo_t event{};
    const bool is_gone = waitid(P_PID, thread_, &event, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0;
    if (!is_gone && event.si_pid == 0) return false;
    if (is_gone || event.si_code != CLD_TRAPPED) {
      waitid(P_PID, thread_, &event, WEXITED | WNOHANG | __WALL);  // Until then its parent is not told.
      is_seized_ = false;
      stop = Stop::ended;
      return true;
    }
    const int signal = event.si_status & 0xff;
    const bool is_interruption = event.si_status >> 8 == PTRACE_EVENT_STOP;
    const bool is_system_call = signal == kSystemCallTrap;
    if (wanted == Wanted::system_call && is_system_call) {
      stop = Stop::system_call;
      return true;
    }
    if (wanted == Wanted::interruption) {
      const bool is_suspended = is_interruption && signal != SIGTRAP;
      if (!is_suspended && !is_system_call) keep_waiting();
      if (is_interruption) {
        stop = is_suspended ? Stop::suspended : Stop::interrupted;
        return true;
      }
      ptrace(PTRACE_INTERRUPT, thread_, 0L, 0L);  // Any other stop cancels the request.
    }
    if (before_signal && signal_held(event) != 0) before_signal(signal);
    ptrace(wanted == Wanted::system_call ? PTRACE_SYSCALL : PTRACE_CONT, thread_, 0L, signal_held(event));
    return false;
  });
  return stop;
}

void Tracee::release() {
  if (!std::exchange(is_seized_, false)) return;
  if (before_release_) before_release_();
  siginfo_t event{};
  waitid(P_PID, thread_, &event, WSTOPPED | WNOHANG | WNOWAIT | __WALL);
  if (event.si_pid != 0) ptrace(PTRACE_DETACH, thread_, 0L, signal_held(event));
}

// In sigsuspend, ppoll and their like this is the mask that the call will put back, not the one that it waits with.
std::optional<uint64_t> Tracee::signal_mask() const {
  uint64_t mask = 0;
  return ptrace(PTRACE_GETSIGMASK, thread_, sizeof mask, &mask) == 0 ? std::optional(mask) : std::nullopt;
}

bool Tracee::set_signal_mask(uint64_t mask) const {
  return ptrace(PTRACE_SETSIGMASK, thread_, sizeof mask, &mask) == 0;
}

bool Tracee::write_code(uint64_t address, std::span<const uint64_t> words) const {
  return std::ranges::all_of(words, [&](uint64_t word) {
    return ptrace(PTRACE_POKETEXT, thread_, std::exchange(address, address + sizeof word), word) == 0;
  });
}

// The kernel aborts such a sequence by its address, and would miss one that was left for our code.
bool Tracee::is_in_restartable_sequence(const Target& target) const {
  constexpr uint64_t kCurrentSequence = 8;  // offsetof(struct rseq, rseq_cs)
  __ptrace_rseq_configuration area{};
  return ptrace(PTRACE_GET_RSEQ_CONFIGURATION, thread_, sizeof area, &area) > 0 && area.rseq_abi_pointer != 0 &&
         target.read<uint64_t>(area.rseq_abi_pointer + kCurrentSequence).value_or(0) != 0;
}

void as_tracer(const std::function<void()>& work) {
  std::exception_ptr failure;
  std::thread([&] {
    prctl(PR_SET_TIMERSLACK, 1000UL);  // The tracee waits while we nap.
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
  }).join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace heapmon::trace
