// Text helpers for values as people type them.
//
// They run inside the profiled program before libc is initialised, so they use no locale, and avoid the members of
// std::string_view that can throw (substr, starts_with, compare), which would need libstdc++.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string_view>

namespace heapmon::spelling {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_control(char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7f'; }
constexpr bool continues_utf8(char c) { return (static_cast<unsigned char>(c) & 0xc0U) == 0x80; }
constexpr char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

constexpr std::string_view head(std::string_view text, size_t count) {
  return {text.data(), std::min(count, text.size())};
}

constexpr std::string_view after(std::string_view text, size_t count) {
  text.remove_prefix(std::min(count, text.size()));
  return text;
}

// At most `count` bytes, without splitting a character.
constexpr std::string_view whole_characters(std::string_view text, size_t count) {
  while (count > 0 && count < text.size() && continues_utf8(text[count])) --count;
  return head(text, count);
}

// Removes `prefix` from `text` if it is there.
constexpr bool consume(std::string_view& text, std::string_view prefix) {
  if (head(text, prefix.size()) != prefix) return false;
  text.remove_prefix(prefix.size());
  return true;
}

constexpr bool same_word(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, [](char x, char y) { return lower(x) == lower(y); });
}

// Besides white space, removes the no-break spaces and byte order marks that come with pasted text.
constexpr std::string_view trim(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view blank : {" ", "\t", "\r", "\n", "\xc2\xa0", "\xef\xbb\xbf"}) {
      consume(text, blank);
      if (text.size() >= blank.size() && after(text, text.size() - blank.size()) == blank) {
        text.remove_suffix(blank.size());
      }
    }
  }
  return text;
}

// Fills a buffer, leaving room for a NUL, and remembers whether anything was left out.
class Writer {
 public:
  explicit Writer(std::span<char> buffer) : buffer_(buffer), fits_(!buffer.empty()) {
    if (fits_) buffer_[0] = '\0';
  }

  void put(char c) {
    if (size_ + 1 >= buffer_.size()) {
      fits_ = false;
      return;
    }
    buffer_[size_++] = c;
    buffer_[size_] = '\0';
  }

  void put(std::string_view text) {
    for (const char c : text) put(c);
  }

  [[nodiscard]] bool fits() const { return fits_; }
  [[nodiscard]] std::string_view text() const { return {buffer_.data(), size_}; }

 private:
  std::span<char> buffer_;
  size_t size_ = 0;
  bool fits_;
};

}  // namespace heapmon::spelling
