// A code generator hands the unwind data for its code to the C++ runtime, with __register_frame or one of its kin.
// The runtime cannot be asked for it, because it allocates while it holds its lock. So the hooks note each
// registration here too. The data stays where the program put it, and each page is checked before it is read.
//
// The list does not belong to a recording: a forked child keeps it. Any thread may call, in a shield. It takes a lock.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "core/os/lock.h"
#include "core/os/scratch_vector.h"
#include "core/unwind/eh_frame.h"

namespace heapmon {

class RegisteredFrames {
 public:
  enum class Form : uint8_t {
    section,      // Entries up to a terminator, as in .eh_frame.
    table,        // Pointers to such sections, up to a null one.
    description,  // One alone, which is what LLVM's libunwind takes.
  };

  struct Registration {
    AddressRange code;     // Spans all that it describes.
    const void* receiver;  // Stands for the runtime that was given the data; null if there was none.
  };

  // Returns the code that it describes. Data that is already here is left as it is.
  AddressRange add(uintptr_t data, Form form, const void* receiver);
  std::optional<Registration> remove(uintptr_t data);

  // Calls `use(tables)` if some data describes `pc`. That data stays registered meanwhile.
  template <class Use>
  void with_tables(uintptr_t pc, Use use) {
    if (!load_acquire(is_in_use_)) return;
    const Locked locked(lock_);
    if (const UnwindTables tables = find(pc); tables.description != 0) use(tables);
  }

 private:
  // A few entries in a row. A search looks at every run, but inside only those that span the address.
  struct Run {
    uintptr_t data;  // 0 if the run is free.
    Registration registration;
    uintptr_t first_entry;
    uint32_t entries;
    uint32_t next;  // With the same hash of `data`, or in the free list: its index plus one.
  };

  uint32_t& chain_of(uintptr_t data);
  void add_run(Run run);
  AddressRange add_section(uintptr_t data, uintptr_t start, size_t most_entries, const void* receiver);
  [[nodiscard]] UnwindTables find(uintptr_t pc) const;

  Lock lock_{};
  bool is_in_use_ = false;
  uint32_t first_free_ = 0;
  LastingVector<Run> runs_;
  std::array<uint32_t, 1024> chains_{};
};

[[gnu::visibility("hidden")]] extern constinit RegisteredFrames registered_frames;

}  // namespace heapmon
