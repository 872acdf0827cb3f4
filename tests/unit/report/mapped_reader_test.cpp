#include <bit>
#include <cmath>
#include <random>

#include "report/analysis/load.h"
#include "report/model/stack_text.h"
#include "report/render/formats.h"
#include "report/support/error.h"
#include "report/support/log.h"
#include "tests/unit/catch.h"
#include "tests/unit/report/mapped_builder.h"
#include "tests/unit/report/profile_bytes.h"

namespace heapmon::test {
namespace {

using format::BufferState;

MappedBuilder with_rows(uint32_t count) {
  MappedBuilder built;
  const uint16_t module = built.add_module("/absent/app");
  for (uint32_t i = 1; i <= count; ++i) built.add_row(built.add_node(0, module, i));
  return built;
}

TEST_CASE("buffers are applied in order: submitted by sequence, then open", "[reader]") {
  MappedBuilder built = with_rows(2);
  MappedBuilder::record(built.add_buffer(BufferState::open, 30), 2, 1, 0, 70);
  MappedBuilder::record(built.add_buffer(BufferState::submitted, 20), 1, 0, 1, 100);
  MappedBuilder::record(built.add_buffer(BufferState::submitted, 10), 1, 1, 0, 100);
  MappedBuilder::record(built.add_buffer(BufferState::free, 5), 1, 9, 0, 999);
  const Profile profile = read_bytes(built.bytes());
  const Summary summary = summarize(profile);
  CHECK(summary.figures.allocations == 2);
  CHECK(summary.figures.live_bytes == 70);
  CHECK(summary.peak_bytes == 100);
  CHECK(profile.rows[0].figures.bytes_at_peak == 100);
  CHECK(profile.rows[1].figures.bytes_at_peak == 0);
  CHECK(profile.rows[1].figures.live_age_ms == 970);
}

TEST_CASE("buffers that threads were applying side by side are counted exactly once, with the same peak", "[reader]") {
  std::mt19937 random(GENERATE(range(1, 40)));
  constexpr uint32_t kRows = 4;
  MappedBuilder built = with_rows(kRows);
  for (uint32_t row = 1; row <= kRows; ++row) built.count(row, 100, 0, 8);
  for (uint64_t time_ms = 1; time_ms <= 5; ++time_ms) {
    format::Buffer& buffer = built.add_buffer(BufferState::submitted, time_ms);
    for (uint32_t row = 1; row <= kRows; ++row) {
      MappedBuilder::record(buffer, row, random() % 12, random() % 10, 8);
      format::Record& record = buffer.records[row - 1];
      record.high_epoch = buffer.high_epoch;
      record.at_high = static_cast<int64_t>(record.counts.bytes);
    }
  }
  const std::string expected = compact_bytes(read_bytes(built.bytes()));

  const std::span settled = std::span(built.buffers).first(1 + random() % 4);
  for (format::Buffer& buffer : settled) built.settle(buffer);
  for (size_t steps = random() % 30; steps != 0; --steps) {
    format::Buffer& buffer = settled[random() % settled.size()];
    if (buffer.journal.progress < 2 * kRows) built.apply_next_record(buffer);
  }
  // One thread was killed halfway through a row, and one just before it had settled a buffer.
  if (format::BufferJournal& journal = settled[random() % settled.size()].journal; journal.progress < 2 * kRows) {
    format::Row& row = built.rows[1 + journal.progress++ / 2];
    journal.row = row;
    row.counts.allocations += 1000;
  }
  built.header.journal.books = built.header.books;
  built.header.journal.progress = format::journal_settling(settled.back().id + 1);
  built.header.books.totals[0].allocations += 1000;
  if (random() % 2 == 0) built.buffers[settled.size()].state = BufferState::settled;

  CHECK(compact_bytes(read_bytes(built.bytes())) == expected);
  CHECK(compact_bytes(read_bytes(built.bytes({.counters = 5, .bytes = 24}))) == expected);
}

TEST_CASE("an application that version 3 left at any record is counted exactly once", "[reader]") {
  const uint32_t interrupted = GENERATE(0U, 1U, 2U);
  const bool row_was_changed = GENERATE(false, true);
  MappedBuilder built = with_rows(3);
  built.count(2, 4, 1, 8);
  format::Buffer& buffer = built.add_buffer(BufferState::submitted, 40);
  for (uint32_t row = 1; row <= 3; ++row) MappedBuilder::record(buffer, row, 10, row, 8);
  const std::string expected = compact_bytes(read_bytes(built.bytes()));

  format::Journal& journal = built.header.journal;
  journal.books = built.header.books;
  journal.progress = format::journal_settling(buffer.id) + interrupted + 1;
  journal.rows[(interrupted + 1) % 2] = built.rows[interrupted + 1];
  built.settle(buffer);
  for (uint32_t i = 0; i < interrupted + (row_was_changed ? 1 : 0); ++i) built.apply_next_record(buffer);
  buffer.state = BufferState::submitted;
  buffer.journal = {};
  CHECK(compact_bytes(read_bytes(built.bytes())) == expected);
  CHECK(compact_bytes(read_bytes(built.bytes({.counters = 5, .bytes = 24}))) == expected);
}

TEST_CASE("a merge interrupted at any step is counted exactly once, and what is free is left out", "[reader]") {
  MappedBuilder built = with_rows(3);
  for (uint32_t row = 1; row <= 3; ++row) built.count(row, 10 * row, 10 * row, 8, 100 * row);
  built.add_node(0, built.add_module("/unloaded.so"), 0x10);
  built.header.statistics[format::Statistic::folds] = 1;
  format::Journal& journal = built.header.journal;
  journal.rows[0] = built.rows[1];
  format::add_row(journal.rows[0], built.rows[3], built.header.books);
  journal.progress = format::journal_merge(3, 1);
  if (GENERATE(false, true)) built.rows[3] = format::kFreeRow;
  if (GENERATE(false, true)) built.rows[1].counts.allocations = journal.rows[0].counts.allocations;

  const Profile profile = read_bytes(built.bytes());
  REQUIRE(profile.rows.size() == 2);
  CHECK(profile.rows[0].figures.allocations == 40);
  CHECK(profile.rows[0].figures.total_bytes == 320);
  CHECK(profile.rows[0].figures.live_allocations == 0);
  CHECK(profile.rows[1].figures.allocations == 20);
  CHECK(profile.modules.size() == built.modules.size() - 1);
}

TEST_CASE("what a later release adds is skipped", "[reader]") {
  const Growth growth = GENERATE(Growth{1, 0}, Growth{0, 8}, Growth{9, 40});
  MappedBuilder built = varied_profile();
  built.rows[1].counts.allocator_ns = 7;
  built.buffers[0].records[0].counts.allocator_ns = 9;
  const std::string expected = compact_bytes(read_bytes(built.bytes()));
  CHECK(compact_bytes(read_bytes(built.bytes(growth))) == expected);
}

TEST_CASE("a counter that an earlier release lacks reads as zero", "[reader]") {
  MappedBuilder built = varied_profile();
  const std::string expected = compact_bytes(read_bytes(built.bytes()));
  for (format::Counts* counts : {&built.rows[1].counts, &built.buffers[0].records[0].counts}) {
    auto words = std::bit_cast<std::array<uint64_t, format::kCounters>>(*counts);
    words.back() = 7;
    *counts = std::bit_cast<format::Counts>(words);
  }
  CHECK(compact_bytes(read_bytes(built.bytes())) != expected);
  CHECK(compact_bytes(read_bytes(built.bytes({.counters = -1, .bytes = 8}))) == expected);
}

TEST_CASE("a setting that an earlier release lacks has its default", "[reader]") {
  MappedBuilder built = varied_profile();
  built.header.settings.top = 3;
  built.header.settings.depth = 9;
  std::string file = built.bytes();
  built.header.directory.parts[static_cast<size_t>(format::PartId::settings)].size = offsetof(Settings, depth);
  std::memcpy(file.data(), &built.header, offsetof(format::Header, books));
  const Settings settings = read_bytes(file).processes[0].settings;
  CHECK(settings.top == 3);
  CHECK(settings.depth == Settings{}.depth);
}

TEST_CASE("an impossible directory is refused", "[reader]") {
  const auto check_refused = [](auto spoil) {
    MappedBuilder built = varied_profile();
    std::string file = built.bytes();
    spoil(built.header.directory);
    std::memcpy(file.data(), &built.header, offsetof(format::Header, books));
    CHECK_THROWS_WITH(read_bytes(file), ContainsSubstring("corrupt: its directory"));
  };
  check_refused([](format::Directory& directory) { directory.tables[0].element_size = 0; });
  check_refused([](format::Directory& directory) { directory.tables[0].element_size = uint64_t{1} << 62; });
  check_refused([](format::Directory& directory) { directory.tables[0].first_shift = 64; });
  check_refused([](format::Directory& directory) { directory.counters = 100; });
  check_refused([](format::Directory& directory) { directory.record_size = 0; });
  check_refused(
      [](format::Directory& directory) { directory.parts[static_cast<size_t>(format::PartId::journal)].size = 16; });
  check_refused([](format::Directory& directory) { directory.parts[0].offset = ~0U; });
}

TEST_CASE("a pending clear hides the old figures and buffers", "[reader]") {
  MappedBuilder built = varied_profile();
  built.header.control += format::kControlClearUnit;
  format::Buffer& fresh = built.add_buffer(BufferState::open, 950);
  fresh.generation = 1;
  MappedBuilder::record(fresh, 1, 1, 0, 100);
  const Profile profile = read_bytes(built.bytes());
  CHECK(summarize(profile).figures.total_bytes == 100);
  CHECK(summarize(profile).peak_bytes == 100);
  CHECK(profile.scopes[1].calls == 0);
  CHECK((profile.processes[0].gaps & format::kGapCleared) != 0);
}

TEST_CASE("heapmon's own frames are dropped and marks are kept", "[reader]") {
  MappedBuilder built;
  const uint16_t program = built.add_module("/absent/app");
  const uint16_t own = built.add_module("/absent/libheapmon.so");
  built.modules[own].is_heapmon = 1;
  const uint32_t start = built.add_node(built.add_node(0, format::kTruncatedMark, 0), own, 1);
  built.count(built.add_row(built.add_node(built.add_node(start, program, 0x20), own, 2)), 1, 0, 8);
  const Profile profile = read_bytes(built.bytes());
  CHECK(StackTexts(profile).of_stack(profile.rows[0].node) == "(truncated);?? (app+0x20)");
}

TEST_CASE("a row that was negative at the peak leaves the column adding up", "[reader]") {
  MappedBuilder built = with_rows(3);
  built.count(1, 1, 0, 1000);
  built.count(2, 0, 1, 30);
  built.count(3, 2, 0, 100);
  built.count(3, 0, 2, 100);
  built.count(2, 1, 0, 30);
  const Profile profile = read_bytes(built.bytes());
  CHECK(summarize(profile).peak_bytes == 1170);
  CHECK(profile.rows[0].figures.bytes_at_peak == 1000);
  CHECK(profile.rows[1].figures.bytes_at_peak == 0);
  CHECK(profile.rows[2].figures.bytes_at_peak == 170);
}

TEST_CASE("the stated error covers about 95% of sampled estimates", "[reader]") {
  const uint64_t size = GENERATE(64U, 3000U);
  constexpr uint64_t kMean = 4096;
  constexpr uint32_t kTrials = 2000;
  const uint64_t blocks = 400 * kMean / size;
  const double chance = -std::expm1(-static_cast<double>(size) / kMean);
  std::mt19937_64 random(size);
  std::binomial_distribution<uint64_t> samples(blocks, chance);
  MappedBuilder built = with_rows(kTrials);
  built.header.settings.sample_bytes = kMean;
  for (uint32_t row = 1; row <= kTrials; ++row) {
    built.count(row, std::llround(static_cast<double>(samples(random)) / chance), 0, size);
  }
  const Profile profile = read_bytes(built.bytes());
  const auto covered = std::ranges::count_if(profile.rows, [&](const Row& row) {
    return std::abs(row.figures.total_bytes - static_cast<int64_t>(blocks * size)) <=
           margin_of_error(row.figures.total_variance);
  });
  CHECK(static_cast<double>(covered) / kTrials == Approx(0.95).margin(0.02));
}

TEST_CASE("a profile without its process was cut short", "[reader]") {
  MappedBuilder built = varied_profile();
  built.header.process.ending = format::Ending::running;
  built.header.process.end_ms = 0;
  built.header.process.pid = getpid();  // A process that exists, but does not record into this file.
  const Profile profile = read_bytes(built.bytes());
  CHECK(profile.processes[0].ending == Ending::cut_short);
  CHECK(profile.processes[0].end_ms == 900);
}

TEST_CASE("a bad mapped profile is refused with its cause", "[reader]") {
  MappedBuilder built = varied_profile();
  const auto check_refusal = [&](const std::string& cause) {
    CHECK_THROWS_WITH(read_bytes(built.bytes()), ContainsSubstring("test.heapmon") && ContainsSubstring(cause));
  };
  SECTION("newer") {
    ++built.header.version;
    check_refusal("newer");
  }
  SECTION("a stack that loops") {
    built.nodes[2].parent = 2;
    check_refusal("corrupt: a stack");
  }
  SECTION("a stack deeper than any setting") {
    for (uint32_t node = 0, depth = 0; depth < 2 * kMaxDepth; ++depth) node = built.add_node(node, 1, 1);
    check_refusal("impossibly deep");
  }
  SECTION("a record of no row") {
    built.buffers[0].records[0].row = 1000;
    check_refusal("corrupt");
  }
  SECTION("figures whose sum overflows") {
    for (format::Row& row : built.rows) row.counts.bytes = uint64_t{1} << 61;
    check_refusal("impossible figure");
  }
  SECTION("a table that is a hole") {
    built.nodes.resize(100'000);
    check_refusal("blank");
  }
}

TEST_CASE("a mapped profile cut at any length is refused", "[reader]") {
  const std::string whole = varied_profile().bytes();
  for (size_t length = 1; length < whole.size(); length += 97) {
    REQUIRE_THROWS_WITH(read_bytes(whole.substr(0, length)), ContainsSubstring("truncated"));
  }
}

TEST_CASE("whatever damaged profile the reader accepts can be shown in every way", "[reader]") {
  MappedBuilder built = varied_profile();
  built.buffers.clear();
  const std::string whole = built.bytes();
  std::mt19937 random(1);
  log::set_level(LogLevel::off);
  int accepted = 0;
  int refused = 0;
  for (size_t round = 0; round < 3000; ++round) {
    std::string damaged = whole;
    const size_t at = round % 2 == 0
                          ? random() % offsetof(format::Header, process.program)
                          : MappedBuilder::kHeaderRoom + random() % (whole.size() - MappedBuilder::kHeaderRoom);
    damaged[at] = static_cast<char>(random());
    try {
      Report report = make_report(read_bytes(damaged));
      report.view.by = static_cast<GroupBy>(random() % kGroupNames.size());
      report.view.sort = static_cast<SortKey>(random() % kSortNames.size());
      Output out;
      output_formats()[random() % output_formats().size()].render(report, out);
      ++accepted;
    } catch (const Error&) {
      ++refused;
    }
  }
  log::set_level(LogLevel::info);
  CHECK(accepted > 100);
  CHECK(refused > 100);
}

}  // namespace
}  // namespace heapmon::test
