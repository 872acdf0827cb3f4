// A mapped profile has no names, and its binaries may be gone by the time it is read. So the file has a hole between
// its header and its first segment, where the watcher keeps the names of the largest stacks. The process never touches
// it. A file whose first segment follows the header more closely has no such room.
//
// The room has two slots, which are written in turn, so that a kill leaves one of them whole.
#pragma once

#include <array>
#include <cstdint>

namespace heapmon::format {

inline constexpr uint64_t kNamesSlotBytes = 128 << 10;
inline constexpr uint64_t kNamesRoomBytes = 2 * kNamesSlotBytes;

// It is followed by a compact profile that has no stacks or rows, compressed with zlib.
struct NamesSlot {
  uint64_t sequence;  // The higher is the later. 0 in a slot that was never written.
  uint32_t bytes;
  uint32_t checksum;  // CRC-32 of the bytes that follow.
};

}  // namespace heapmon::format
