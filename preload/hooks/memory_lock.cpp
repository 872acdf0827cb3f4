#include "preload/hooks/memory_lock.h"

#include <sys/resource.h>

#include <cerrno>

#include "core/os/own_descriptors.h"
#include "core/os/own_mapping.h"
#include "core/os/sandbox.h"
#include "core/os/shield.h"
#include "preload/bind/real.h"
#include "preload/runtime/inspection.h"
#include "preload/runtime/reader.h"
#include "preload/runtime/session.h"

namespace heapmon {
namespace {

bool list_programs_ranges(ScratchVector<Claim>& own, ScratchVector<AddressRange>& programs) {
  const auto claim = [&](AddressRange range) {
    own.push_back({range.start / page_bytes() * page_bytes(), round_up(range.end, page_bytes()), MemoryOwner::heapmon});
  };
  claim_own_memory(own);
  claim(LoadedObject(real.own_module).extent());
  claim(session->reader.stack);
  std::ranges::sort(own, {}, &Claim::start);
  std::array<char, 8192> room;
  const bool is_read = for_each_mapping(room, [&](const MapsLine& mapping) {
    uintptr_t start = mapping.start;
    const uintptr_t end = mapping.end;
    for (const Claim* next = std::ranges::upper_bound(own, start, {}, &Claim::end);
         next != own.end() && next->start < end; start = (next++)->end) {
      if (start < next->start) programs.push_back({start, next->start});
    }
    if (start < end && mapping.name != "[vsyscall]") programs.push_back({start, end});
    return true;
  });
  return is_read && !own.has_failed() && !programs.has_failed();
}

bool fits_the_limit(std::span<const AddressRange> ranges, uint64_t scratch_bytes) {
  rlimit limit{};
  system_call(SYS_prlimit64, 0, RLIMIT_MEMLOCK, nullptr, &limit);
  uint64_t bytes = 0;
  for (const AddressRange& range : ranges) bytes += range.end - range.start;
  return bytes <= limit.rlim_cur + scratch_bytes;
}

// Returns 0 or an errno value.
int lock_present_memory(int flags) {
  ScratchVector<Claim> own;
  ScratchVector<AddressRange> programs;
  bool is_listed = false;
  without_racing_for_descriptors([&] { is_listed = list_programs_ranges(own, programs); });
  if (!is_listed) return real.mlockall(flags) == 0 ? 0 : errno;
  // With this flag the kernel judges the request, and makes no pages.
  if (real.mlockall(flags | MCL_ONFAULT) != 0) {
    if (errno != ENOMEM || !fits_the_limit(programs, own.mapped_bytes() + programs.mapped_bytes())) return errno;
  }
  for (const Claim& claim : own) system_call(SYS_munlock, claim.start, claim.end - claim.start);
  // Like mlockall, this passes over pages that cannot be made.
  for (const auto& [start, end] : programs) {
    (flags & MCL_ONFAULT) != 0 ? system_call(SYS_mlock2, start, end - start, MLOCK_ONFAULT)
                               : system_call(SYS_mlock, start, end - start);
  }
  return (flags & MCL_FUTURE) == 0 || real.mlockall(flags & ~MCL_CURRENT) == 0 ? 0 : errno;
}

}  // namespace

int lock_programs_memory(int flags) {
  found_real();
  if ((flags & MCL_FUTURE) != 0) store_relaxed(may_lock_new_mappings, true);
  if (session == nullptr || (flags & MCL_CURRENT) == 0 || !may_call(SYS_mlock)) return real.mlockall(flags);
  const int errno_before = errno;
  const int error = shielded([flags] { return lock_present_memory(flags); });
  errno = error != 0 ? error : errno_before;
  return error != 0 ? -1 : 0;
}

HEAPMON_EXPORT int mlockall(int flags) noexcept { return lock_programs_memory(flags); }

}  // namespace heapmon
