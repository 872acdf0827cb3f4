// Says who owns each piece of a process's address space. It uses no malloc and takes no lock.
//
// The kernel joins neighbouring mappings, so an area may have several owners. The caller claims the ranges that it
// knows of. glibc makes its mappings where no hook sees them, so those are recognised by their headers. Whatever
// fits neither stays `unknown`: the leak scan takes it for a root, and the resident size shows it as unexplained.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "core/os/memory_map.h"
#include "core/os/process_memory.h"

namespace heapmon {

// A `large_block` is one that glibc gave a mapping of its own, and so is live.
enum class MemoryOwner : uint8_t {
  unknown,
  allocator,
  large_block,
  program_mapping,
  program_file,
  stack,
  code,
  heapmon
};
inline constexpr size_t kOwners = 8;

struct Claim {
  uintptr_t start = 0, end = 0;
  MemoryOwner owner = MemoryOwner::unknown;
};

struct Piece {
  uintptr_t start = 0, end = 0;
  const Area* area = nullptr;
  uintptr_t thread = 0;  // In a stack that glibc made, its thread descriptor; the thread may have ended.
  MemoryOwner owner = MemoryOwner::unknown;
};

// Sorts the claims; where they overlap the first wins. The pieces are in order and cover every area.
bool divide_address_space(std::span<const Area> areas, std::span<Claim> claims, const ProcessMemory& memory,
                          LastingVector<Piece>& pieces);

// A later glibc may change what its mappings are recognised by. That shows when one of its threads has its descriptor
// in memory that has no owner, or when one of its live blocks lies there.
bool has_no_owner(std::span<const Piece> pieces, uintptr_t address);
bool is_unrecognised_chunk(std::span<const Piece> pieces, uintptr_t block, uint64_t size, const ProcessMemory& memory);

struct ResidentByOwner {
  std::array<uint64_t, kOwners> bytes{};
  uint64_t untouched_in_large_blocks = 0;

  uint64_t& operator[](MemoryOwner owner) { return bytes[static_cast<size_t>(owner)]; }
  // Takes away as much of `wanted` as the owner has, and returns that.
  uint64_t take(MemoryOwner owner, uint64_t wanted) {
    const uint64_t taken = std::min((*this)[owner], wanted);
    (*this)[owner] -= taken;
    return taken;
  }
};

// The figures add up to the resident size of the pieces' areas.
ResidentByOwner resident_by_owner(std::span<const Piece> pieces, const ProcessMemory& memory);

}  // namespace heapmon
