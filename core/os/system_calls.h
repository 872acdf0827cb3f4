// A seccomp filter may kill the profiled program for a system call that heapmon makes in it. So heapmon must know every
// call that it can make, and be able to leave any of them out. This file has the one list of those calls, and
// system_call(), the one way to make them. A number that is missing from the list does not compile.
//
// The calls bypass libc, so they leave errno alone, are no cancellation points and reach no other preloaded library.
// A failure is a negative errno value. Any thread may call. sandbox.h decides which calls are in doubt.
#pragma once

#include <sys/syscall.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "core/arch/processor.h"
#include "core/base/atomic.h"

namespace heapmon {

// Why a call is made, from the most basic reason to the least.
enum class Need : uint8_t {
  loading,    // glibc makes it for every program, so an inherited filter allows it. sandbox.cpp says in which versions.
  threading,  // libc makes it for a program that has threads.
  recording,  // A recording makes it even after it has given up files and other processes.
  filing,     // For the profile's file and the reader thread.
  connecting,  // For the watcher's socket. An attached library does without.
  reporting,   // For the heapmon command, and for what the program asks. An attached library does without.
  optional,    // Common filters kill for it, so under any filter it is left out unless it was asked for.
};

struct ListedCall {
  long number;
  std::string_view name;
  Need need;
};

#define HEAPMON_CALL(name, need) \
  ListedCall { SYS_##name, #name, Need::need }
inline constexpr std::array kSystemCalls{
    HEAPMON_CALL(close, loading),
    HEAPMON_CALL(exit_group, loading),
    HEAPMON_CALL(fstat, loading),
    HEAPMON_CALL(mmap, loading),
    HEAPMON_CALL(mprotect, loading),
    HEAPMON_CALL(munmap, loading),
    HEAPMON_CALL(newfstatat, loading),
    HEAPMON_CALL(openat, loading),
    HEAPMON_CALL(pread64, loading),
    HEAPMON_CALL(prlimit64, loading),
    HEAPMON_CALL(read, loading),
    HEAPMON_CALL(set_tid_address, loading),
    HEAPMON_CALL(write, loading),

    HEAPMON_CALL(futex, threading),
    HEAPMON_CALL(rt_sigprocmask, threading),

    HEAPMON_CALL(clock_gettime, recording),
    HEAPMON_CALL(clock_nanosleep, recording),
    HEAPMON_CALL(getpid, recording),
    HEAPMON_CALL(gettid, recording),
    HEAPMON_CALL(madvise, recording),
    HEAPMON_CALL(membarrier, recording),
    HEAPMON_CALL(mremap, recording),
    HEAPMON_CALL(prctl, recording),
    HEAPMON_CALL(tgkill, recording),

    HEAPMON_CALL(clone, filing),
    HEAPMON_CALL(close_range, filing),
    HEAPMON_CALL(exit, filing),
    HEAPMON_CALL(fallocate, filing),
    HEAPMON_CALL(fcntl, filing),
    HEAPMON_CALL(ftruncate, filing),
    HEAPMON_CALL(getcwd, filing),
    HEAPMON_CALL(getdents64, filing),
    HEAPMON_CALL(geteuid, filing),
    HEAPMON_CALL(getppid, filing),
    HEAPMON_CALL(ioctl, filing),
    HEAPMON_CALL(lseek, filing),
    HEAPMON_CALL(memfd_create, filing),
    HEAPMON_CALL(munlock, filing),
    HEAPMON_CALL(pwrite64, filing),
    HEAPMON_CALL(readlinkat, filing),
    HEAPMON_CALL(rt_sigaction, filing),
    HEAPMON_CALL(uname, filing),

    HEAPMON_CALL(dup3, reporting),
    HEAPMON_CALL(execve, reporting),
    HEAPMON_CALL(faccessat, reporting),
    HEAPMON_CALL(faccessat2, reporting),
    HEAPMON_CALL(fchmod, reporting),
    HEAPMON_CALL(get_robust_list, reporting),
    HEAPMON_CALL(getxattr, reporting),
    HEAPMON_CALL(kill, reporting),
    HEAPMON_CALL(mkdirat, reporting),
    HEAPMON_CALL(mlock, reporting),
    HEAPMON_CALL(mlock2, reporting),
    HEAPMON_CALL(pidfd_open, reporting),
    HEAPMON_CALL(ppoll, reporting),
    HEAPMON_CALL(renameat, reporting),
    HEAPMON_CALL(renameat2, reporting),
    HEAPMON_CALL(rt_sigpending, reporting),
    HEAPMON_CALL(rt_sigqueueinfo, reporting),
    HEAPMON_CALL(rt_sigtimedwait, reporting),
    HEAPMON_CALL(rt_tgsigqueueinfo, reporting),
    HEAPMON_CALL(setitimer, reporting),
    HEAPMON_CALL(setsid, reporting),
    HEAPMON_CALL(statfs, reporting),
    HEAPMON_CALL(timer_create, reporting),
    HEAPMON_CALL(timer_delete, reporting),
    HEAPMON_CALL(timer_settime, reporting),
    HEAPMON_CALL(umask, reporting),
    HEAPMON_CALL(unlinkat, reporting),
    HEAPMON_CALL(unshare, reporting),
    HEAPMON_CALL(wait4, reporting),

    HEAPMON_CALL(socket, reporting),
    HEAPMON_CALL(bind, connecting),
    HEAPMON_CALL(connect, connecting),
    HEAPMON_CALL(getsockopt, connecting),
    HEAPMON_CALL(listen, connecting),
    HEAPMON_CALL(recvmsg, connecting),
    HEAPMON_CALL(sendmsg, connecting),

    HEAPMON_CALL(capset, optional),
    HEAPMON_CALL(mincore, optional),
#ifdef SYS_open
    HEAPMON_CALL(open, optional),
#endif
    HEAPMON_CALL(pidfd_getfd, optional),
    HEAPMON_CALL(ptrace, optional),
};
#undef HEAPMON_CALL

// A place in the list, found from the call's number when the code is compiled.
class CallIndex {
 public:
  consteval CallIndex(long number) {  // NOLINT(google-explicit-constructor): callers write the SYS_ name.
    while (kSystemCalls.at(index_).number != number) ++index_;
  }

  [[nodiscard]] constexpr size_t value() const { return index_; }

 private:
  size_t index_ = 0;
};

using CallArguments = std::array<long, 6>;

// A call that is in doubt goes to `make_doubtful` instead of the kernel.
struct CallGate {
  std::array<bool, kSystemCalls.size()> is_in_doubt;
  long (*make_doubtful)(size_t index, const CallArguments& arguments);
};
[[gnu::visibility("hidden")]] inline constinit CallGate call_gate{};

template <class T>
long system_argument(T value) {
  if constexpr (std::is_null_pointer_v<T>) {
    return 0;
  } else if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<long>(value);
  } else {
    return static_cast<long>(value);
  }
}

// Takes its arguments in registers, so that a caller's frame has no room for them: hooks run on small stacks.
long make_system_call(size_t index, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0, long f = 0);

template <class... Arguments>
[[gnu::always_inline]] inline long system_call(CallIndex call, Arguments... arguments) {
  return make_system_call(call.value(), system_argument(arguments)...);
}

}  // namespace heapmon
