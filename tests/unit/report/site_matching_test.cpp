#include "report/analysis/site_matching.h"

#include <array>
#include <numeric>
#include <random>

#include "tests/unit/catch.h"

namespace heapmon {
namespace {

using Sites = std::vector<SiteTraits>;
constexpr int kGone = -1;

SiteTraits site(uint32_t line, uint64_t bytes, std::string_view function = "load", std::string_view file = "/src/a.c") {
  SiteTraits traits;
  traits.function = function;
  traits.file = file;
  traits.module = "shop";
  traits.line = line;
  traits.allocations = 1;
  traits.total_bytes = bytes;
  return traits;
}

Sites built_as(std::string_view build_id, Sites sites) {
  for (SiteTraits& each : sites) each.build_id = build_id;
  return sites;
}

// For each site before, its index after. Checks on the way that every site is in exactly one pair.
std::vector<int> fates(const Sites& before, const Sites& after) {
  std::vector<int> fate(before.size(), kGone);
  std::vector<int> seen_before(before.size());
  std::vector<int> seen_after(after.size());
  for (const SitePair& pair : match_sites(before, after)) {
    if (pair.before) ++seen_before.at(*pair.before);
    if (pair.after) ++seen_after.at(*pair.after);
    if (pair.before && pair.after) fate[*pair.before] = static_cast<int>(*pair.after);
  }
  CHECK(seen_before == std::vector<int>(before.size(), 1));
  CHECK(seen_after == std::vector<int>(after.size(), 1));
  return fate;
}

TEST_CASE("sites of one function keep their order when lines move", "[site_matching]") {
  CHECK(fates({site(10, 64), site(11, 64)}, {site(11, 64), site(19, 64)}) == std::vector{0, 1});
}

TEST_CASE("a site that takes another's line is new", "[site_matching]") {
  CHECK(fates({site(10, 100), site(11, 200)}, {site(10, 999), site(11, 100), site(12, 200)}) == std::vector{1, 2});
}

TEST_CASE("a removed site does not take its neighbour's match", "[site_matching]") {
  CHECK(fates({site(10, 100), site(11, 200), site(12, 300)}, {site(10, 100), site(11, 300)}) ==
        std::vector{0, kGone, 1});
}

TEST_CASE("sites that all doubled stay themselves, though one took the other's size", "[site_matching]") {
  CHECK(fates({site(10, 100), site(11, 200)}, {site(13, 200), site(17, 400)}) == std::vector{0, 1});
}

TEST_CASE("reordered lines are followed", "[site_matching]") {
  CHECK(fates({site(10, 100), site(11, 200), site(12, 7)}, {site(10, 200), site(11, 100), site(12, 9)}) ==
        std::vector{1, 0, 2});
}

TEST_CASE("types and callees tell apart sites whose sizes changed", "[site_matching]") {
  Sites before{site(10, 100)};
  Sites after{site(10, 500), site(11, 600)};
  const auto field = GENERATE(&SiteTraits::type, &SiteTraits::callee);
  before[0].*field = after[1].*field = "kept";
  after[0].*field = "added";
  CHECK(fates(before, after) == std::vector{1});
}

TEST_CASE("the distance from the function's start decides between equal sites", "[site_matching]") {
  Sites before{site(15, 64)};
  Sites after{site(102, 64), site(105, 64), site(107, 64)};
  before[0].function_line = 10;
  for (SiteTraits& each : after) each.function_line = 100;
  CHECK(fates(before, after) == std::vector{1});
}

TEST_CASE("within one build, another line or file is another site", "[site_matching]") {
  CHECK(fates(built_as("aa", {site(10, 64)}), built_as("aa", {site(12, 64)})) == std::vector{kGone});
  CHECK(fates(built_as("aa", {site(10, 64)}), built_as("aa", {site(10, 64, "load", "/src/b.c")})) ==
        std::vector{kGone});
  CHECK(fates(built_as("aa", {site(10, 64)}), built_as("bb", {site(12, 64)})) == std::vector{0});
}

TEST_CASE("functions of one name are told apart by the ends of their paths", "[site_matching]") {
  CHECK(fates({site(5, 1, "init", "/old/net/util.c"), site(5, 1, "init", "/old/db/util.c")},
              {site(6, 1, "init", "/ci/job/db/util.c"), site(6, 1, "init", "/ci/job/net/util.c")}) ==
        std::vector{1, 0});
}

TEST_CASE("a function is followed to another file, module or signature, but not to another name", "[site_matching]") {
  Sites after{site(9, 1, "load", "v2.c")};
  after[0].module = "shop-2";
  CHECK(fates({site(5, 1)}, after) == std::vector{0});
  CHECK(fates({site(5, 1, "f(int (*)())")}, {site(5, 1, "f(long) const")}) == std::vector{0});
  CHECK(fates({site(5, 1, "load")}, {site(5, 1, "store")}) == std::vector{kGone});
}

TEST_CASE("a function with thousands of sites is matched", "[site_matching]") {
  Sites before;
  Sites after{site(1, 1)};
  for (uint32_t i = 0; i < 3000; ++i) {
    before.push_back(site(2 + i, 2 + i));
    after.push_back(site(2 + 2 * i, 2 + i));
  }
  std::vector<int> expected(before.size());
  std::iota(expected.begin(), expected.end(), 1);
  CHECK(fates(before, after) == expected);
}

TEST_CASE("random edits that add lines and sites leave every old site matched", "[site_matching]") {
  std::mt19937 random(GENERATE(range(0U, 200U)));
  const bool adds_sites = random() % 2 == 0;
  Sites before;
  Sites after;
  std::vector<int> expected;
  uint32_t shift = 0;
  for (uint32_t line = 1; line <= 30; ++line) {
    const std::string_view function = std::array{"a", "b", "c"}[(line - 1) / 10];
    shift += random() % 3;
    if (adds_sites && random() % 4 == 0) after.push_back(site(line + shift++, 100'000 + random() % 1000, function));
    if (random() % 2 == 0) continue;
    const uint64_t bytes = 16 << random() % 3;
    before.push_back(site(line, bytes, function));
    expected.push_back(static_cast<int>(after.size()));
    after.push_back(site(line + shift, bytes, function));
  }
  CHECK(fates(before, after) == expected);
}

}  // namespace
}  // namespace heapmon
