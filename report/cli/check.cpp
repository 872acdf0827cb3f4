#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <memory>
#include <optional>

#include "report/analysis/budgets.h"
#include "report/analysis/diff.h"
#include "report/cli/profile_arguments.h"
#include "report/render/verdicts.h"
#include "report/support/error.h"
#include "report/support/log.h"
#include "report/support/text.h"

namespace heapmon::cli {
namespace {

struct CheckOptions {
  std::vector<std::string> profiles;
  std::vector<std::string> baseline;
  std::optional<double> growth_percent;
  bool has_growth_of = false;
  Budgets budgets;
  LoadOptions load;
};

// A bare number could be a percentage, a ratio or bytes, so only 0 may go without its sign.
double parse_percent(const std::string& value) {
  const std::string_view text = trimmed(value);
  double percent = -1;
  const char* end = std::from_chars(text.begin() + (text.starts_with('+') ? 1 : 0), text.end(), percent).ptr;
  const std::string_view unit = trimmed({end, text.end()});
  if (!std::isfinite(percent) || percent < 0 || !(unit == "%" || (unit.empty() && percent == 0))) {
    throw Error(fmt::format("--max-growth cannot be '{}': it takes a percentage such as 5% or 0.5%", value));
  }
  return percent;
}

std::set<Measure> parse_measures(const std::string& value) {
  std::set<Measure> measures;
  for (size_t start = 0; start <= value.size();) {
    const size_t end = std::min(value.find(',', start), value.size());
    const auto* name = std::ranges::find(kMeasureNames, lower_case(trimmed(value.substr(start, end - start))));
    if (name == kMeasureNames.end()) {
      throw Error(fmt::format("--growth-of cannot be '{}': it takes some of {}, separated by commas", value,
                              join(kMeasureNames, ", ")));
    }
    measures.insert(static_cast<Measure>(name - kMeasureNames.begin()));
    start = end + 1;
  }
  return measures;
}

void require_a_budget(const CheckOptions& options) {
  if (options.baseline.empty() && (options.growth_percent || options.has_growth_of)) {
    throw Error("--max-growth and --growth-of need --baseline PROFILE");
  }
  if (!options.baseline.empty() && !options.growth_percent) throw Error("--baseline needs --max-growth, such as 5%");
  if (options.baseline.empty() && options.budgets.limits.empty()) {
    throw Error("no budget to check: give --max-peak, --max-live, --max-leaked, --max-allocations or --max-growth");
  }
}

void warn_of_running_processes(const Profile& profile) {
  const auto running = std::ranges::count(profile.processes, Ending::running, &Process::ending);
  if (running != 0) {
    log::warn(fmt::format("{} had not ended: these are the figures so far", counted(running, "process", "processes")));
  }
}

int run_check(CheckOptions& options) {
  require_a_budget(options);
  options.budgets.growth_percent = options.growth_percent.value_or(0);
  Report report = load_report(profile_paths(options.profiles), options.load);
  std::optional<Report> baseline;
  if (!options.baseline.empty()) {
    baseline = load_report(profile_paths(options.baseline), options_to_compare_with(report, options.load));
    agree_on_wrappers(*baseline, report);
  }
  std::ranges::for_each(unmatched_options(options.load, report, baseline ? &*baseline : nullptr), log::warn);

  const std::vector<Verdict> verdicts = judge(report, baseline ? &*baseline : nullptr, options.budgets);
  write_result("", [&](Output& out) { render_verdicts(report, options.budgets, verdicts, out); });
  warn_of_running_processes(report.profile);
  const auto undecided = std::ranges::find(verdicts, Outcome::undecided, &Verdict::outcome);
  if (undecided != verdicts.end()) log::error("cannot tell: " + undecided->doubt);
  if (std::ranges::count(verdicts, Outcome::exceeded, &Verdict::outcome) != 0) return 1;
  return undecided == verdicts.end() ? 0 : 2;
}

}  // namespace

Verb check_verb() {
  const auto options = std::make_shared<CheckOptions>();
  const auto limit = [options](Measure measure) -> NumberSetter {
    return [options, measure](uint64_t value) { options->budgets.limits[measure] = value; };
  };
  Verb verb{
      .name = "check",
      .summary = "Fail if a profile exceeds a budget: a gate for CI",
      .description =
          "Exits 0 if every budget is met, 1 if one is exceeded, and 2 if the profile cannot tell. Of several "
          "processes, the peak is that of the largest, and the other figures are sums.",
      .options =
          {
              profiles_argument(options->profiles),
              bytes_option("--max-peak", "The most bytes live at once", limit(Measure::peak)),
              bytes_option("--max-live", "The most bytes live at the end", limit(Measure::live)),
              bytes_option("--max-leaked", "The most bytes leaked; needs a profile recorded with --leaks",
                           limit(Measure::leaked)),
              bytes_option("--max-total", "The most bytes allocated in all", limit(Measure::total)),
              count_option("--max-allocations", "The most allocations in all", limit(Measure::allocations)),
              {"--baseline", "PROFILE", "An earlier profile, or a folder of them, to compare with",
               [options](const std::string& value) { options->baseline = {value}; }},
              {"--max-growth", "PERCENT", "The most that a figure may grow over the baseline's",
               [options](const std::string& value) { options->growth_percent = parse_percent(value); }},
              {"--growth-of", "FIGURES", "Which figures: some of peak,live,total,allocations (the default) and leaked",
               [options](const std::string& value) {
                 options->budgets.growth_of = parse_measures(value);
                 options->has_growth_of = true;
               }},
              flag_option("--allow-partial", "Judge a run that was killed, paused, cleared or attached to as it is",
                          options->budgets.allow_partial),
          },
      .examples =
          {
              {"heapmon check profiles/ --max-peak 200MiB --max-leaked 0",
               "Hold every process of a test run to budgets"},
              {"heapmon check new.heapmon --baseline old.heapmon --max-growth 5%", "Fail if the heap grew by over 5%"},
          },
      .run = [options] { return run_check(*options); },
  };
  add_load_options(verb, options->load);
  return verb;
}

}  // namespace heapmon::cli
