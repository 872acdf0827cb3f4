#include "core/os/seccomp_filter.h"

#include <linux/seccomp.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/arch/processor.h"

namespace heapmon {
namespace {

// What the filter's accumulator may hold on reaching an instruction.
enum Held : uint8_t { kNumber = 1, kArchitecture = 2, kUnknown = 4 };

Held held_after(const sock_filter& step) {
  if (step.code != (BPF_LD | BPF_W | BPF_ABS)) return kUnknown;
  if (step.k == offsetof(seccomp_data, nr)) return kNumber;
  return step.k == offsetof(seccomp_data, arch) ? kArchitecture : kUnknown;
}

std::optional<bool> is_taken(const sock_filter& jump, Held held, long system_call) {
  if (held == kUnknown || BPF_SRC(jump.code) != BPF_K) return std::nullopt;
  const uint32_t value = held == kNumber ? static_cast<uint32_t>(system_call) : kAuditArchitecture;
  switch (BPF_OP(jump.code)) {
    case BPF_JEQ:
      return value == jump.k;
    case BPF_JGT:
      return value > jump.k;
    case BPF_JGE:
      return value >= jump.k;
    default:
      return (value & jump.k) != 0;
  }
}

bool is_fatal(const sock_filter& result) {
  const uint32_t action = result.k & SECCOMP_RET_ACTION_FULL;
  return BPF_RVAL(result.code) != BPF_K || action == SECCOMP_RET_KILL_PROCESS || action == SECCOMP_RET_KILL_THREAD ||
         action == SECCOMP_RET_TRAP;
}

}  // namespace

bool may_be_fatal(std::span<const sock_filter> filter, long system_call) {
  if (filter.size() > BPF_MAXINSNS) return true;
  // Jumps only go forward, so one pass sees every way in. The last place stands for all that lie past the end.
  std::array<uint8_t, BPF_MAXINSNS + 1> reached{kUnknown};
  for (size_t at = 0; at < filter.size(); ++at) {
    const sock_filter& step = filter[at];
    const auto reach = [&](size_t skipped, Held held) { reached[std::min(at + 1 + skipped, filter.size())] |= held; };
    for (const Held held : {kNumber, kArchitecture, kUnknown}) {
      if ((reached[at] & held) == 0) continue;
      if (BPF_CLASS(step.code) == BPF_RET) {
        if (is_fatal(step)) return true;
      } else if (step.code == (BPF_JMP | BPF_JA)) {
        reach(step.k, held);
      } else if (BPF_CLASS(step.code) == BPF_JMP) {
        if (is_taken(step, held, system_call) != false) reach(step.jt, held);
        if (is_taken(step, held, system_call) != true) reach(step.jf, held);
      } else {
        reach(0, held_after(step));
      }
    }
  }
  return reached[filter.size()] != 0;
}

}  // namespace heapmon
