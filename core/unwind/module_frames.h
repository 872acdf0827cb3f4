// The loader finds a module's unwind data through the table in .eh_frame_hdr. Some modules were linked without that
// table, and some were compiled to have .debug_frame alone, which is not even loaded. For those, this builds a table
// from the module's file, when a stack first needs one. The caller holds CodeMap's lock, and is in a shield.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>

#include "core/os/own_memory.h"
#include "core/unwind/eh_frame.h"

namespace heapmon {

class ModuleFrames {
 public:
  void start(OwnMemory& memory) { memory_ = &memory; }

  // `loaded` is what the loader knows. Without a path, no file is opened.
  void read(uint16_t module, const link_map* map, const UnwindTables& loaded, const char* path);
  void forget(uint16_t module);

  // Tables that describe `pc`; empty if there are none.
  [[nodiscard]] UnwindTables find(uint16_t module, uintptr_t pc) const;

 private:
  struct Entry {
    uint32_t code, description;  // From the module's start, and from the section's.
  };

  // Of one section. It heads a mapping, with the entries and any copy of the section after it.
  struct Index {
    Index* next;
    uint16_t module;
    uintptr_t module_start;
    UnwindTables section;
    std::span<Entry> entries;
  };

  void add_index(uint16_t module, const link_map* map, UnwindTables section);

  OwnMemory* memory_;
  Index* first_;
};

// The segment of a module that holds an address and has these PF_ flags; empty if there is none.
AddressRange segment_at(const link_map* map, uintptr_t address, uint32_t flags);

}  // namespace heapmon
