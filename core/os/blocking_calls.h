// What heapmon knows about the system calls in which a thread of the program may be asleep.
#pragma once

#include <sys/syscall.h>

#include <cstddef>

namespace heapmon {

// The registers past a call's last argument hold whatever earlier code left there.
constexpr size_t argument_count(long call) {
  switch (call) {
    case SYS_pause:
      return 0;
    case SYS_nanosleep:
    case SYS_rt_sigsuspend:
    case SYS_flock:
      return 2;
    case SYS_read:
    case SYS_readv:
    case SYS_write:
    case SYS_writev:
    case SYS_poll:
    case SYS_accept:
    case SYS_connect:
    case SYS_recvmsg:
    case SYS_sendmsg:
    case SYS_semop:
    case SYS_fcntl:
      return 3;
    case SYS_clock_nanosleep:
    case SYS_epoll_wait:
    case SYS_rt_sigtimedwait:
    case SYS_wait4:
    case SYS_accept4:
    case SYS_sendmmsg:
    case SYS_semtimedop:
    case SYS_msgsnd:
    case SYS_openat:
    case SYS_futex:  // A waiter has a second address only when it is moved to a lock that inherits priority.
      return 4;
    case SYS_select:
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

}  // namespace heapmon
