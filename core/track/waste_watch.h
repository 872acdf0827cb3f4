// Two kinds of waste show only in the order of one thread's calls. A block is *temporary* if it is freed before the
// thread allocates another. It is *outgrown* if it is freed right after its own call stack allocated a larger one, as
// when a vector grows. Only the owning thread calls.
#pragma once

#include <array>
#include <cstdint>
#include "core/track/open_buffer.h"

namespace heapmon {

class WasteWatch {
 public:
  // `tag` stands for the block's call stack.
  [[gnu::always_inline]] void note_allocation(uint16_t tag, void* block, uint64_t size) {
    last_block_ = block;
    newest(tag) = {frees_stamp_ + tag, size};
  }

  [[gnu::always_inline]] void note_free(OpenBuffer::Line line, void* block, uint64_t weight, uint64_t size) {
    format::Counts& counts = line.record->counts;
    if (block == last_block_) {
      counts.temporaries += weight;
      last_block_ = nullptr;
    }
    if (newest(line.tag).stamp == frees_stamp_ + line.tag && newest(line.tag).size > size) [[unlikely]] {
      counts.outgrown += weight;
      counts.outgrown_bytes += weight * size;
    }
    frees_stamp_ += uint64_t{1} << 16;
  }

  [[nodiscard]] const void* last_block() const { return last_block_; }
  void set_last_block(void* block) { last_block_ = block; }

 private:
  // An allocation that nothing has been freed since, which may be replacing a smaller block from the same stack.
  struct Newest {
    uint64_t stamp, size;
  };

  // Spelled in bytes, so that it takes one instruction.
  [[gnu::always_inline]] Newest& newest(uint64_t tag) {
    return *reinterpret_cast<Newest*>(reinterpret_cast<char*>(newest_.data()) +
                                      (tag & (sizeof newest_ - sizeof(Newest))));
  }

  void* last_block_;
  uint64_t frees_stamp_;
  std::array<Newest, 16> newest_;
};

}  // namespace heapmon
