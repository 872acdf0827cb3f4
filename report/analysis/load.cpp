#include "report/analysis/load.h"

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
  report.sites = find_sites(report.profile, options.skip ? *options.skip : text_in(leader.settings.skip));
  report.keepers = find_keepers(report.profile);
  report.suppressed = judge.used();
  return report;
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

}  // namespace heapmon
