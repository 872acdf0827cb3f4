// At an ordinary stop the kernel has already acted on a call's request for a restart, and hides what it was (see
// core/arch/aarch64/stopped_call.h). At a stop on the way out of a call, the request is still in x0, and can be changed
// or put back later. So a thread that is about to restart a call is let into it, interrupted at once, and held there.
#include <elf.h>
#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include <filesystem>
#include <utility>

#include "core/arch/aarch64/stopped_call.h"
#include "core/os/blocking_calls.h"
#include "core/os/signals.h"
#include "report/trace/tracee.h"

namespace heapmon::trace {
namespace {

constexpr size_t kVectorWords = 66;

// The kernel's user_sve_header.
struct ScalableHeader {
  uint32_t size, max_size;
  uint16_t length, max_length, flags, reserved;

  [[nodiscard]] bool is_in_use() const { return (flags & 1) != 0; }
};
constexpr int kStreamingVectors = 0x40b;  // NT_ARM_SSVE

bool exchange_set(__ptrace_request request, int thread, long kind, const void* bytes, size_t size) {
  iovec place{const_cast<void*>(bytes), size};
  return ptrace(request, thread, kind, &place) == 0;
}

ScalableHeader scalable_header(int thread, int kind) {
  ScalableHeader header{};
  return exchange_set(PTRACE_GETREGSET, thread, kind, &header, sizeof header) ? header : ScalableHeader{};
}

SystemCall call_in(const heapmon::Registers& values) {
  return {static_cast<int>(values[aarch64::kCallNumber]),
          {values[0], values[1], values[2], values[3], values[4], values[5]}};
}

template <class Read>
std::optional<SystemCall> call_just_made(int thread, const heapmon::Registers& values, Read read) {
  if (!aarch64::has_just_made_call(values, read)) return std::nullopt;
  const int number = static_cast<int>(values[aarch64::kCallNumber]), none = -1;
  if (!exchange_set(PTRACE_SETREGSET, thread, NT_ARM_SYSTEM_CALL, &number, sizeof number)) return std::nullopt;
  const std::optional<BlockedThread> blocked =
      read_blocked_thread(fmt::format("/proc/{0}/task/{0}/syscall", thread).c_str());
  exchange_set(PTRACE_SETREGSET, thread, NT_ARM_SYSTEM_CALL, &none, sizeof none);
  if (!blocked || blocked->call.number < 0) return std::nullopt;
  // After a handler on an alternate stack, whose frame cannot be found, the argument is whatever the handler left.
  std::error_code unused;
  const auto descriptor = fmt::format("/proc/{}/fd/{}", thread, static_cast<int>(blocked->call.arguments[0]));
  const bool is_poll = number == SYS_epoll_pwait || number == SYS_epoll_pwait2;
  if (is_poll && std::filesystem::read_symlink(descriptor, unused) != "anon_inode:[eventpoll]") return std::nullopt;
  return blocked->call;
}

// If the call has failed only because of the stop.
bool put_back_before_call(const Tracee& tracee, Registers& state) {
  if (!state.call || !make_restartable(state)) return false;
  state.general.values[0] = state.call->arguments[0];
  state.general.values[kProgramCounter] -= sizeof kSystemCallInstruction;
  // A mask that the call had set gives way to the thread's own, so a signal that only the call lets in waits for it.
  return tracee.set_signal_mask(state.signal_mask) && tracee.set_registers(state);
}

// These do not come back to the instruction after them, or not alone.
bool changes_course(long call) {
  constexpr std::array<long, 7> kCalls{SYS_rt_sigreturn, SYS_execve, SYS_execveat,  SYS_clone,
                                       SYS_clone3,       SYS_exit,   SYS_exit_group};
  return std::ranges::count(kCalls, call) != 0;
}

}  // namespace

std::optional<Registers> Tracee::registers() const {
  Registers state{.general = {},
                  .call = facts_.call,
                  .signal_mask = signal_mask().value_or(0),
                  .vectors = std::vector<uint64_t>(kVectorWords),
                  .scalable_vectors = {},
                  .is_streaming = scalable_header(thread_, kStreamingVectors).is_in_use()};
  if (!exchange_set(PTRACE_GETREGSET, thread_, NT_PRSTATUS, &state.general, sizeof state.general) ||
      !exchange_set(PTRACE_GETREGSET, thread_, NT_PRFPREG, state.vectors.data(), kVectorWords * sizeof(uint64_t))) {
    return std::nullopt;
  }
  state.general.values[7] = facts_.x7.value_or(state.general.values[7]);
  // Any call discards the scalable parts.
  if (const ScalableHeader header = scalable_header(thread_, NT_ARM_SVE); header.is_in_use() && !state.call) {
    state.scalable_vectors.resize(header.size / sizeof(uint64_t));
    if (!exchange_set(PTRACE_GETREGSET, thread_, NT_ARM_SVE, state.scalable_vectors.data(), header.size))
      return std::nullopt;
  }
  return state;
}

// The general registers come last. Until then the thread goes on as it would have, and the vectors are its own.
bool Tracee::set_registers(const Registers& registers) const {
  const bool is_scalable = !registers.scalable_vectors.empty();
  const std::vector<uint64_t>& vectors = is_scalable ? registers.scalable_vectors : registers.vectors;
  return exchange_set(PTRACE_SETREGSET, thread_, is_scalable ? NT_ARM_SVE : NT_PRFPREG, vectors.data(),
                      vectors.size() * sizeof(uint64_t)) &&
         exchange_set(PTRACE_SETREGSET, thread_, NT_PRSTATUS, &registers.general, sizeof registers.general);
}

// At the stops on the way, it is not yet known whether a handler will run. find_call() does this at the last.
void Tracee::keep_waiting() const {}

Stop Tracee::find_call(const Target& target, Duration limit) {
  const auto read = [&](uint64_t address, auto& value) { return target.read_bytes(address, &value, sizeof value); };
  // A handler may run instead of the call. The thread is then stopped wherever that has led.
  for (Stop stop = Stop::interrupted;; stop = interrupt(limit)) {
    std::optional<Registers> state = stop == Stop::interrupted ? registers() : std::nullopt;
    if (!state) return stop;
    std::optional<Registers> as_returned;  // While it has been put back before a call that failed.
    heapmon::Registers& values = state->general.values;
    if (!aarch64::is_at_call(values, read)) {
      state->call = facts_.call = call_just_made(thread_, values, read);
      as_returned = state;
      if (!put_back_before_call(*this, *state)) return stop;
    }
    if (changes_course(call_in(values).number)) return stop;

    ptrace(PTRACE_SYSCALL, thread_, 0L, 0L);
    stop = await(Wanted::system_call, limit, [&](int signal) {
      // A handler would have ended the call.
      if (as_returned && (status_of(thread_).caught_signals & signal_bit(signal)) != 0)
        static_cast<void>(set_registers(*std::exchange(as_returned, std::nullopt)));
    });
    if (stop != Stop::system_call) return stop;
    const std::optional<Registers> entered = registers();
    if (!entered) return Stop::ended;
    if (entered->general.values[kProgramCounter] != values[kProgramCounter] + sizeof kSystemCallInstruction ||
        entered->general.values[kStackPointer] != values[kStackPointer]) {
      continue;
    }
    ptrace(PTRACE_INTERRUPT, thread_, 0L, 0L);
    if (stop = run_to_system_call(limit); stop != Stop::system_call) return stop;
    facts_ = {call_in(entered->general.values), values[7]};
    if (state = registers(); state && make_restartable(*state)) static_cast<void>(set_registers(*state));
    return Stop::interrupted;
  }
}

// The checkpoint is a call with the thread's own x0 and x7, which the kernel keeps where no tracer can write. On the
// way out of it, a request for a restart has the effect that it had in the thread's own call.
Stop Tracee::leave_checkpoint(const Registers& own, Duration limit) {
  if (!own.call || !will_restart(own, own.call->number)) return interrupt(limit);
  const Stop stop = run_to_system_call(limit);
  facts_ = {own.call, own.general.values[7]};
  return stop == Stop::system_call ? Stop::interrupted : stop;
}

}  // namespace heapmon::trace
