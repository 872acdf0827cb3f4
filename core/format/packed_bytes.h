// A history needs many sizes and few of their digits, so the profile stores them as 32-bit IEEE floats. A hook may not
// touch the floating-point registers, so this type puts such a float together from an integer's bits. A reader gets the
// number back with std::bit_cast<float>.
#pragma once

#include <bit>
#include <cstdint>

namespace heapmon::format {

class PackedBytes {
 public:
  PackedBytes() = default;

  // Keeps the 24 highest bits.
  constexpr explicit PackedBytes(int64_t bytes) : bits_(0) {
    if (bytes == 0) return;
    const uint64_t size = bytes < 0 ? -static_cast<uint64_t>(bytes) : static_cast<uint64_t>(bytes);
    const int zeros = std::countl_zero(size);
    // The leading 1 lands in the exponent, and so adds 1 to it.
    bits_ = (bytes < 0 ? 1U << 31 : 0) + (static_cast<uint32_t>(126 + 63 - zeros) << 23) +
            static_cast<uint32_t>(size << zeros >> 40);
  }

  [[nodiscard]] constexpr int64_t bytes() const {
    const uint32_t exponent = bits_ >> 23 & 0xff;
    if (exponent < 127 || exponent > 127 + 62) return 0;
    const auto size = static_cast<int64_t>((uint64_t{bits_} << 40 | uint64_t{1} << 63) >> (127 + 63 - exponent));
    return bits_ >> 31 != 0 ? -size : size;
  }

 private:
  uint32_t bits_;
};

}  // namespace heapmon::format
