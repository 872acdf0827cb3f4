#include "report/support/text.h"

#include <limits>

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

}  // namespace
}  // namespace heapmon
