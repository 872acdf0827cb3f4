#include "core/os/own_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "core/os/own_mapping.h"
#include "core/os/shield.h"

namespace heapmon {
namespace {

void* map_zeroed(size_t bytes, int on_fork) {
  const long start = map_private(bytes);
  if (start < 0) return nullptr;
  system_call(SYS_madvise, start, bytes, on_fork);
  // The tables are sparse: a huge page for each touched word would multiply their size.
  system_call(SYS_madvise, start, bytes, MADV_NOHUGEPAGE);
  return reinterpret_cast<void*>(start);
}

}  // namespace

void* map_wiped_on_fork(size_t bytes) {
  return shielded([&] { return map_zeroed(bytes, MADV_WIPEONFORK); });
}

bool release_pages(void* start, size_t bytes) { return system_call(SYS_madvise, start, bytes, MADV_DONTNEED) == 0; }

bool populate(void* start, size_t bytes) { return system_call(SYS_madvise, start, bytes, MADV_POPULATE_WRITE) == 0; }

void wipe(void* start, size_t bytes) {
  auto* begin = static_cast<char*>(start);
  const auto address = reinterpret_cast<uintptr_t>(start);
  const size_t head = std::min(bytes, round_up(address, page_bytes()) - address);
  size_t pages = (bytes - head) / page_bytes() * page_bytes();
  if (!release_pages(begin + head, pages)) pages = 0;
  std::memset(begin, 0, head);
  std::memset(begin + head + pages, 0, bytes - head - pages);
}

void* OwnMemory::map(size_t bytes) {
  return shielded([&] { return keep(map_zeroed(bytes, MADV_DONTFORK), bytes, false); });
}

void* OwnMemory::map_permanent(size_t bytes) { return keep(map_wiped_on_fork(bytes), bytes, true); }

void* OwnMemory::keep(void* start, size_t bytes, bool is_permanent) {
  if (start == nullptr || adopt(start, bytes, is_permanent)) return start;
  system_call(SYS_munmap, start, bytes);
  return nullptr;
}

bool OwnMemory::adopt(void* start, size_t bytes, bool is_permanent) {
  const LockedUnstoppably locked(lock_);
  if (count_ == mappings_.size()) return false;
  mappings_[count_++] = {reinterpret_cast<uintptr_t>(start), round_up(bytes, page_bytes()), is_permanent};
  return true;
}

void OwnMemory::unmap_at(size_t index) {
  system_call(SYS_munmap, mappings_[index].start, size_t{mappings_[index].bytes});
  mappings_[index] = mappings_[--count_];
}

void OwnMemory::unmap(void* start) {
  shielded([&] {
    const Locked locked(lock_);
    for (size_t i = count_; i-- > 0;) {
      if (mappings_[i].start == reinterpret_cast<uintptr_t>(start)) return unmap_at(i);
    }
  });
}

void OwnMemory::unmap_all_but_permanent() {
  const LockedUnstoppably locked(lock_);
  for (size_t i = count_; i-- > 0;) {
    if (mappings_[i].is_permanent == 0) unmap_at(i);
  }
}

void OwnMemory::begin_passing_on() {
  lock_.lock();
  for (const Mapping& mapping : std::span(mappings_.data(), count_)) {
    system_call(SYS_madvise, mapping.start, size_t{mapping.bytes},
                mapping.is_permanent != 0 ? MADV_KEEPONFORK : MADV_DOFORK);
  }
}

void OwnMemory::end_passing_on() {
  for (const Mapping& mapping : std::span(mappings_.data(), count_)) {
    system_call(SYS_madvise, mapping.start, size_t{mapping.bytes},
                mapping.is_permanent != 0 ? MADV_WIPEONFORK : MADV_DONTFORK);
  }
  lock_.unlock();
}

size_t resident_bytes_in(const void* start, size_t bytes) {
  size_t pages = 0;
  std::array<unsigned char, 512> is_resident{};
  for (size_t done = 0; done < bytes; done += is_resident.size() * page_bytes()) {
    const size_t part = std::min(bytes - done, is_resident.size() * page_bytes());
    if (system_call(SYS_mincore, static_cast<const char*>(start) + done, part, is_resident.data()) != 0) break;
    for (size_t page = 0; page < part / page_bytes(); ++page) pages += is_resident[page] & 1U;
  }
  return pages * page_bytes();
}

size_t OwnMemory::resident_bytes() {
  size_t total = 0;
  for_each([&](uintptr_t start, size_t bytes) { total += resident_bytes_in(reinterpret_cast<void*>(start), bytes); });
  return total;
}

}  // namespace heapmon
