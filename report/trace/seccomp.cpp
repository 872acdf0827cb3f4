#include "report/trace/seccomp.h"

#include <fmt/core.h>
#include <linux/seccomp.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include <algorithm>
#include <vector>

#include "core/os/seccomp_filter.h"
#include "core/os/system_calls.h"

namespace heapmon::trace {
namespace {

// What the injected code and libc's pthread_create and dlopen call, beside the library's own list.
#define CALL(name) \
  ListedCall { SYS_##name, #name, Need::filing }
constexpr std::array kCallsToLoad{CALL(brk),
                                  CALL(fstat),
                                  CALL(clone3),
                                  CALL(getrandom),
                                  ListedCall{kOldReadlink, "readlink", Need::filing},
                                  CALL(recvmsg),
                                  CALL(rseq),
                                  CALL(sched_yield),
                                  CALL(set_robust_list),
                                  CALL(socketpair),
                                  CALL(rt_sigreturn)};
#undef CALL

// Under a filter, an attached library leaves out its other calls.
std::vector<ListedCall> needed_calls() {
  std::vector<ListedCall> calls(kCallsToLoad.begin(), kCallsToLoad.end());
  std::ranges::copy_if(kSystemCalls, std::back_inserter(calls),
                       [](const ListedCall& call) { return call.need <= Need::filing; });
  return calls;
}

}  // namespace

void check_seccomp(const Target& target, const Tracee& stopped) {
  const ProcessStatus status = status_of(stopped.id());
  if (status.seccomp_mode == SECCOMP_MODE_DISABLED) return;
  const auto refuse = [&](const std::string& cause) {
    return Error(fmt::format("cannot attach to {}: {}, or pass --ignore-seccomp and risk it", target.label(), cause));
  };
  std::vector<sock_filter> filter(BPF_MAXINSNS);
  for (long index = 0;; ++index) {
    const long size = ptrace(PTRACE_SECCOMP_GET_FILTER, stopped.id(), index, filter.data());
    if (size < 0 && (errno == ENOENT || errno == ESRCH)) return;
    if (size < 0) break;
    for (const auto& [number, name, need] : needed_calls()) {
      if (number < 0 || !may_be_fatal({filter.data(), static_cast<size_t>(size)}, number)) continue;
      throw refuse(fmt::format("its seccomp filter may kill it for calling {}; start it without the filter", name));
    }
  }
  // In one container both have the same filter, and it lets this command do the same things.
  if (status.seccomp_mode != SECCOMP_MODE_FILTER || status.seccomp_filters != status_of(getpid()).seccomp_filters) {
    throw refuse(
        "it runs under seccomp, which may kill it for heapmon's calls; run heapmon as root outside any "
        "container, so that it can read the filter");
  }
}

}  // namespace heapmon::trace
