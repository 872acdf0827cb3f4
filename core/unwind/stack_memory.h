// Decides which words an unwind may read, so that wrong unwind data ends a stack and never the program.
//
// The thread's own stack is readable from the stack pointer up. On any other (a fiber's, a signal handler's) the
// kernel is asked about each page once. Only the owning thread calls; nothing blocks.
#pragma once

#include <array>
#include <cstdint>

#include "core/base/loaded_object.h"
#include "core/base/system.h"

namespace heapmon {

// The stack that the calling thread was started on; empty if unknown.
AddressRange find_own_stack();

class StackMemory {
 public:
  void reset(AddressRange own_stack) {
    own_ = own_stack;
    readable_pages_ = {};
  }

  [[nodiscard]] AddressRange own_stack() const { return own_; }

  // `sp` is the stack pointer of a frame that exists.
  bool read(uintptr_t sp, uintptr_t address, uintptr_t& value) {
    if (address % sizeof value != 0) return false;
    const bool is_on_own_stack = own_.start <= sp && sp <= address && address < own_.end;
    if (!is_on_own_stack && !is_page_readable(address / kPageBytes)) [[unlikely]] {
      return false;
    }
    value = word_at(address);
    return true;
  }

  // Other functions' frames are poisoned or racy as far as a sanitizer can tell.
  [[gnu::no_sanitize("address", "thread")]] static uintptr_t word_at(uintptr_t address) {
    return *reinterpret_cast<const uintptr_t*>(address);
  }

 private:
  bool is_page_readable(uintptr_t page) {
    uintptr_t& known = readable_pages_[page * 0x9e3779b1 >> 16 & (readable_pages_.size() - 1)];
    if (known != page && is_readable(page * kPageBytes)) known = page;
    return known == page && page != 0;
  }

  AddressRange own_;
  std::array<uintptr_t, 256> readable_pages_;
};

}  // namespace heapmon
