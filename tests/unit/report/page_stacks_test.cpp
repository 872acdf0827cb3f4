#include "report/render/html/page_stacks.h"

#include <map>

#include "tests/unit/catch.h"
#include "tests/unit/report/random_report.h"

namespace heapmon::page {
namespace {

SiteOfRow sites_of_rows(const Report& report) {
  SiteOfRow sites;
  for (const Row& row : report.profile.rows) sites.push_back(report.sites.of_node[row.node]);
  return sites;
}

TEST_CASE("each site's figures survive any limit on a page's stacks", "[page]") {
  const unsigned seed = GENERATE(range(0U, 10U));
  const Limits limits = GENERATE(Limits{}, Limits{.stacks = 0}, Limits{.stacks = 40}, Limits{.frames = 100});
  const Report report = test::random_report(seed, 300);
  StackCollector collector(StackCollector::Match::by_line);
  collector.add(report, sites_of_rows(report));
  const Stacks stacks = collector.take(limits);

  CHECK((stacks.summed == 0) == (limits.stacks == Limits{}.stacks && limits.frames == Limits{}.frames));
  CHECK(stacks.stacks.size() <= limits.stacks + report.sites.all.size());
  for (size_t measure = 0; measure < kMeasures.size(); ++measure) {
    std::map<uint32_t, int64_t> expected;
    std::map<uint32_t, int64_t> found;
    for (const Row& row : report.profile.rows) {
      expected[report.sites.of_node[row.node]] += row.figures.*kMeasures[measure].field;
    }
    for (const Stacks::Stack& stack : stacks.stacks) found[stack.site] += stack.values[measure];
    CHECK(found == expected);
  }
  for (const Stacks::Stack& stack : stacks.stacks) {
    CHECK(stacks.texts[stacks.frames[stacks.nodes[stack.node].frame].function] ==
          report.sites.all[stack.site].function);
  }
}

TEST_CASE("stacks whose lines have only moved cancel out in a diff", "[page]") {
  const Report before = test::random_report(1, 300);
  Report after = test::random_report(1, 300, 50);
  after.profile.rows[17].figures.bytes_at_peak += 99;
  StackCollector collector(StackCollector::Match::by_function);
  collector.add(after, sites_of_rows(after));
  collector.add(before, sites_of_rows(before), StackCollector::Sign::minus);
  const Stacks stacks = collector.take();
  REQUIRE(stacks.stacks.size() == 1);
  CHECK(stacks.stacks[0].values == decltype(stacks.stacks[0].values){99});
}

}  // namespace
}  // namespace heapmon::page
