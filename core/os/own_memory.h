// The library's private memory: zeroed mappings that it keeps a list of, so that they can be measured, left out of a
// leak scan and given back. A forked child inherits none of their contents. Any thread may call; it may block.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/os/lock.h"

namespace heapmon {

// Memory that stays mapped in a forked child, and reads as zero there. Null if there is none to be had.
void* map_wiped_on_fork(size_t bytes);

// Gives pages back to the kernel, after which they read as zero. False if it refuses, as for locked memory.
bool release_pages(void* start, size_t bytes);

// Makes the pages at once, which costs less than a fault for each. False if it cannot, as before Linux 5.14.
bool populate(void* start, size_t bytes);

// Gives the whole pages within a range back to the kernel, and zeroes the rest.
void wipe(void* start, size_t bytes);

size_t resident_bytes_in(const void* start, size_t bytes);

class OwnMemory {
 public:
  // Null if there is no room.
  void* map(size_t bytes);
  // Stays until the process ends.
  void* map_permanent(size_t bytes);

  template <class T>
  T* map_array(size_t count) {
    return static_cast<T*>(map(count * sizeof(T)));
  }

  // Takes over a mapping made elsewhere. False if the list is full.
  bool adopt(void* start, size_t bytes, bool is_permanent = false);
  void unmap(void* start);
  void unmap_all_but_permanent();

  // Calls `visit(start, bytes)`, which must not map or unmap.
  template <class Visit>
  void for_each(Visit visit) {
    const LockedUnstoppably locked(lock_);
    for (size_t i = 0; i < count_; ++i) visit(mappings_[i].start, size_t{mappings_[i].bytes});
  }

  size_t resident_bytes();

  // A child that is forked between these two calls does inherit everything. Nothing can be mapped meanwhile.
  void begin_passing_on();
  void end_passing_on();

 private:
  struct Mapping {
    uintptr_t start;
    size_t bytes : 63;
    size_t is_permanent : 1;
  };

  void* keep(void* start, size_t bytes, bool is_permanent);
  void unmap_at(size_t index);

  Lock lock_;
  size_t count_;
  std::array<Mapping, 8192> mappings_;
};

}  // namespace heapmon
