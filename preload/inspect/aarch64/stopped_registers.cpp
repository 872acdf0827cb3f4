#include "preload/inspect/stopped_registers.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include <cerrno>

#include "core/arch/aarch64/stopped_call.h"
#include "core/base/fixed_text.h"
#include "core/os/blocked_thread.h"
#include "core/os/blocking_calls.h"
#include "core/os/system.h"

namespace heapmon::inspect {
namespace {

struct GeneralRegisters {
  Registers values;
  uint64_t flags;
};

template <class T>
bool transfer(int request, pid_t tid, int kind, T& value) {
  iovec place{&value, sizeof value};
  return system_call(SYS_ptrace, request, tid, kind, &place) == 0;
}

// The tracer shares the thread's memory, and nothing else runs that could unmap it.
constexpr auto kRead = []<class T>(uintptr_t address, T& value) {
  if (!is_readable(address) || !is_readable(address + std::max<size_t>(sizeof value, 8) - 8)) return false;
  __builtin_memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
  return true;
};

std::optional<uint64_t> first_argument_of(pid_t tid, int number) {
  FixedText<48> path{};
  path << "/proc/" << static_cast<uint64_t>(tid) << "/syscall";
  if (!transfer(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, number)) return std::nullopt;
  const std::optional<BlockedThread> blocked = read_blocked_thread(path.c_str());
  int none = -1;
  transfer(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, none);
  return blocked ? std::optional(blocked->call.arguments[0]) : std::nullopt;
}

// Puts the thread back before its call. A mask that the call had set gives way to the thread's own, so that a signal
// which only the call lets in waits for it.
void make_call_again(pid_t tid, GeneralRegisters general) {
  general.values[kProgramCounter] -= sizeof kSystemCallInstruction;
  uint64_t mask = 0;
  if (system_call(SYS_ptrace, PTRACE_GETSIGMASK, tid, sizeof mask, &mask) == 0) {
    system_call(SYS_ptrace, PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
  }
  transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, general);
}

}  // namespace

bool read_registers_of_stopped(pid_t tid, StoppedRegisters& registers) {
  GeneralRegisters general{};
  if (!transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, general) ||
      !transfer(PTRACE_GETREGSET, tid, NT_ARM_TLS, registers.thread)) {
    return false;
  }
  if (!transfer(PTRACE_GETREGSET, tid, NT_ARM_SVE, registers.vector)) {
    transfer(PTRACE_GETREGSET, tid, NT_PRFPREG, registers.vector);
  }
  Registers& values = general.values;
  const auto number = static_cast<int>(values[aarch64::kCallNumber]);
  if (aarch64::is_at_call(values, kRead)) {
    registers.system_call = number;
    values[kProgramCounter] += sizeof kSystemCallInstruction;
  } else if (static_cast<long>(values[0]) == -EINTR && is_never_restarted(number) &&
             aarch64::has_just_made_call(values, kRead)) {
    // epoll_wait and a few others fail after any stop; test_sleeping_threads_notice_nothing.
    if (const std::optional<uint64_t> argument = first_argument_of(tid, number)) {
      registers.system_call = number;
      values[0] = *argument;
      make_call_again(tid, general);
    }
  }
  registers.general = values;
  return true;
}

}  // namespace heapmon::inspect
