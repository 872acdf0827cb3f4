#include "report/analysis/budgets.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "report/analysis/coverage.h"
#include "report/analysis/diff.h"
#include "report/analysis/grouping.h"
#include "report/support/error.h"

namespace heapmon {
namespace {

constexpr size_t kMostCulprits = 5;
constexpr int64_t kSlightestCulpritDivisor = 100;

// In the order of Measure.
constexpr std::array kMeasureFields{&Figures::bytes_at_peak, &Figures::live_bytes, &Figures::total_bytes,
                                    &Figures::allocations, &Figures::leaked_bytes};

int64_t share_of(const Figures& figures, Measure measure) {
  return figures.*kMeasureFields[static_cast<size_t>(measure)];
}

int64_t value_of(const Summary& summary, Measure measure) {
  return measure == Measure::peak ? summary.peak_bytes : share_of(summary.figures, measure);
}

int64_t saturated(double number) { return number >= 0x1p63 ? INT64_MAX : static_cast<int64_t>(number); }

double variance_of_allocations(const Profile& profile) {
  double variance = 0;
  for (const Row& row : profile.rows) {
    if (row.kind != Kind::heap || row.figures.total_bytes == 0) continue;
    const double per_byte = static_cast<double>(row.figures.allocations) / static_cast<double>(row.figures.total_bytes);
    variance += row.figures.total_variance * per_byte * per_byte;
  }
  return variance;
}

double margin_of(const Report& report, const Summary& summary, Measure measure) {
  // What drew no sample shows in no variance. Three times the mean gap goes unsampled one time in twenty.
  const double unseen_bytes = 3 * static_cast<double>(summary.sample_bytes);
  if (measure == Measure::allocations) {
    constexpr double kSmallBlockBytes = 16;
    const auto variance = static_cast<float>(variance_of_allocations(report.profile));
    return std::max(unseen_bytes / kSmallBlockBytes, static_cast<double>(margin_of_error(variance)));
  }
  const Figures& figures = summary.figures;
  float variance = figures.live_variance;
  if (measure == Measure::peak) variance = figures.peak_variance;
  if (measure == Measure::total) variance = figures.total_variance;
  return std::max(unseen_bytes, static_cast<double>(margin_of_error(variance)));
}

int64_t thread_margin_of(const Summary& summary, Measure measure) {
  return measure == Measure::peak ? summary.peak_error : 0;
}

std::string sentence_about(const Process& process, std::string_view reason) {
  return fmt::format("{} {} ({})", label_of(process), reason, process.path);
}

void require_every_event(const Profile& profile) {
  for (const Process& process : profile.processes) {
    const std::string reason = why_events_are_missing(process);
    if (!reason.empty()) throw Error("cannot check: " + sentence_about(process, reason));
  }
}

std::string_view why_leaks_are_unknown(const Process& process) {
  if (process.settings.sample_bytes != 0) return "was sampled, which misses small leaks; leave HEAPMON_SAMPLE unset";
  if ((process.gaps & format::kGapLeakScanFailed) != 0) return "could not finish its leak scan";
  if (process.leaks_scanned) return {};
  return process.settings.leaks ? "has no leak scan, which runs only when a process exits"
                                : "has no leak scan; record it with HEAPMON_LEAKS=1";
}

// An image that exec replaced, such as a wrapper script's, never exits and so leaks nothing.
void require_leak_scan(const Profile& profile) {
  const bool any_scanned = std::ranges::any_of(profile.processes, &Process::leaks_scanned);
  for (const Process& process : profile.processes) {
    if (any_scanned && process.ending == Ending::replaced_by_exec) continue;
    const std::string_view reason = why_leaks_are_unknown(process);
    if (!reason.empty()) throw Error("cannot check leaks: " + sentence_about(process, reason));
  }
}

// The first process keeps its files however little it allocates, so its next image must be among them.
bool lacks_next_image(const Profile& profile, const Process& process) {
  return process.is_first && process.ending == Ending::replaced_by_exec &&
         std::ranges::none_of(profile.processes, [&](const Process& other) {
           return other.session == process.session && other.pid == process.pid &&
                  other.start_monotonic_ns > process.start_monotonic_ns;
         });
}

// Empty if the profile covers enough to meet a budget.
std::string doubt_about(const Profile& profile, bool allow_partial) {
  for (const Process& process : profile.processes) {
    const std::string reason = lacks_next_image(profile, process)
                                   ? "called exec, and the profile of the program that it became is missing"
                                   : why_run_is_partial(process);
    if (reason.empty()) continue;
    if (summarize(profile).figures.allocations == 0) return sentence_about(process, reason + " and recorded nothing");
    if (!allow_partial) return sentence_about(process, reason) + "; --allow-partial judges what was recorded";
  }
  return {};
}

void decide(Verdict& verdict, std::string doubt) {
  if (verdict.value > verdict.limit) {
    verdict.outcome = Outcome::exceeded;
    return;
  }
  const int64_t room = wrapping_difference(verdict.limit, verdict.value);
  if (doubt.empty() && verdict.sampling_margin > wrapping_difference(room, verdict.thread_margin)) {
    doubt = verdict.sampling_margin > verdict.thread_margin
                ? "the budget is within the sampling error; record with a smaller HEAPMON_SAMPLE, or none"
                : "the budget is within the error of a peak that several threads made; leave that much room";
  }
  if (!doubt.empty()) verdict.outcome = Outcome::undecided;
  verdict.doubt = std::move(doubt);
}

void blame(Verdict& verdict, std::vector<Culprit> sites) {
  std::erase_if(sites, [](const Culprit& culprit) { return culprit.amount <= 0; });
  std::ranges::stable_sort(sites, std::greater{}, &Culprit::amount);
  const auto weighty = static_cast<size_t>(std::ranges::count_if(
      sites, [&](const Culprit& culprit) { return culprit.amount >= sites[0].amount / kSlightestCulpritDivisor; }));
  verdict.more_culprits = sites.size() - std::min(weighty, kMostCulprits);
  sites.resize(sites.size() - verdict.more_culprits);
  verdict.culprits = std::move(sites);
}

void judge_limits(const Report& report, const Budgets& budgets, std::vector<Verdict>& verdicts) {
  const Table table = make_table(report, {});
  for (const auto& [measure, limit] : budgets.limits) {
    if (measure == Measure::leaked) require_leak_scan(report.profile);
    Verdict& verdict = verdicts.emplace_back(Verdict{
        .measure = measure,
        .value = value_of(table.summary, measure),
        .limit = static_cast<int64_t>(std::min<uint64_t>(limit, INT64_MAX)),
        .sampling_margin = saturated(margin_of(report, table.summary, measure)),
        .thread_margin = thread_margin_of(table.summary, measure),
    });
    decide(verdict, doubt_about(report.profile, budgets.allow_partial));
    if (verdict.outcome != Outcome::exceeded) continue;
    std::vector<Culprit> sites;
    sites.reserve(table.rows.size());
    for (const TableRow& row : table.rows) sites.push_back({row.site, share_of(row.figures, measure)});
    blame(verdict, std::move(sites));
  }
}

std::vector<Culprit> growing_sites(const Diff& diff, Measure measure) {
  std::vector<Culprit> sites;
  for (const DiffRow& row : diff.rows) {
    if (row.after == nullptr) continue;
    const int64_t before = row.before == nullptr ? 0 : share_of(row.before->figures, measure);
    const int64_t growth = wrapping_difference(share_of(row.after->figures, measure), before);
    sites.push_back({row.after->site, growth, row.before == nullptr});
  }
  return sites;
}

void judge_growth(const Report& report, const Report& baseline, const Budgets& budgets,
                  std::vector<Verdict>& verdicts) {
  require_every_event(baseline.profile);
  if (const std::string doubt = doubt_about(baseline.profile, budgets.allow_partial); !doubt.empty()) {
    throw Error("cannot use the baseline: " + doubt);
  }
  if (budgets.growth_of.contains(Measure::leaked)) {
    require_leak_scan(baseline.profile);
    require_leak_scan(report.profile);
  }
  const Diff diff = make_diff(baseline, report, {});
  const Summary& before = diff.before.table.summary;
  const Summary& after = diff.after.table.summary;
  for (const Measure measure : budgets.growth_of) {
    const int64_t base = value_of(before, measure);
    // The nudge keeps a growth of exactly 2.3% within a budget of 2.3%, which has no exact binary form.
    const double allowance = static_cast<double>(base) * budgets.growth_percent / 100 * (1 + 1e-15);
    const double base_margin =
        static_cast<double>(thread_margin_of(before, measure)) * (1 + budgets.growth_percent / 100);
    Verdict& verdict = verdicts.emplace_back(Verdict{
        .measure = measure,
        .value = value_of(after, measure),
        .limit = saturated(static_cast<double>(base) + std::floor(allowance)),
        .sampling_margin =
            saturated(std::hypot(margin_of(baseline, before, measure), margin_of(report, after, measure))),
        .thread_margin = saturated(std::ceil(static_cast<double>(thread_margin_of(after, measure)) + base_margin)),
        .is_growth = true,
        .baseline = base,
    });
    decide(verdict, doubt_about(report.profile, budgets.allow_partial));
    if (verdict.outcome == Outcome::exceeded) blame(verdict, growing_sites(diff, measure));
  }
}

}  // namespace

std::vector<Verdict> judge(const Report& report, const Report* baseline, const Budgets& budgets) {
  require_every_event(report.profile);
  std::vector<Verdict> verdicts;
  judge_limits(report, budgets, verdicts);
  if (baseline != nullptr) judge_growth(report, *baseline, budgets, verdicts);
  return verdicts;
}

}  // namespace heapmon
