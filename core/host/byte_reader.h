// Reads DWARF's encodings within a range of memory. Past the range it gives zeros and stays failed.
#pragma once

#include <cstdint>
#include <cstring>

#include "core/host/loaded_object.h"

namespace heapmon {

class ByteReader {
 public:
  ByteReader(AddressRange range, uintptr_t at) : range_(range), at_(at) {}

  [[nodiscard]] uintptr_t position() const { return at_; }
  [[nodiscard]] bool has_failed() const { return has_failed_; }
  [[nodiscard]] bool has_more() const { return !has_failed_ && range_.contains(at_); }
  void fail() { has_failed_ = true; }

  // Passes over the next bytes, and returns a reader of them alone.
  ByteReader take(uint64_t bytes) {
    if (at_ < range_.start || at_ > range_.end || bytes > range_.end - at_) fail();
    ByteReader part({at_, has_failed_ ? at_ : at_ + bytes}, at_);
    part.has_failed_ = has_failed_;
    at_ = part.range_.end;
    return part;
  }

  template <class T>
  T fixed() {
    T value{};
    const ByteReader part = take(sizeof value);
    if (!has_failed_) std::memcpy(&value, reinterpret_cast<const void*>(part.at_), sizeof value);
    return value;
  }

  uint64_t unsigned_leb() { return leb(false); }
  int64_t signed_leb() { return static_cast<int64_t>(leb(true)); }

  // A value in one of the formats DW_EH_PE_absptr to DW_EH_PE_sdata8, which the low four bits name.
  uint64_t formatted(uint8_t encoding) {
    switch (encoding & 0x0f) {
      case 0x01:
        return unsigned_leb();
      case 0x02:
        return fixed<uint16_t>();
      case 0x03:
        return fixed<uint32_t>();
      case 0x09:
        return static_cast<uint64_t>(signed_leb());
      case 0x0a:
        return static_cast<uint64_t>(fixed<int16_t>());
      case 0x0b:
        return static_cast<uint64_t>(fixed<int32_t>());
      case 0x00:
      case 0x04:
      case 0x0c:
        return fixed<uint64_t>();
      default:
        fail();
        return 0;
    }
  }

  // An address that is absolute or relative to its own place.
  uintptr_t pointer(uint8_t encoding) {
    constexpr uint8_t kRelative = 0x10;
    const uintptr_t base = (encoding & 0xf0) == kRelative ? at_ : 0;
    if ((encoding & 0xf0) > kRelative) fail();
    return base + formatted(encoding);
  }

 private:
  uint64_t leb(bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto byte = fixed<uint8_t>();
      value |= uint64_t{byte & 0x7fU} << shift;
      if ((byte & 0x80) != 0) continue;
      return is_signed && (byte & 0x40) != 0 && shift < 57 ? value | ~uint64_t{0} << (shift + 7) : value;
    }
    fail();
    return 0;
  }

  AddressRange range_;
  uintptr_t at_;
  bool has_failed_ = false;
};

}  // namespace heapmon
