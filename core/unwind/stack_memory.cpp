#include "core/unwind/stack_memory.h"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>

#include "core/arch/registers.h"
#include "core/arch/thread_layout.h"
#include "core/base/hash.h"
#include "core/os/shield.h"

namespace heapmon {
namespace {

// pthread_getattr_np allocates and locks. glibc keeps a thread's descriptor at the top of its stack, and in it the
// stack's address and size, side by side: the only pair of words that describes a block ending just past it.
AddressRange find_in_descriptor() {
  constexpr size_t kDescriptorBytes = kAreThreadLocalsAbove ? 1536 : 2048;  // At least.
  constexpr size_t kSlack = 2 * kSmallestPage, kMostAbove = kAreThreadLocalsAbove ? 256 << 20 : kSlack;
  const auto self = static_cast<uintptr_t>(pthread_self());  // 0 on an old glibc without libpthread.
  for (uintptr_t at = self; self != 0 && at < self + kDescriptorBytes - sizeof at; at += sizeof at) {
    const uintptr_t start = StackMemory::word_at(at);
    const uintptr_t size = StackMemory::word_at(at + sizeof at);
    const bool is_plausible = start > size && size > kSlack && start < self;
    if (is_plausible && start + size - (self + kDescriptorBytes) < kMostAbove) return {start, self};
  }
  return {};
}

}  // namespace

bool StackMemory::may_read_elsewhere(uintptr_t sp, uintptr_t address) {
  const uintptr_t page = address / kSmallestPage;
  if (sp != 0 && page == (sp - sizeof sp) / kSmallestPage) return true;
  if (is_on_shield_stack(address)) return true;
  const bool is_own = own_.contains(address);
  const uint64_t key = mix(is_own ? 0 : sp, page) | 1U;
  uintptr_t& known = known_[key >> 32 & (known_.size() - 1)];
  if (known == key) return true;
  if (!is_readable(address)) return false;
  const auto is_code = [&] {
    return LoadedObject::containing(reinterpret_cast<void*>(without_signature(word_at(address)))) != nullptr;
  };
  if (is_own || (sp != 0 && shielded(is_code))) known = key;
  return true;
}

bool StackMemory::may_be_frame(uintptr_t sp, uintptr_t base) const {
  constexpr uintptr_t kLargestElsewhere = 64 << 10;
  if (base <= sp || base % sizeof base != 0) return false;
  if (own_.contains(sp)) return base <= own_.end;
  if (base - sp > kLargestElsewhere || own_.contains(base)) return false;
  for (uintptr_t page = round_up(sp, kSmallestPage); page < base; page += kSmallestPage) {
    if (!is_readable(page)) return false;
  }
  return true;
}

AddressRange find_own_stack() {
  const AddressRange found = find_in_descriptor();
  if (found.end != 0) return found;
  // The kernel maps nothing else within the stack limit of the main stack's top.
  rlimit limit{};
  system_call(SYS_prlimit64, 0, RLIMIT_STACK, nullptr, &limit);
  const auto top = reinterpret_cast<uintptr_t>(__libc_stack_end);
  return {top - std::min<uintptr_t>(limit.rlim_cur, uintptr_t{128} << 20), top};
}

}  // namespace heapmon
