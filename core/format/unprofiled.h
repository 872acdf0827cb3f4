// Some children of a profiled program leave no profile: the library cannot be loaded into them, or cannot write there.
// A report that passed over them would look complete, so an ancestor's profile lists them in these tables.
//
// A server may start millions of children. A table therefore counts them by program and obstacle, and its last entry
// takes all that find no room.
#pragma once

#include <array>
#include <cstdint>

#include "core/base/atomic.h"
#include "core/base/fixed_text.h"
#include "core/base/hash.h"

namespace heapmon::format {

// Why a process is not profiled. Values may be added at the end: a reader gives no reason for one that it does not
// know.
enum class Obstacle : uint8_t {
  none,
  static_link,
  word_size,
  processor,
  other_libc,
  set_uid,
  set_gid,
  capabilities,
  effective_ids,  // They differ from the real ones, which the loader takes for a gain of privileges too.
  environment,
  library_out_of_reach,
  output_out_of_reach,
  seccomp_filter,
  sanitizer,
};

struct UnprofiledChild {
  uint32_t key;   // A hash of the program and the obstacle; 0 in a free entry.
  uint32_t pid;   // Of the latest; 0 if unknown.
  int64_t count;  // An exec is counted before it is tried, and taken back if it fails.
  Obstacle obstacle;
  std::array<char, 47> program;  // Its base name. Empty in the last entry.
};

struct UnprofiledTable {
  std::array<UnprofiledChild, 16> entries;

  // Any thread or process that has the table mapped may call. It does not block.
  void add(const UnprofiledChild& child, int64_t change) {
    auto hash = static_cast<uint64_t>(child.obstacle);
    for (const char letter : child.program) hash = mix(hash, static_cast<unsigned char>(letter));
    const uint32_t key = static_cast<uint32_t>(hash >> 32) | 1;
    UnprofiledChild* entry = entries.data();
    for (; entry != &entries.back(); ++entry) {
      uint32_t found = 0;
      if (compare_exchange(entry->key, found, key)) {
        entry->obstacle = child.obstacle;
        entry->program = child.program;
        break;
      }
      if (found == key) break;
    }
    if (change > 0) store_relaxed(entry->pid, child.pid);
    fetch_add(entry->count, change);
  }

  [[nodiscard]] bool has_any() const {
    return std::ranges::any_of(entries, [](const UnprofiledChild& entry) { return load_relaxed(entry.count) > 0; });
  }
};

// A table for each way of writing, since the ways do not lock each other out. A reader adds them up.
struct Unprofiled {
  UnprofiledTable own;      // By the process, through its mapping.
  UnprofiledTable written;  // By descendants, through the file, under a lock on the byte kUnprofiledLock.
  UnprofiledTable relayed;  // By the process, as a copy of a page that it shares with its forked children.

  [[nodiscard]] bool has_any() const { return own.has_any() || written.has_any() || relayed.has_any(); }
};

inline constexpr int kUnprofiledLock = 7;

}  // namespace heapmon::format
