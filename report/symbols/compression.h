// The kinds of compression in ELF files that libelf does not undo: zstd for sections, and xz for MiniDebugInfo.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace heapmon::symbols {

// Both give nothing if the data is damaged. Memory is taken only as data comes out, whatever size a header claims.
std::vector<uint8_t> unpack_zstd(std::span<const uint8_t> packed, uint64_t size);
std::vector<uint8_t> unpack_xz(std::span<const uint8_t> packed);

}  // namespace heapmon::symbols
