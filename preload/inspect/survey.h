// This process's address space at one moment, divided by owner. It holds two descriptors while it lives.
#pragma once

#include <span>

#include "preload/inspect/inspected_process.h"
#include "preload/inspect/program_mappings.h"

namespace heapmon::inspect {

class Survey {
 public:
  // /proc/self shows no memory once the main thread has left.
  static constexpr std::string_view kFolder = "/proc/thread-self";

  // `scratch` is what the caller has mapped for itself; it maps nothing else meanwhile.
  bool take(const InspectedProcess& inspected, const MappingsLock& lock, std::span<const Claim> scratch = {});

  [[nodiscard]] const ProcessMemory& memory() const { return memory_; }
  [[nodiscard]] std::span<const Area> areas() const { return areas_; }
  [[nodiscard]] std::span<const Piece> pieces() const { return pieces_; }

 private:
  const ProcessMemory memory_{kFolder};
  ScratchVector<Area> areas_;
  ScratchVector<Piece> pieces_;
};

}  // namespace heapmon::inspect
