// What heapmon knows about the system calls in which a thread of the program may be asleep.
#pragma once

#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cstddef>

#include "core/arch/processor.h"

namespace heapmon {

// The registers past a call's last argument hold whatever earlier code left there.
constexpr size_t argument_count(long call) {
  switch (call) {
    case kOldPause:
      return 0;
    case SYS_nanosleep:
    case SYS_rt_sigsuspend:
    case SYS_flock:
      return 2;
    case SYS_read:
    case SYS_readv:
    case SYS_write:
    case SYS_writev:
    case kOldPoll:
    case SYS_accept:
    case SYS_connect:
    case SYS_recvmsg:
    case SYS_sendmsg:
    case SYS_semop:
    case SYS_fcntl:
      return 3;
    case SYS_clock_nanosleep:
    case kOldEpollWait:
    case SYS_rt_sigtimedwait:
    case SYS_wait4:
    case SYS_accept4:
    case SYS_sendmmsg:
    case SYS_semtimedop:
    case SYS_msgsnd:
    case SYS_openat:
    case SYS_futex:  // A waiter has a second address only when it is moved to a lock that inherits priority.
      return 4;
    case kOldSelect:
    case SYS_ppoll:
    case SYS_waitid:
    case SYS_recvmmsg:
    case SYS_msgrcv:
    case SYS_mq_timedreceive:
    case SYS_mq_timedsend:
      return 5;
    default:
      return 6;
  }
}

// These fail with EINTR after any stop, even if no handler runs: those of signal(7), with the calls that wait on a
// socket that has a timeout. None has done anything when it fails.
constexpr bool is_never_restarted(long call) {
  constexpr std::array<long, 25> kCalls{
      kOldEpollWait,      SYS_epoll_pwait, SYS_epoll_pwait2, SYS_rt_sigtimedwait, SYS_semop,
      SYS_semtimedop,     SYS_accept,      SYS_accept4,      SYS_connect,         SYS_recvfrom,
      SYS_recvmsg,        SYS_recvmmsg,    SYS_sendto,       SYS_sendmsg,         SYS_sendmmsg,
      SYS_read,           SYS_readv,       SYS_write,        SYS_writev,          SYS_io_getevents,
      SYS_io_uring_enter, SYS_splice,      SYS_sendfile,     SYS_preadv2,         SYS_pwritev2};
  return std::ranges::count(kCalls, call) != 0;
}

// What the kernel leaves as the result of a call that it may restart: ERESTARTSYS and its like.
inline constexpr long kRestart = -512, kRestartAlways = -513, kRestartWithoutHandler = -514, kRestartFromBlock = -516;
constexpr bool asks_for_restart(long result) {
  return result == kRestart || result == kRestartAlways || result == kRestartWithoutHandler ||
         result == kRestartFromBlock;
}

}  // namespace heapmon
