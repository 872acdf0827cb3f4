// Numbers and names as people read them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/base/fixed_text.h"

namespace heapmon {

std::string human_bytes(int64_t bytes);                                                // 66.1 MiB, 0 B, -3.0 KiB
std::string human_count(int64_t count);                                                // 138,022
std::string human_seconds(double seconds);                                             // 2.1 s, 35 ms, 3 h 20 min
std::string counted(int64_t count, std::string_view one, std::string_view many = {});  // 1 site, 1,200 sites
std::string hexadecimal(std::span<const uint8_t> bytes);

// The texts from `first` to `last`, with `separator` between them. Unlike fmt::join, this needs no more of fmt than the
// command has built in.
template <typename Iterator>
std::string join(Iterator first, Iterator last, std::string_view separator) {
  std::string text;
  for (Iterator at = first; at != last; ++at) text.append(at == first ? std::string_view() : separator).append(*at);
  return text;
}
template <typename Texts>
std::string join(const Texts& texts, std::string_view separator) {
  return join(texts.begin(), texts.end(), separator);
}

// Replaces what is not UTF-8 by U+FFFD. Every string in a Profile has been through this, but for paths to open.
std::string valid_utf8(std::string_view bytes);

// Valid UTF-8 in which control characters are spelled out (\x1b), so that a name cannot drive a terminal.
std::string terminal_safe(std::string_view bytes);

size_t text_width(std::string_view text);  // In a terminal's columns.

// Valid UTF-8 in; at most `width` columns out, with "..." for what was cut from the end.
std::string shortened(std::string_view text, size_t width);

// Breaks a line at spaces, and indents what follows. A `width` of 0 is no limit.
std::string wrapped(std::string_view line, size_t width);

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);

// The text of a fixed-size field, which need not end with a NUL.
inline std::string_view text_in(std::span<const char> field) {
  const std::string_view whole(field.data(), field.size());
  return whole.substr(0, whole.find('\0'));
}

}  // namespace heapmon
