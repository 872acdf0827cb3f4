#include "report/trace/seccomp.h"

#include <fmt/core.h>
#include <linux/seccomp.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include <vector>

#include "core/os/seccomp_filter.h"

namespace heapmon::trace {
namespace {

struct NamedCall {
  long number;
  std::string_view name;
};

// Those of the injected code, pthread_create, dlopen and the library.
#define CALL(name) \
  NamedCall { SYS_##name, #name }
constexpr std::array kNeededCalls{
    CALL(clone),       CALL(clone3),    CALL(exit),      CALL(set_robust_list), CALL(rseq),
    CALL(futex),       CALL(mmap),      CALL(munmap),    CALL(mprotect),        CALL(madvise),
    CALL(openat),      CALL(read),      CALL(pread64),   CALL(close),           CALL(newfstatat),
    CALL(fstat),       CALL(readlink),  CALL(ftruncate), CALL(memfd_create),    CALL(socketpair),
    CALL(recvmsg),     CALL(getpid),    CALL(gettid),    CALL(getppid),         CALL(getrandom),
    CALL(prctl),       CALL(prlimit64), CALL(uname),     CALL(rt_sigprocmask),  CALL(clock_nanosleep),
    CALL(close_range), CALL(fallocate), CALL(fcntl),     CALL(getcwd),          CALL(membarrier),
    CALL(mincore),     CALL(mremap),    CALL(pwrite64),  CALL(tgkill),          CALL(clock_gettime),
    CALL(sched_yield), CALL(brk)};
#undef CALL

}  // namespace

void check_seccomp(const Target& target, const Tracee& stopped) {
  const std::string mode = status_field(stopped.id(), "Seccomp");
  if (mode.empty() || mode == "0") return;
  const auto refuse = [&](const std::string& cause) {
    return Error(fmt::format("cannot attach to {}: {}, or pass --ignore-seccomp and risk it", target.label(), cause));
  };
  std::vector<sock_filter> filter(BPF_MAXINSNS);
  for (long index = 0;; ++index) {
    const long size = ptrace(PTRACE_SECCOMP_GET_FILTER, stopped.id(), index, filter.data());
    if (size < 0 && (errno == ENOENT || errno == ESRCH)) return;
    if (size < 0) break;
    for (const auto& [number, name] : kNeededCalls) {
      if (!may_be_fatal({filter.data(), static_cast<size_t>(size)}, number)) continue;
      throw refuse(fmt::format("its seccomp filter may kill it for calling {}; start it without the filter", name));
    }
  }
  // In one container both have the same filter, and it lets this command do the same things.
  if (mode != "2" || status_field(stopped.id(), "Seccomp_filters") != status_field(getpid(), "Seccomp_filters")) {
    throw refuse(
        "it runs under seccomp, which may kill it for heapmon's calls; run heapmon as root outside any "
        "container, so that it can read the filter");
  }
}

}  // namespace heapmon::trace
