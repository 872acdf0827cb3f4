#include "report/analysis/shrink.h"

#include "report/model/merge.h"
#include "tests/unit/catch.h"
#include "tests/unit/report/mapped_builder.h"
#include "tests/unit/report/profile_bytes.h"

namespace heapmon::test {
namespace {

// Each row has a site of its own, and the nth holds n bytes.
Profile with_sites(uint32_t first, uint32_t count) {
  MappedBuilder built;
  const uint16_t module = built.add_module("/absent/app");
  for (uint32_t site = first; site < first + count; ++site) {
    built.count(built.add_row(built.add_node(0, module, site)), 1, 0, site);
  }
  return read_bytes(built.bytes());
}

TEST_CASE("a profile within its bounds keeps every row", "[shrink]") {
  const Profile profile = shrunk(with_sites(1, 100), {.rows = 100});
  CHECK(profile.rows.size() == 100);
  CHECK(profile.processes[0].gaps == 0);
}

TEST_CASE("ever new sites leave the largest, and the totals exact", "[shrink]") {
  Profile sum = with_sites(1, 50);
  for (uint32_t child = 1; child < 40; ++child) {
    Merger merger;
    merger.add(sum);
    merger.add(with_sites(50 * child + 1, 50));
    sum = read_bytes(compact_bytes(shrunk(as_one_process(merger.take()), {.rows = 100})));
    CHECK(sum.rows.size() <= 100);
    CHECK(sum.addresses.size() <= 102);
  }
  CHECK(sum.processes[0].merged_processes == 40);
  CHECK(sum.processes[0].gaps == format::kGapMergedStacksCut);
  CHECK(summarize(sum).figures.live_bytes == 2000 * 2001 / 2);
  CHECK(summarize(sum).figures.bytes_at_peak == summarize(sum).peak_bytes);
  CHECK(std::ranges::count(sum.addresses, 2000, &Address::offset) == 1);
}

}  // namespace
}  // namespace heapmon::test
