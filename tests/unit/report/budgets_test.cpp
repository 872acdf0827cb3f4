#include "report/analysis/budgets.h"

#include "report/analysis/load.h"
#include "report/support/error.h"
#include "tests/unit/catch.h"

namespace heapmon {
namespace {

// One process that exited with one live block.
Report report_of(int64_t bytes) {
  Profile profile;
  Row& row = profile.rows.emplace_back();
  row.figures.allocations = row.figures.live_allocations = 1;
  row.figures.total_bytes = row.figures.live_bytes = row.figures.bytes_at_peak = bytes;
  Process& process = profile.processes.emplace_back();
  process.ending = Ending::exited;
  process.totals[0] = {row.figures, bytes, 0};
  return make_report(std::move(profile));
}

Budgets peak_budget(uint64_t bytes) {
  Budgets budgets;
  budgets.limits[Measure::peak] = bytes;
  return budgets;
}

TEST_CASE("lost events are an error on either side, even if part of a run is allowed", "[budgets]") {
  const Report whole = report_of(100);
  Report lossy = report_of(100);
  lossy.profile.processes[0].statistics[format::Statistic::lost_events] = 3;
  Budgets budgets = peak_budget(1000);
  budgets.allow_partial = true;
  CHECK(judge(whole, nullptr, budgets).at(0).outcome == Outcome::met);
  CHECK_THROWS_WITH(judge(lossy, nullptr, budgets), ContainsSubstring("lost 3 events"));
  CHECK_THROWS_WITH(judge(whole, &lossy, budgets), ContainsSubstring("lost 3 events"));
}

TEST_CASE("each gap in a profile has its consequence", "[budgets]") {
  Report report = report_of(100);
  uint32_t& gaps = report.profile.processes[0].gaps;
  for (const uint32_t gap :
       {format::kGapAllocatorInProgram, format::kGapSanitizer, format::kGapAllocatorFirst, format::kGapOutOfMemory}) {
    gaps = gap;
    CHECK_THROWS_AS(judge(report, nullptr, peak_budget(1000)), Error);
  }
  for (const uint32_t gap : {format::kGapPaused, format::kGapCleared, format::kGapAttached}) {
    gaps = gap;
    CHECK(judge(report, nullptr, peak_budget(1000)).at(0).outcome == Outcome::undecided);
  }
  gaps = format::kGapStackLimit | format::kGapThreadLimit | format::kGapScopeLimit;
  CHECK(judge(report, nullptr, peak_budget(1000)).at(0).outcome == Outcome::met);
}

TEST_CASE("a growth of exactly the budget meets it, and one byte more does not", "[budgets]") {
  const int tenths = GENERATE(range(0, 300));
  const Report baseline = report_of(1'000'000);
  Budgets budgets;
  budgets.growth_percent = tenths / 10.0;
  CHECK(judge(report_of(1'000'000 + tenths * 1000), &baseline, budgets).at(0).outcome == Outcome::met);
  CHECK(judge(report_of(1'000'001 + tenths * 1000), &baseline, budgets).at(0).outcome == Outcome::exceeded);
}

TEST_CASE("a peak meets a budget only with the error that threads gave it", "[budgets]") {
  Report report = report_of(1000);
  report.profile.processes[0].totals[0].peak_error = 100;
  CHECK(judge(report, nullptr, peak_budget(999)).at(0).outcome == Outcome::exceeded);
  CHECK(judge(report, nullptr, peak_budget(1099)).at(0).outcome == Outcome::undecided);
  CHECK(judge(report, nullptr, peak_budget(1100)).at(0).outcome == Outcome::met);

  // The baseline may truly be 900, which allows 1350.
  Budgets growth;
  growth.growth_percent = 50;
  CHECK(judge(report_of(1350), &report, growth).at(0).outcome == Outcome::met);
  CHECK(judge(report_of(1351), &report, growth).at(0).outcome == Outcome::undecided);

  Process& smaller = report.profile.processes.emplace_back(report.profile.processes[0]);
  smaller.totals[0] = {{}, 900, 0, 500};
  CHECK(summarize(report.profile).peak_error == 400);
}

TEST_CASE("budgets past the range of a figure are met", "[budgets]") {
  const Report baseline = report_of(1);
  Budgets budgets = peak_budget(UINT64_MAX);
  budgets.growth_percent = 1e300;
  for (const Verdict& verdict : judge(report_of(100), &baseline, budgets)) CHECK(verdict.outcome == Outcome::met);
}

}  // namespace
}  // namespace heapmon
