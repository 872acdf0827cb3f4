#include <random>
#include <string>
#include <utility>
#include <vector>

#include "core/format/settings.h"
#include "tests/unit/catch.h"

namespace heapmon {
namespace {

using Cases = std::vector<std::pair<std::string, uint64_t>>;

void check(std::optional<uint64_t> (*parse)(std::string_view), const Cases& good, const std::vector<std::string>& bad) {
  for (const auto& [text, value] : good) {
    CAPTURE(text);
    CHECK(parse(text) == value);
  }
  for (const std::string& text : bad) {
    CAPTURE(text);
    CHECK_FALSE(parse(text));
  }
}

TEST_CASE("sizes", "[settings]") {
  check(parse_bytes,
        {{"0", 0},
         {"65536", 65536},
         {"64k", 65536},
         {"64 KiB", 65536},
         {"64kB", 64000},
         {"64KB", 64000},
         {"1.5MB", 1'500'000},
         {"1.1mb", 1'100'000},
         {".5M", 524288},
         {"2 bytes", 2},
         {"1.0", 1},
         {"010", 10},
         {"1,048,576", 1048576},
         {"\xef\xbb\xbf 1\xc2\xa0GiB\r\n", 1 << 30},
         {"9223372036854775807", INT64_MAX}},
        {"",
         " ",
         "k",
         ".",
         "-1",
         "1.5",
         "0.0001k",
         "1,5MB",
         "0,125k",
         "1,0000",
         "1 000",
         "1k2",
         "1kk",
         "1 k B",
         "0x10",
         "1e6",
         "1..2k",
         "10s",
         "9223372036854775808",
         "18446744073709551617",
         "8388608TiB"});
}

TEST_CASE("times", "[settings]") {
  check(parse_milliseconds,
        {{"0", 0},
         {"10", 10'000},
         {"0.25", 250},
         {"500ms", 500},
         {"2m", 120'000},
         {"2 Minutes", 120'000},
         {"1.5h", 5'400'000},
         {"1m30s", 90'000},
         {"1h 5min", 3'900'000},
         {"1d", 86'400'000}},
        {"", "s", "-1", "0.0001", "0.5ms", "1m30", "30s1m", "1s1s", "1 2", "5us", "1k", "1:30", "9999999999"});
}

TEST_CASE("counts", "[settings]") {
  check(parse_count, {{"0", 0}, {" 12 ", 12}, {"138,022", 138022}, {"10k", 10'000}, {"1.5M", 1'500'000}},
        {"", "ten", "-3", "1.5", "1KiB", "3 4"});
}

std::string as_typed(const std::string& number, const std::string& unit, std::mt19937_64& random) {
  const auto spaces = [&] { return std::string(random() % 3, random() % 2 == 0 ? ' ' : '\t'); };
  std::string text = spaces() + number + spaces();
  for (const char c : unit) text += random() % 2 == 0 ? c : static_cast<char>(std::toupper(c));
  return text + spaces();
}

TEST_CASE("sizes agree with wide arithmetic, however they are typed", "[settings]") {
  const Cases units{{"k", 1 << 10},    {"kib", 1 << 10}, {"kb", 1000},      {"m", 1 << 20},
                    {"mb", 1'000'000}, {"gib", 1 << 30}, {"t", 1ULL << 40}, {"tb", 1'000'000'000'000}};
  std::mt19937_64 random(2);
  for (int round = 0; round < 20'000; ++round) {
    const auto& [unit, factor] = units[random() % units.size()];
    const uint64_t whole = random() >> random() % 64;
    const uint64_t thousandths = random() % 1000;
    const std::string text =
        as_typed(std::to_string(whole) + "." + std::to_string(1000 + thousandths).substr(1), unit, random);
    const __uint128_t expected = (__uint128_t{whole} * 1000 + thousandths) * factor / 1000;
    CAPTURE(text);
    REQUIRE(parse_bytes(text) == (expected > INT64_MAX ? std::nullopt : std::optional<uint64_t>(expected)));
  }
}

}  // namespace
}  // namespace heapmon
