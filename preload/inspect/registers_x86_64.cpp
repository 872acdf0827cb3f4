#include "preload/inspect/registers_x86_64.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "core/base/system.h"

namespace heapmon::inspect {
namespace {

constexpr long kRestartUnlessHandled = 514;  // The kernel's ERESTARTNOHAND.
constexpr uintptr_t kExitBytes = 32;         // exit() only passes its status on, in one call.
constexpr uintptr_t kDeepestExitBytes = 64 * 1024;

}  // namespace

bool read_registers_of_stopped(pid_t tid, Registers& registers) {
  user_regs_struct all{};
  if (system_call(SYS_ptrace, PTRACE_GETREGS, tid, 0L, &all) != 0) return false;
  registers.stack = all.rsp;
  registers.instruction = all.rip;
  registers.thread = all.fs_base;
  registers.is_in_system_call = static_cast<long>(all.orig_rax) >= 0;
  registers.general = {all.rax, all.rbx, all.rcx, all.rdx, all.rsi, all.rdi, all.rbp, all.r8,
                       all.r9,  all.r10, all.r11, all.r12, all.r13, all.r14, all.r15};
  iovec vector{registers.vector.data(), sizeof registers.vector};
  if (system_call(SYS_ptrace, PTRACE_GETREGSET, tid, NT_X86_XSTATE, &vector) != 0) {
    system_call(SYS_ptrace, PTRACE_GETREGSET, tid, NT_PRFPREG, &vector);
  }
  // epoll_wait and a few others fail after any stop; test_sleeping_threads_notice_nothing.
  if (registers.is_in_system_call && static_cast<long>(all.rax) == -EINTR && all.orig_rax != SYS_close) {
    all.rax = -kRestartUnlessHandled;
    system_call(SYS_ptrace, PTRACE_SETREGS, tid, 0L, &all);
  }
  return true;
}

void skip_frames_of_exit(OwnFrames& frames, uintptr_t stack_end) {
  const auto exit_address = reinterpret_cast<uintptr_t>(&std::exit);
  const auto* slot = reinterpret_cast<const uintptr_t*>(frames.stack) + frames.saved.size();
  const auto* end = reinterpret_cast<const uintptr_t*>(std::min(stack_end, frames.stack + kDeepestExitBytes));
  while (slot < end && *slot - exit_address - 1 >= kExitBytes - 1) ++slot;
  if (slot >= end) return;
  // Below that return address the function that runs the handlers has pushed its caller's registers. Above it is one
  // word of padding.
  std::copy(slot - frames.saved.size(), slot, frames.saved.begin());
  frames.stack = reinterpret_cast<uintptr_t>(slot + 2);
}

[[gnu::naked]] void run_on_stack(void* /*argument*/, void (* /*work*/)(void*), void* /*top*/) {
  __asm__("push %rbp; mov %rsp, %rbp; mov %rdx, %rsp; call *%rsi; leave; ret");
}

}  // namespace heapmon::inspect
