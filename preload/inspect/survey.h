// This process's address space at one moment, divided by owner. It holds three descriptors while it lives.
#pragma once

#include <span>

#include "core/base/address_space.h"

namespace heapmon::inspect {

class Survey {
 public:
  // The caller holds the MappingsLock. `scratch` is what it has mapped for itself; it maps nothing else meanwhile.
  bool take(std::span<const Claim> scratch = {});

  [[nodiscard]] const ProcFile& folder() const { return folder_; }
  [[nodiscard]] const ProcessMemory& memory() const { return memory_; }
  [[nodiscard]] std::span<const Area> areas() const { return areas_; }
  [[nodiscard]] std::span<const Piece> pieces() const { return pieces_; }

 private:
  // /proc/self shows no memory once the main thread has left.
  const ProcFile folder_{"/proc/thread-self"};
  const ProcessMemory memory_{folder_};
  ScratchVector<Area> areas_;
  ScratchVector<Piece> pieces_;
};

}  // namespace heapmon::inspect
