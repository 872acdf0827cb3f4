#include "report/process/trace/seccomp.h"

#include <fmt/core.h>
#include <linux/seccomp.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include <cstddef>
#include <set>
#include <vector>

#include "report/process/trace/x86_64.h"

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

// Where the filter is, and its accumulator unless that depends on the arguments.
using State = std::pair<size_t, std::optional<uint32_t>>;

std::optional<uint32_t> loaded(uint32_t offset, long system_call) {
  if (offset == offsetof(seccomp_data, nr)) return system_call;
  if (offset == offsetof(seccomp_data, arch)) return kAuditArchitecture;
  return std::nullopt;
}

std::optional<bool> is_taken(const sock_filter& jump, std::optional<uint32_t> value) {
  if (!value || BPF_SRC(jump.code) != BPF_K) return std::nullopt;
  switch (BPF_OP(jump.code)) {
    case BPF_JEQ:
      return *value == jump.k;
    case BPF_JGT:
      return *value > jump.k;
    case BPF_JGE:
      return *value >= jump.k;
    default:
      return (*value & jump.k) != 0;
  }
}

bool is_fatal(const sock_filter& result) {
  const uint32_t action = result.k & SECCOMP_RET_ACTION_FULL;
  return BPF_RVAL(result.code) != BPF_K || action == SECCOMP_RET_KILL_PROCESS || action == SECCOMP_RET_KILL_THREAD ||
         action == SECCOMP_RET_TRAP;
}

}  // namespace

bool may_be_fatal(std::span<const sock_filter> filter, long system_call) {
  // Jumps only go forward, so each state is visited once.
  for (std::set<State> pending{{0, std::nullopt}}; !pending.empty();) {
    const auto [at, value] = pending.extract(pending.begin()).value();
    if (at >= filter.size()) return true;
    const sock_filter& step = filter[at];
    if (BPF_CLASS(step.code) == BPF_RET) {
      if (is_fatal(step)) return true;
    } else if (step.code == (BPF_JMP | BPF_JA)) {
      pending.emplace(at + 1 + step.k, value);
    } else if (BPF_CLASS(step.code) == BPF_JMP) {
      if (is_taken(step, value) != false) pending.emplace(at + 1 + step.jt, value);
      if (is_taken(step, value) != true) pending.emplace(at + 1 + step.jf, value);
    } else {
      pending.emplace(at + 1, step.code == (BPF_LD | BPF_W | BPF_ABS) ? loaded(step.k, system_call) : std::nullopt);
    }
  }
  return false;
}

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
