// Reads a process's memory and page table through /proc, so that no address can fault, even if other threads unmap it
// meanwhile. It makes no system call but open, pread and close: sandboxes kill a process for mincore.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/base/memory_map.h"
#include "core/base/proc_file.h"

namespace heapmon {

class ProcessMemory {
 public:
  // The kernel refuses both files to a process that changed its user.
  explicit ProcessMemory(const ProcFile& process) : memory_(process, "mem"), pages_(process, "pagemap") {}

  [[nodiscard]] bool can_read() const { return memory_.is_open(); }
  [[nodiscard]] bool knows_pages() const { return pages_.is_open(); }

  // Stops at the first page that cannot be read, and returns the bytes before it.
  size_t read(uintptr_t address, void* buffer, size_t size) const { return memory_.read_at(address, buffer, size); }

  template <typename T>
  bool read(uintptr_t address, T& value) const {
    return read(address, &value, sizeof value) == sizeof value;
  }

  // Calls `visit(start, end)` for runs of the range that are resident or, if asked, swapped out. Pages that cannot be
  // looked up count as resident.
  template <typename Visit>
  void for_each_used_run(uintptr_t start, uintptr_t end, bool with_swapped, Visit visit) const {
    const uint64_t wanted = kPresent | (with_swapped ? kSwapped : 0);
    std::array<uint64_t, 256> entries;
    uintptr_t run = start;
    for (uintptr_t page = start / kPageBytes; page * kPageBytes < end;) {
      const size_t asked = std::min<size_t>(entries.size(), (end - 1) / kPageBytes + 1 - page);
      const size_t count = pages_.read_at(page * 8, entries.data(), asked * 8) / 8;
      if (count == 0) break;
      for (size_t i = 0; i < count; ++i, ++page) {
        if ((entries[i] & wanted) != 0) continue;
        if (run < page * kPageBytes) visit(run, page * kPageBytes);
        run = (page + 1) * kPageBytes;
      }
    }
    if (run < end) visit(run, end);
  }

  [[nodiscard]] uint64_t resident_bytes(uintptr_t start, uintptr_t end) const {
    uint64_t bytes = 0;
    for_each_used_run(start, end, false, [&](uintptr_t from, uintptr_t to) { bytes += to - from; });
    return bytes;
  }

 private:
  static constexpr uint64_t kPresent = uint64_t{1} << 63;
  static constexpr uint64_t kSwapped = uint64_t{1} << 62;

  ProcFile memory_;
  ProcFile pages_;
};

}  // namespace heapmon
