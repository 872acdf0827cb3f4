// Unit tests that ask heapmon what the code under test allocates. See docs/api.md.
#include <heapmon.h>

#include <catch2/catch.hpp>
#include <map>
#include <numeric>
#include <string>
#include <vector>

template <class Work>
heapmon_summary allocations_of(Work work) {
  const heapmon::CollectingGuard collecting(true);
  heapmon_clear();
  work();
  heapmon_summary summary{};
  const int error = heapmon_take_summary(&summary);
  REQUIRE(error == 0);  // Fails without the library, so that no test passes unmeasured.
  return summary;
}

TEST_CASE("summing allocates nothing") {
  const std::vector<int> prices(1000, 3);
  int total = 0;
  CHECK(allocations_of([&] { total = std::accumulate(prices.begin(), prices.end(), 0); }).allocations == 0);
  CHECK(total == 3000);
}

TEST_CASE("indexing leaks nothing") {
  const heapmon_summary summary = allocations_of([] {
    const heapmon::ScopeGuard scope("index");
    std::map<int, std::string> names;
    for (int id = 0; id < 100; ++id) names[id] = std::string(50, 'x');
  });
  CHECK(summary.allocations == 200);
  CHECK(summary.live_bytes == 0);
}
