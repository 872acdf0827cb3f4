#include "core/track/range_table.h"

#include <map>
#include <random>
#include <vector>

#include "tests/unit/catch.h"

namespace heapmon {
namespace {

using Table = RangeTable<int>;
const auto kIgnore = [](int /*mapping*/, uint64_t /*bytes*/, bool /*is_last*/) {};

TEST_CASE("a removal spares a range that was mapped after its call began", "[range_table]") {
  Table table;
  table.insert({100, 200, 200, 1}, kIgnore);
  const uint64_t before_munmap = table.serial();
  table.insert({120, 140, 140, 2}, kIgnore);
  table.remove(100, 200, before_munmap, kIgnore);
  CHECK(table.find(110) == nullptr);
  CHECK(table.find(150) == nullptr);
  REQUIRE(table.find(130) != nullptr);
  CHECK(table.find(130)->payload == 2);
}

TEST_CASE("the range table agrees with an array of owners", "[range_table]") {
  constexpr size_t kAddresses = 600;
  std::mt19937 random(GENERATE(1, 2, 3));
  Table table;
  std::vector<int> owner(kAddresses);
  std::vector<bool> is_counted(kAddresses);
  std::map<int, uint64_t> live_bytes;
  const auto release = [&](int mapping, uint64_t bytes, bool is_last) {
    live_bytes.at(mapping) -= bytes;
    if (!is_last) return;
    REQUIRE(live_bytes[mapping] == 0);
    live_bytes.erase(mapping);
  };
  for (int step = 1; step <= 1500; ++step) {
    const size_t start = random() % kAddresses;
    const size_t end = std::min(kAddresses, start + 1 + random() % (step % 20 == 0 ? 200 : 12));
    const size_t counted_end = std::max(start + 1, end - random() % 2);
    const int mapping = random() % 3 == 0 ? 0 : step;
    if (mapping == 0) {
      table.remove(start, end, table.serial(), release);
    } else {
      REQUIRE(table.insert({start, end, counted_end, mapping}, release));
      live_bytes[mapping] = counted_end - start;
    }
    std::map<int, uint64_t> expected;
    std::vector<int> found(kAddresses);
    for (size_t address = 0; address < kAddresses; ++address) {
      if (address >= start && address < end) {
        owner[address] = mapping;
        is_counted[address] = address < counted_end;
      }
      if (owner[address] != 0) expected[owner[address]] += is_counted[address] ? 1 : 0;
      if (const auto* range = table.find(address)) found[address] = range->payload;
    }
    REQUIRE(found == owner);
    REQUIRE(live_bytes == expected);
  }
}

}  // namespace
}  // namespace heapmon
