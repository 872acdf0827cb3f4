// A build starts thousands of small processes, so a child that allocates less than the threshold leaves no files. But
// a small profile may be the only one that shows a fault, and then it must stay, or `heapmon check` would pass.
#pragma once

#include "core/format/layout.h"

namespace heapmon::format {

// With one of these, a small count does not show that the process was small, or free of leaks.
inline constexpr uint32_t kGapsWorthKeeping =
    kGapAllocatorInProgram | kGapAllocatorFirst | kGapPatchForbidden | kGapPatchUnsafe | kGapLeakScanFailed;

// An allocator that is inlined or stripped shows only by what it maps, and only the command can tell that it is one.
constexpr bool may_hide_a_heap(int64_t peak_of_mappings, uint64_t threshold_bytes) {
  return static_cast<uint64_t>(peak_of_mappings) >= std::max(threshold_bytes, uint64_t{8} << 20);
}

inline bool has_fault_to_show(const Header& header) {
  const bool has_leaks =
      header.process.leaks_scanned != 0 && header.tables[static_cast<size_t>(TableId::findings)].count != 0;
  const Totals& mappings = header.books.totals[static_cast<size_t>(MemoryKind::mappings)];
  return has_leaks || (header.gaps & kGapsWorthKeeping) != 0 || header.unprofiled.has_any() ||
         may_hide_a_heap(mappings.peak_bytes, header.settings.threshold_bytes);
}

// Of a process that is running. What it has not drained yet may still make it so.
inline bool is_sure_to_be_kept(const Header& header) {
  const uint64_t bytes = header.books.totals[static_cast<size_t>(MemoryKind::heap)].bytes;
  return header.process.is_first != 0 || bytes >= header.settings.threshold_bytes || has_fault_to_show(header);
}

}  // namespace heapmon::format
