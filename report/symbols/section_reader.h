// Reads the few parts of DWARF that libdw does not, with every access checked.
#pragma once

#include <cstdint>
#include <span>

#include "core/host/byte_reader.h"

namespace heapmon::symbols {

inline ByteReader reader_of(std::span<const uint8_t> bytes) {
  const auto start = reinterpret_cast<uintptr_t>(bytes.data());
  return {{start, start + bytes.size()}, start};
}

}  // namespace heapmon::symbols
