#include "report/support/text.h"

#include <fmt/core.h>
#include <utf8.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <iterator>

namespace heapmon {
namespace {

// By Unicode's blocks, since wcwidth() needs a locale that a small system may not have.
size_t columns_of_character(char32_t code) {
  using Range = std::pair<char32_t, char32_t>;
  constexpr auto kCombining = std::to_array<Range>({{0x300, 0x36f},
                                                    {0x1ab0, 0x1aff},
                                                    {0x1dc0, 0x1dff},
                                                    {0x200b, 0x200f},
                                                    {0x20d0, 0x20ff},
                                                    {0x3099, 0x309a},
                                                    {0xfe00, 0xfe0f}});
  constexpr auto kWide = std::to_array<Range>({{0x1100, 0x115f},
                                               {0x2e80, 0xa4cf},
                                               {0xac00, 0xd7a3},
                                               {0xf900, 0xfaff},
                                               {0xfe30, 0xfe6f},
                                               {0xff01, 0xff60},
                                               {0xffe0, 0xffe6},
                                               {0x1f300, 0x1faff},
                                               {0x20000, 0x3fffd}});
  const auto holds_it = [code](const Range& range) { return code >= range.first && code <= range.second; };
  if (std::ranges::any_of(kCombining, holds_it)) return 0;
  return std::ranges::any_of(kWide, holds_it) ? 2 : 1;
}

struct TextStart {
  size_t bytes = 0, columns = 0;
};

// A byte that is not UTF-8 takes one column, as its replacement will.
TextStart longest_start(std::string_view text, size_t most_columns) {
  TextStart start;
  while (start.bytes < text.size()) {
    const auto lead = static_cast<unsigned char>(text[start.bytes]);
    const size_t length = lead < 0x80 ? 1 : std::clamp<size_t>(std::countl_one(lead), 1, text.size() - start.bytes);
    const char* first = text.data() + start.bytes;
    const bool is_sequence = length > 1 && utf8::is_valid(first, first + length);
    const size_t columns = is_sequence ? columns_of_character(utf8::unchecked::peek_next(first)) : 1;
    if (start.columns + columns > most_columns) break;
    start = {start.bytes + (is_sequence ? length : 1), start.columns + columns};
  }
  return start;
}

// Controls, and the marks that reorder the text around them.
bool drives_terminal(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

std::string human_bytes(int64_t bytes) {
  if (bytes > -1024 && bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double value = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; std::abs(value) >= 1023.95; ++unit) value /= 1024;
  return fmt::format("{:.1f} {}", value, kUnits[unit]);
}

std::string human_count(int64_t count) {
  std::string text = std::to_string(count);
  const size_t sign = count < 0 ? 1 : 0;
  for (size_t end = text.size(); end > sign + 3; end -= 3) text.insert(end - 3, 1, ',');
  return text;
}

std::string human_seconds(double seconds) {
  const double size = std::abs(seconds);
  if (size == 0) return "0 ms";
  if (size < 0.9995e-6) return fmt::format("{:.0f} ns", seconds * 1e9);
  if (size < 0.9995e-3) return fmt::format("{:.0f} us", seconds * 1e6);
  if (size < 0.9995) return fmt::format("{:.0f} ms", seconds * 1e3);
  if (size < 120) return fmt::format("{:.1f} s", seconds);
  const int64_t whole = std::llround(seconds);
  if (size < 3600) return fmt::format("{} min {} s", whole / 60, std::abs(whole % 60));
  if (size < 172800) return fmt::format("{} h {} min", whole / 3600, std::abs(whole % 3600 / 60));
  return fmt::format("{} d {} h", whole / 86400, std::abs(whole % 86400 / 3600));
}

std::string counted(int64_t count, std::string_view one, std::string_view many) {
  if (count == 1) return fmt::format("1 {}", one);
  return many.empty() ? fmt::format("{} {}s", human_count(count), one) : fmt::format("{} {}", human_count(count), many);
}

std::string hexadecimal(std::span<const uint8_t> bytes) {
  std::string text;
  for (const uint8_t byte : bytes) text += fmt::format("{:02x}", byte);
  return text;
}

std::string valid_utf8(std::string_view bytes) {
  // utfcpp 3.2 throws on a sequence that the end cuts short; one more character makes it an ordinary bad one.
  std::string text = utf8::replace_invalid(std::string(bytes) + ' ');
  text.pop_back();
  return text;
}

std::string terminal_safe(std::string_view bytes) {
  const std::string text = valid_utf8(bytes);
  std::string safe;
  for (auto at = text.begin(); at != text.end();) {
    const auto start = at;
    const uint32_t code = utf8::unchecked::next(at);
    if (!drives_terminal(code)) {
      safe.append(start, at);
    } else {
      safe += code < 0x100 ? fmt::format("\\x{:02x}", code) : fmt::format("\\u{:04x}", code);
    }
  }
  return safe;
}

size_t text_width(std::string_view text) { return longest_start(text, SIZE_MAX).columns; }

std::string shortened(std::string_view text, size_t width) {
  if (text_width(text) <= width) return std::string(text);
  const size_t dots = std::min<size_t>(width, 3);
  return std::string(text.substr(0, longest_start(text, width - dots).bytes)).append(dots, '.');
}

std::string wrapped(std::string_view line, size_t width) {
  const size_t indent = std::min<size_t>(line.starts_with("   ") ? 8 : 4, width / 4);
  std::string text;
  for (size_t room = width; width != 0; room = width - indent) {
    size_t end = longest_start(line, room).bytes;
    if (end == line.size() || end == 0) break;
    const size_t space = line.rfind(' ', end);
    if (space != std::string_view::npos && space > line.find_first_not_of(' ')) end = space;
    const std::string_view part = line.substr(0, end);
    text.append(part.substr(0, part.find_last_not_of(' ') + 1));
    line.remove_prefix(std::min(line.find_first_not_of(' ', end), line.size()));
    if (!line.empty()) text.append(1, '\n').append(indent, ' ');
  }
  return text.append(line);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n\v\f";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpaces)));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

}  // namespace heapmon
