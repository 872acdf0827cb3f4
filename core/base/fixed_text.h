// A string of bounded length that needs no allocation. Zeroed memory is the empty string.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace heapmon {

// Copies as much as fits, and a closing NUL.
inline void copy_text(std::span<char> target, std::string_view text) {
  const size_t size = std::min(text.size(), target.size() - 1);
  std::copy_n(text.data(), size, target.data());
  target[size] = '\0';
}

inline std::string_view base_name(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path;
}

template <size_t kCapacity>
class FixedText {
 public:
  // What does not fit is cut off.
  FixedText& operator<<(std::string_view text) {
    copy_text(std::span(letters_).subspan(size_), text);
    size_ = std::min(size_ + text.size(), kCapacity - 1);
    return *this;
  }

  FixedText& operator<<(uint64_t number) { return add_number(number, 10, 1); }

  FixedText& add_number(uint64_t number, unsigned base, size_t least_digits) {
    std::array<char, 20> digits{};
    size_t count = 0;
    for (; number != 0 || count < least_digits; number /= base) {
      digits[digits.size() - ++count] = "0123456789abcdef"[number % base];
    }
    return *this << std::string_view(digits.end() - count, count);
  }

  FixedText& cut_to(size_t size) {
    size_ = std::min(size, size_);
    letters_[size_] = '\0';
    return *this;
  }

  [[nodiscard]] const char* c_str() const { return letters_.data(); }
  [[nodiscard]] std::string_view view() const { return {letters_.data(), size_}; }
  [[nodiscard]] size_t size() const { return size_; }

 private:
  size_t size_;
  std::array<char, kCapacity> letters_;
};

using PathText = FixedText<4096>;

}  // namespace heapmon
