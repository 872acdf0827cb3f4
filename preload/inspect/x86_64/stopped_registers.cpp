#include "preload/inspect/stopped_registers.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <cerrno>

#include "core/os/blocking_calls.h"
#include "core/os/system.h"

namespace heapmon::inspect {

bool read_registers_of_stopped(pid_t tid, StoppedRegisters& registers) {
  user_regs_struct all{};
  if (system_call(SYS_ptrace, PTRACE_GETREGS, tid, 0L, &all) != 0) return false;
  registers.thread = all.fs_base;
  registers.system_call = static_cast<long>(all.orig_rax);
  registers.general = {all.rax, all.rdx, all.rcx, all.rbx, all.rsi, all.rdi, all.rbp, all.rsp, all.r8,
                       all.r9,  all.r10, all.r11, all.r12, all.r13, all.r14, all.r15, all.rip};
  iovec vector{registers.vector.data(), sizeof registers.vector};
  if (system_call(SYS_ptrace, PTRACE_GETREGSET, tid, NT_X86_XSTATE, &vector) != 0) {
    system_call(SYS_ptrace, PTRACE_GETREGSET, tid, NT_PRFPREG, &vector);
  }
  // epoll_wait and a few others fail after any stop; test_sleeping_threads_notice_nothing.
  if (registers.is_in_system_call() && static_cast<long>(all.rax) == -EINTR && all.orig_rax != SYS_close) {
    all.rax = kRestartWithoutHandler;
    system_call(SYS_ptrace, PTRACE_SETREGS, tid, 0L, &all);
  }
  return true;
}

}  // namespace heapmon::inspect
