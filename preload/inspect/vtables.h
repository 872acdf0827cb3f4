// Counts the live blocks that begin with a pointer to a C++ vtable, from which the command names their types.
//
// Other threads may be freeing the blocks, so every read goes through the kernel. A row whose first block has no
// vtable is not read again, which makes this nearly free in a C program.
#pragma once

#include <array>
#include <cstdint>

#include "preload/inspect/survey.h"

namespace heapmon::inspect {

class VtableCensus {
 public:
  explicit VtableCensus(const Survey& survey);

  void add(uintptr_t address, uint64_t size, uint32_t row);
  void add_findings() const;

 private:
  static constexpr size_t kSlots = 4096;

  struct Tally {
    uintptr_t vtable;  // 0 while the slot is unused.
    uint32_t row;
    uint32_t blocks;
    uint64_t bytes;
  };
  struct Storage {
    std::array<Tally, kSlots> tallies;
    std::array<uint32_t, kSlots> plain_rows;  // Direct-mapped.
    std::array<uintptr_t, kPageBytes / sizeof(uintptr_t)> page;
  };

  uintptr_t first_word(uintptr_t address);
  [[nodiscard]] bool is_vtable(uintptr_t word) const;
  Tally* tally_of(uintptr_t word, uint32_t row);

  const Survey& survey_;
  ScratchVector<Storage> storage_;
  uintptr_t page_ = 0;
  size_t used_ = 0;
};

}  // namespace heapmon::inspect
