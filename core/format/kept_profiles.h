// A build starts thousands of small processes, so a child that allocates less than the threshold leaves no files. But
// a small profile may be the only one that shows a fault, and then it must stay, or `heapmon check` would pass.
#pragma once

#include "core/format/layout.h"

namespace heapmon::format {

// With one of these, a small count does not show that the process was small, or free of leaks.
inline constexpr uint32_t kGapsWorthKeeping = kGapAllocatorInProgram | kGapAllocatorFirst | kGapLeakScanFailed;

inline bool has_fault_to_show(const Header& header) {
  const bool has_leaks =
      header.process.leaks_scanned != 0 && header.tables[static_cast<size_t>(TableId::findings)].count != 0;
  return has_leaks || (header.gaps & kGapsWorthKeeping) != 0 || header.unprofiled.has_any();
}

// Of a process that is running. What it has not drained yet may still make it so.
inline bool is_sure_to_be_kept(const Header& header) {
  const uint64_t bytes = header.books.totals[static_cast<size_t>(MemoryKind::heap)].bytes;
  return header.process.is_first != 0 || bytes >= header.settings.threshold_bytes || has_fault_to_show(header);
}

}  // namespace heapmon::format
