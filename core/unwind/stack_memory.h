// Decides which words an unwind may read, so that wrong unwind data ends a stack and never the program.
//
// The thread's own stack is readable from the stack pointer up. On any other (a fiber's, a signal handler's) the
// kernel is asked whenever a frame reaches into another page. Its answer is kept only for that frame, and only if a
// return address was there: what lies past a fiber's top may be unmapped at any time; stack_switch_by_hand.c.
// Only the owning thread calls; nothing blocks.
#pragma once

#include <array>
#include <cstdint>

#include "core/host/loaded_object.h"
#include "core/os/system.h"

namespace heapmon {

// The stack that the calling thread was started on; empty if unknown.
AddressRange find_own_stack();

class StackMemory {
 public:
  void reset(AddressRange own_stack) {
    own_ = own_stack;
    known_ = {};
  }

  [[nodiscard]] AddressRange own_stack() const { return own_; }

  // `sp` is the stack pointer of a frame whose return address has just been read, or 0.
  bool read(uintptr_t sp, uintptr_t address, uintptr_t& value) {
    if (address % sizeof value != 0) return false;
    const bool is_on_own_stack = own_.start <= sp && sp <= address && address < own_.end;
    if (!is_on_own_stack && !may_read_elsewhere(sp, address)) [[unlikely]] {
      return false;
    }
    value = word_at(address);
    return true;
  }

  // Whether a frame may be guessed to reach from `sp` to `base`. Nothing tells where another stack ends, so there the
  // frame must be small, and the kernel is asked every time.
  [[nodiscard]] bool may_be_frame(uintptr_t sp, uintptr_t base) const;

  // Other functions' frames are poisoned or racy as far as a sanitizer can tell.
  [[gnu::no_sanitize_address, gnu::no_sanitize_thread]] static uintptr_t word_at(uintptr_t address) {
    return *reinterpret_cast<const uintptr_t*>(address);
  }

 private:
  bool may_read_elsewhere(uintptr_t sp, uintptr_t address);

  AddressRange own_;
  std::array<uintptr_t, 256> known_;
};

}  // namespace heapmon
