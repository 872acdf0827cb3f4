#include "report/support/text.h"

#include <algorithm>
#include <limits>
#include <random>

#include "report/render/text_grid.h"
#include "tests/unit/catch.h"

namespace heapmon {
namespace {

TEST_CASE("numbers as people read them", "[text]") {
  CHECK(human_bytes(1023) == "1023 B");
  CHECK(human_bytes(-3072) == "-3.0 KiB");
  CHECK(human_bytes((1 << 20) - 1) == "1.0 MiB");
  CHECK(human_bytes(std::numeric_limits<int64_t>::min()) == "-8.0 EiB");
  CHECK(human_count(138022) == "138,022");
  CHECK(human_count(-100) == "-100");
  CHECK(human_count(-1000) == "-1,000");
  CHECK(human_seconds(0.9999) == "1.0 s");
  CHECK(human_seconds(12000) == "3 h 20 min");
}

TEST_CASE("bytes that are not UTF-8 are replaced, also at the end", "[text]") {
  CHECK(valid_utf8("größe") == "größe");
  CHECK(valid_utf8("a\xffz") == "a\uFFFDz");
  CHECK(valid_utf8("cut \xe2\x82") == "cut \uFFFD");
  CHECK(valid_utf8("\xed\xa0\x80") == "\uFFFD");
}

TEST_CASE("a name cannot drive a terminal", "[text]") {
  CHECK(terminal_safe("\x1b[2J\n\xc2\x9b") == "\\x1b[2J\\x0a\\x9b");
  CHECK(terminal_safe("größe") == "größe");
}

TEST_CASE("shortening keeps characters whole", "[text]") {
  CHECK(shortened("ääääää", 6) == "ääääää");
  CHECK(shortened("ääääää", 5) == "ää...");
  CHECK(shortened("ääääää", 2) == "..");
}

TEST_CASE("wide and combining characters take a terminal's columns", "[text]") {
  CHECK(text_width("注文.cpp") == 8);
  CHECK(text_width("e\u0301") == 1);
  CHECK(shortened("注文注文", 6) == "注...");
  CHECK(wrapped("  one two three four", 16) == "  one two three\n    four");
}

TEST_CASE("a grid fits any width, stays aligned and loses no figure", "[text]") {
  std::mt19937 random(GENERATE(range(0, 100)));
  const auto name = [&] {
    std::string text = "@";
    for (size_t left = random() % 70; left > 0; --left) text += random() % 4 == 0 ? "注" : "x";
    return TextGrid::plain(text);
  };
  TextGrid grid({{.heading = "BYTES", .is_number = true},
                 {.heading = "CALLS", .is_number = true, .note_turn = 2},
                 {.heading = "WHERE", .least_width = 30},
                 {.heading = "TYPE", .least_width = 20, .note_turn = 1}});
  for (int row = 0; row < 5; ++row)
    grid.add({TextGrid::plain(std::to_string(random())), TextGrid::plain("7654321"), name(), name()});
  const size_t width = 30 + random() % 150;
  const std::vector<std::string> lines = grid.lines(width);
  for (const std::string_view row : std::span(lines).subspan(1)) {
    CHECK(row.find("7654321") != std::string::npos);
    CHECK(std::ranges::count(row, '@') == 2);
    CHECK(row.find('@') == lines[0].find("WHERE"));
    if (const size_t type = lines[0].find("TYPE"); type != std::string::npos)
      CHECK(text_width(row.substr(0, row.rfind('@'))) == type);
    for (size_t start = 0, end = 0; start < row.size(); start = end + 1) {
      end = std::min(row.find('\n', start), row.size());
      CHECK(text_width(row.substr(start, end - start)) <= width);
    }
  }
}

}  // namespace
}  // namespace heapmon
