#include "report/analysis/load.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "report/analysis/leaks.h"
#include "report/analysis/resident.h"
#include "report/analysis/runtime_blocks.h"
#include "report/model/merge.h"
#include "report/store/read.h"
#include "report/support/error.h"
#include "report/support/progress.h"
#include "report/support/text.h"
#include "report/symbols/find_sites.h"
#include "report/symbols/globs.h"
#include "report/symbols/symbolize.h"

namespace heapmon {
namespace {

Profile read_with_symbols(const std::string& path, const LoadOptions& options) {
  Profile profile = read_profile(path);
  measure_running_process(profile);
  const SymbolOptions symbols{.debuginfod = options.debuginfod, .folders = options.symbol_folders};
  profile.is_compact ? add_missing_symbols(profile, symbols) : symbolize(profile, symbols);
  return profile;
}

// Whose settings apply: those of the process that the user started, if it is there.
const Process& leading_process(const Profile& profile) {
  const auto first = std::ranges::find_if(profile.processes, &Process::is_first);
  return first != profile.processes.end() ? *first : profile.processes.front();
}

Report report_of(Profile profile, const LeakJudge& judge, const LoadOptions& options) {
  Report report;
  report.profile = std::move(profile);
  const Process& leader = leading_process(report.profile);
  report.view.sort = leader.settings.sort;
  const SiteRules recorded = site_rules_of(leader.settings);
  report.site_rules = {.skip = options.skip.value_or(recorded.skip), .own = options.own.value_or(recorded.own)};
  report.sites = find_sites(report.profile, report.site_rules);
  report.keepers = find_keepers(report.profile);
  report.suppressed = judge.used();
  return report;
}

void add_unmatched(std::string_view setting, std::string_view globs, const Report& report, const Report* other,
                   std::vector<std::string>& messages) {
  for (const std::string& glob : symbols::GlobList(globs).unmatched_in(report.profile)) {
    if (other != nullptr && symbols::GlobList(glob).unmatched_in(other->profile).empty()) continue;
    const bool is_word = glob.find_first_of("/.*:<(") == std::string::npos;
    messages.push_back(fmt::format("{} '{}' matches no function, file or module on any stack{}", setting, glob,
                                   is_word ? fmt::format("; for a folder, write '{}/'", glob) : ""));
  }
}

}  // namespace

Report load_report(std::span<const std::string> paths, const LoadOptions& options) {
  if (paths.empty()) throw Error("there is no profile to read");
  Progress progress("reading profiles", paths.size());
  if (paths.size() == 1) return make_report(read_with_symbols(paths[0], options), options);
  LeakJudge judge(options.suppressions);
  Merger merger;
  for (const std::string& path : paths) {
    Profile profile = read_with_symbols(path, options);
    judge.excuse(profile);
    merger.add(profile);
    progress.advance();
  }
  return report_of(merger.take(), judge, options);
}

Report make_report(Profile profile, const LoadOptions& options) {
  LeakJudge judge(options.suppressions);
  judge.excuse(profile);
  return report_of(std::move(profile), judge, options);
}

void agree_on_wrappers(Report& one, Report& other) {
  std::set<std::string> all = one.sites.wrappers;
  all.insert(other.sites.wrappers.begin(), other.sites.wrappers.end());
  for (Report* report : {&one, &other}) {
    if (report->sites.wrappers == all) continue;
    report->site_rules.wrappers = all;
    report->sites = find_sites(report->profile, report->site_rules);
  }
}

std::vector<std::string> unmatched_options(const LoadOptions& options, const Report& report, const Report* other) {
  std::vector<std::string> messages;
  add_unmatched("--skip", options.skip.value_or(""), report, other, messages);
  add_unmatched("--own", options.own.value_or(""), report, other, messages);
  return messages;
}

std::vector<std::string> unmatched_settings(const Report& report) {
  const SiteRules recorded = site_rules_of(leading_process(report.profile).settings);
  std::vector<std::string> messages;
  if (recorded.skip == report.site_rules.skip) add_unmatched("HEAPMON_SKIP", recorded.skip, report, nullptr, messages);
  if (recorded.own == report.site_rules.own) add_unmatched("HEAPMON_OWN", recorded.own, report, nullptr, messages);
  return messages;
}

}  // namespace heapmon
