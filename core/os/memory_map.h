// The kernel's list of a process's memory areas, from smaps. Any thread may call this; it uses no malloc.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/arch/processor.h"
#include "core/base/fixed_text.h"
#include "core/os/proc_files.h"
#include "core/os/scratch_vector.h"

namespace heapmon {

enum class Backing : uint8_t { anonymous, break_heap, main_stack, file, profile, device, kernel };

struct Area {
  uintptr_t start = 0, end = 0;
  uint64_t resident = 0;
  uint64_t written = 0;  // The bytes that belong to this process alone, swapped out or not.
  uint64_t swapped = 0;
  uint64_t inode = 0;
  Backing backing = Backing::anonymous;
  bool is_readable = false, is_writable = false, is_executable = false, is_shared = false;
  bool is_plain = false;       // Readable, and with no guard pages, protection key or userfaultfd to make a read fail.
  bool has_own_flags = false;  // Those of heapmon's tables: no reserve, no huge pages, and kept from a forked child.
};

// Takes one line of smaps, without its newline. Returns false if there was no room.
bool parse_map_line(std::string_view line, LastingVector<Area>& areas);

// The areas are in order, and the vector has not moved since they were listed.
bool read_memory_map(std::string_view folder, LastingVector<Area>& areas);

const Area* area_at(std::span<const Area> areas, uintptr_t address);

}  // namespace heapmon
