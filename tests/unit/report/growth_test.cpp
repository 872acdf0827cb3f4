#include "report/analysis/growth.h"

#include <random>
#include <vector>

#include "tests/unit/catch.h"

namespace heapmon {
namespace {

struct Blocks {
  double size = 100;
  double age_seconds = 2;
  int64_t frees = 0;
  int64_t reallocations = 0;
};

// `kilobytes` are live after each second, the last at the end of the run.
double growth_of(const std::vector<double>& kilobytes, const Blocks& blocks = {}) {
  Profile profile;
  profile.history_step_ms = 1000;
  profile.history_points = kilobytes.size() - 1;
  profile.history_end_ms = 1000 * kilobytes.size();
  Row& row = profile.rows.emplace_back();
  for (size_t i = 0; i + 1 < kilobytes.size(); ++i) row.history[i] = static_cast<float>(1000 * kilobytes[i]);
  Figures& figures = row.figures;
  figures.live_bytes = static_cast<int64_t>(1000 * kilobytes.back());
  figures.live_allocations = static_cast<int64_t>(1000 * kilobytes.back() / blocks.size);
  figures.allocations = figures.live_allocations + blocks.frees;
  figures.reallocations = blocks.reallocations;
  figures.live_age_ms = figures.live_allocations * static_cast<int64_t>(1000 * blocks.age_seconds);
  return growth_bytes_per_second(profile, std::array<RowId, 1>{0});
}

TEST_CASE("steady growth is measured", "[growth]") {
  CHECK(growth_of({50, 100, 150, 200, 250}) == 50'000);
  CHECK(growth_of({0, 0, 0, 0, 50, 100, 150}) == 50'000);
  CHECK(growth_of({60'000, 100'050, 100'100, 100'150, 100'200, 100'250}) == 50'000);
  CHECK(growth_of({0, 100, 100, 200, 200, 300, 300}) == Approx(50'000).epsilon(0.1));
  CHECK(growth_of({50, 100, 150, 200, 250}, {.size = 250'000, .age_seconds = 0, .frees = 99, .reallocations = 99}) ==
        50'000);
}

TEST_CASE("what is not sustained to the end is not growth", "[growth]") {
  CHECK(growth_of({100'000.003, 100'000.003, 100'000.003, 100'000.003, 100'000.003}) == 0);
  CHECK(growth_of({100, 200, 300, 400, 400, 400}) == 0);
  CHECK(growth_of({0, 0, 0, 0, 0, 5000}) == 0);
  CHECK(growth_of({10, 10, 500, 500, 500, 900}) == 0);
  CHECK(growth_of({100, 200, 300, 400, 0}) == 0);
  CHECK(growth_of({500, 400, 300, 200, 100}) == 0);
  CHECK(growth_of({900, 0, 100, 200, 300, 400}) == 0);
  CHECK(growth_of({100, 200}) == 0);
}

TEST_CASE("churn that happens to rise is not growth", "[growth]") {
  CHECK(growth_of({100, 200, 300, 400, 500}, {.age_seconds = 0.01, .frees = 1'000'000}) == 0);

  std::mt19937 random(1);
  std::normal_distribution<double> kilobytes(100'000, 0.3 * 10 * 100);  // 10,000 blocks of 10 kB, give or take 30%.
  for (int round = 0; round < 2000; ++round) {
    std::vector<double> history(5 + round % 4);
    for (double& point : history) point = kilobytes(random);
    REQUIRE(growth_of(history, {.size = 10'000, .frees = 50'000}) == 0);
  }
}

}  // namespace
}  // namespace heapmon
