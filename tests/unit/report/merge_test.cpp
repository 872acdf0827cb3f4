#include "report/model/merge.h"

#include "tests/unit/catch.h"
#include "tests/unit/report/mapped_builder.h"
#include "tests/unit/report/profile_bytes.h"

namespace heapmon::test {
namespace {

Profile one_block(uint32_t offset, uint64_t size, const std::string& path = "/absent/app", uint8_t build = 1) {
  MappedBuilder built;
  const uint16_t module = built.add_module(path);
  built.modules[module].build_id = {build};
  built.modules[module].build_id_size = 1;
  built.count(built.add_row(built.add_node(0, module, offset)), 1, 0, size);
  return read_bytes(built.bytes());
}

TEST_CASE("a thousand like profiles take the room of one", "[merge]") {
  const Profile one = read_bytes(varied_profile().bytes());
  Merger merger;
  for (int i = 0; i < 1000; ++i) merger.add(one);
  const Profile merged = merger.take();
  CHECK(merged.rows.size() == one.rows.size());
  CHECK(merged.nodes.size() == one.nodes.size());
  CHECK(merged.held_leaks.size() == 1);
  CHECK(merged.threads[1].threads == 3000);
  CHECK(merged.scopes[1].by_call[0].calls == 8000);
  CHECK(summarize(merged).figures.total_bytes == 1000 * summarize(one).figures.total_bytes);
  CHECK(summarize(merged).peak_bytes == summarize(one).peak_bytes);
}

TEST_CASE("the peak is that of the largest process", "[merge]") {
  Merger merger;
  for (const auto& [offset, size] : {std::pair(1U, 100U), {2, 300}, {1, 200}}) merger.add(one_block(offset, size));
  const Profile merged = merger.take();
  CHECK(merged.peak_process == 1);
  CHECK(summarize(merged).peak_bytes == 300);
  CHECK(summarize(merged).figures.bytes_at_peak == 300);
  CHECK(merged.rows[0].figures.live_bytes == 300);
  CHECK(merged.rows[0].figures.bytes_at_peak == 0);
  CHECK(merged.rows[1].figures.bytes_at_peak == 300);
}

TEST_CASE("modules match by build id, wherever they were installed", "[merge]") {
  Merger merger;
  merger.add(one_block(1, 16, "/absent/a/app", 1));
  merger.add(one_block(1, 16, "/absent/b/app", 1));
  merger.add(one_block(1, 16, "/absent/a/app", 2));
  const Profile merged = merger.take();
  REQUIRE(merged.rows.size() == 2);
  CHECK(merged.rows[0].figures.allocations == 2);
}

TEST_CASE("the host with the best symbols names an address", "[merge]") {
  Profile named = one_block(1, 16);
  named.frames.push_back({.function = named.strings.intern("load"), .line = 3});
  named.addresses[1].frame_count = 1;
  Merger merger;
  merger.add(one_block(1, 16));
  merger.add(named);
  merger.add(one_block(1, 16));
  const Profile merged = merger.take();
  REQUIRE(merged.addresses[1].frame_count == 1);
  CHECK(merged.strings[merged.frames_of(merged.addresses[1])[0].function] == "load");
}

TEST_CASE("a short steady run does not look like growth in a long one", "[merge]") {
  MappedBuilder long_run;
  long_run.header.process.end_ms = 60'000;
  Merger merger;
  merger.add(one_block(1, 500));
  merger.add(read_bytes(long_run.bytes()));
  const Profile merged = merger.take();
  CHECK(merged.history_end_ms == 60'000);
  for (uint32_t i = 0; i < merged.history_points; ++i) CHECK(merged.rows[0].history[i] == 500);
}

}  // namespace
}  // namespace heapmon::test
