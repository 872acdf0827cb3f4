// Reads a process's memory and page table through /proc, so that no address can fault, even if other threads unmap it
// meanwhile. It makes no system call but open, pread, ioctl and close: sandboxes kill a process for mincore.
#pragma once

#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/os/memory_map.h"

namespace heapmon {

// A bound for callers that look pages up, which takes about 1 ms for each 256 MiB.
inline constexpr uint64_t kMostBytesLookedUp = uint64_t{16} << 30;

class ProcessMemory {
 public:
  // The kernel refuses both files to a process that changed its user.
  explicit ProcessMemory(std::string_view folder)
      : memory_(proc_path(folder, "mem").c_str(), O_RDONLY), pages_(proc_path(folder, "pagemap").c_str(), O_RDONLY) {}

  [[nodiscard]] bool can_read() const { return can_read_; }
  [[nodiscard]] bool knows_pages() const { return can_read_pages_; }

  // Stops at the first page that cannot be read, and returns the bytes before it.
  size_t read(uintptr_t address, void* buffer, size_t size) const { return read_at(memory_, address, buffer, size); }

  template <typename T>
  bool read(uintptr_t address, T& value) const {
    return read(address, &value, sizeof value) == sizeof value;
  }

  // Calls `visit(start, end)` for runs of the range that are resident or, if asked, swapped out. Pages that cannot be
  // looked up count as resident.
  template <typename Visit>
  void for_each_used_run(uintptr_t start, uintptr_t end, bool with_swapped, Visit visit) const {
    const uint64_t wanted = kPresent | (with_swapped ? kSwapped : 0);
    std::array<uint64_t, 256> entries{};
    uintptr_t run = start;
    for (uintptr_t page = start / page_bytes(); page * page_bytes() < end;) {
      const size_t asked = std::min<size_t>(entries.size(), (end - 1) / page_bytes() + 1 - page);
      const size_t count = read_at(pages_, page * 8, entries.data(), asked * 8) / 8;
      if (count == 0) break;
      for (size_t i = 0; i < count; ++i, ++page) {
        if ((entries[i] & wanted) != 0) continue;
        if (run < page * page_bytes()) visit(run, page * page_bytes());
        run = (page + 1) * page_bytes();
      }
      const bool was_hole = std::ranges::none_of(entries, [&](uint64_t entry) { return (entry & wanted) != 0; });
      if (was_hole && run < end) page = (run = end_of_hole(run, end)) / page_bytes();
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

  // PAGEMAP_SCAN, of Linux 6.7, passes over empty page tables at once. Older kernels leave `start` as it is.
  [[nodiscard]] uintptr_t end_of_hole(uintptr_t start, uintptr_t end) const {
    constexpr uint64_t kIsPresentOrSwapped = 1U << 3 | 1U << 4;
    std::array<uint64_t, 3> found{round_up(end, page_bytes())};  // Its start, end and categories.
    struct Scan {
      uint64_t size, flags, start, end, walk_end;
      uint64_t *regions, region_count, most_pages, inverted, all_of, any_of, returned;
    } scan{sizeof scan, 0, start, found[0], 0, found.data(), 1, 1, 0, 0, kIsPresentOrSwapped, kIsPresentOrSwapped};
    return system_call(SYS_ioctl, pages_.number(), _IOWR('f', 16, Scan), &scan) >= 0 ? found[0] : start;
  }

  static size_t read_at(const OpenFile& file, uint64_t offset, void* buffer, size_t size) {
    return static_cast<size_t>(std::max(0L, system_call(SYS_pread64, file.number(), buffer, size, offset)));
  }

  // A seccomp filter may allow the opening and not the reading.
  static bool is_readable(const OpenFile& file) { return system_call(SYS_pread64, file.number(), nullptr, 0, 0) == 0; }

  OpenFile memory_, pages_;
  bool can_read_ = is_readable(memory_), can_read_pages_ = is_readable(pages_);
};

}  // namespace heapmon
