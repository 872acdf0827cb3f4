#include "core/format/output_path.h"

#include <array>
#include <cerrno>
#include <string>
#include <vector>

#include "tests/unit/catch.h"

namespace heapmon {
namespace {

constexpr std::array<const char*, 6> kEnvironment{"RANKS=9", "RANK=3",        "ODD=../a\nb",
                                                  "UP=..",   "HOME=/no/home", nullptr};
constexpr OutputFacts kFacts{"/no/start", "shop", "node1", 4121, kEnvironment.data()};

std::string expanded(std::string_view pattern, const OutputFacts& facts = kFacts, size_t room = 4096) {
  std::vector<char> prefix(room, '#');
  return expand_output(pattern, facts, prefix) ? prefix.data() : "(refused)";
}

TEST_CASE("placeholders are replaced", "[settings]") {
  CHECK(expanded("heapmon.%e.%p") == "/no/start/heapmon.shop.4121");
  CHECK(expanded("./%h/r%q{RANK}.100%%p") == "/no/start/node1/r3.100%p");
  CHECK(expanded("/no/where/x%q{UNSET}") == "/no/where/x");
  CHECK(expanded("~/x") == "/no/home/x");
  CHECK(expanded("~x") == "/no/start/~x");
  CHECK(expanded("x", {"/", "", "", 0, nullptr}) == "/x");
}

TEST_CASE("the name of one of the files stands for its prefix", "[settings]") {
  CHECK(expanded("out.csv") == "/no/start/out");
  CHECK(expanded("%e.heapmon") == "/no/start/shop");
  CHECK(expanded("a/.heapmon") == "/no/start/a/.heapmon");
  CHECK(expanded("%e", {"/no", "a.csv", "", 1, nullptr}) == "/no/a.csv");
}

TEST_CASE("a folder gets the default name inside it", "[settings]") {
  CHECK(expanded("new/") == "/no/start/new/heapmon.shop.4121");
  CHECK(expanded(".") == "/no/start/heapmon.shop.4121");
  CHECK(expanded("/proc") == "/proc/heapmon.shop.4121");
  CHECK(expanded("/proc/version") == "/proc/version");
  CHECK(expanded("out/%q{UNSET}") == "/no/start/out/heapmon.shop.4121");
}

TEST_CASE("substituted text stays in one component", "[settings]") {
  CHECK(expanded("%q{ODD}/%q{UP}/x") == "/no/start/.._a_b/__/x");
  CHECK(expanded("%e", {"/100%e", "%p", "", 1, nullptr}) == "/100%e/%p");
  const std::string long_name = std::string(99, 'n') + "é" + std::string(150, 'n');
  CHECK(expanded("%e", {"/no", long_name, "", 1, nullptr}) == "/no/" + std::string(99, 'n'));
}

TEST_CASE("a prefix is whole or refused, whatever the room", "[settings]") {
  const std::string pattern = GENERATE("a.%e.%p", "new/", "/proc", "/");
  const std::string whole = expanded(pattern);
  for (size_t room = 0; room < whole.size() + 3; ++room) {
    CAPTURE(pattern, room);
    CHECK(expanded(pattern, kFacts, room) == (room > whole.size() ? whole : "(refused)"));
  }
}

TEST_CASE("expanding keeps errno", "[settings]") {
  errno = EDOM;
  expanded("missing");
  CHECK(errno == EDOM);
}

TEST_CASE("a stray percent sign is no pattern", "[settings]") {
  CHECK(is_output_pattern("%e%p%h%q{A}%%"));
  for (const char* bad : {"%", "a%d", "%q", "%q{}", "%q{A", "%%%"}) CHECK_FALSE(is_output_pattern(bad));
}

}  // namespace
}  // namespace heapmon
