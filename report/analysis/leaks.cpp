// Takes the runtimes' own blocks and the suppressed ones out of the leaked figures.
#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <unordered_map>

#include "report/analysis/answers.h"
#include "report/analysis/runtime_blocks.h"
#include "report/analysis/suppressions.h"
#include "report/model/error.h"
#include "report/model/log.h"

namespace heapmon {
namespace {

constexpr size_t kNoPattern = SIZE_MAX;

// LeakSanitizer shows a C++ function with its parameters, and people copy it from there.
std::string with_parameters(std::string_view linkage_name) {
  if (!linkage_name.starts_with("_Z")) return {};
  const std::unique_ptr<char, decltype(&std::free)> name(
      abi::__cxa_demangle(std::string(linkage_name).c_str(), nullptr, nullptr, nullptr), &std::free);
  return name ? name.get() : "";
}

class Matcher {
 public:
  Matcher(const Profile& profile, const std::vector<std::string>& patterns) : profile_(profile), patterns_(patterns) {}

  size_t pattern_of_row(RowId row) {
    if (patterns_.empty()) return kNoPattern;
    for (NodeId node = profile_.rows[row].node; node != 0; node = profile_.nodes[node].parent) {
      const AddressId address = profile_.nodes[node].address;
      const auto [known, is_new] = of_address_.try_emplace(address);
      if (is_new) known->second = pattern_of_address(profile_.addresses[address]);
      if (known->second != kNoPattern) return known->second;
    }
    return kNoPattern;
  }

 private:
  [[nodiscard]] size_t pattern_of_address(const Address& address) const {
    const StringPool& strings = profile_.strings;
    const Module& module = profile_.modules[address.module];
    std::vector<std::string> names{std::string(strings[module.path]), std::string(strings[module.name])};
    for (const Frame& frame : profile_.frames_of(address)) {
      names.emplace_back(strings[frame.function]);
      names.emplace_back(strings[frame.file]);
      names.push_back(with_parameters(strings[frame.linkage_name]));
    }
    for (size_t i = 0; i < patterns_.size(); ++i) {
      const auto matches = [&](const std::string& name) { return matches_suppression(patterns_[i], name); };
      if (std::ranges::any_of(names, matches)) return i;
    }
    return kNoPattern;
  }

  const Profile& profile_;
  const std::vector<std::string>& patterns_;
  std::unordered_map<AddressId, size_t> of_address_;
};

// The file that a run was recorded with may be gone by now, and that must not cost its report.
std::vector<std::string> patterns_in(const std::string& path, const Profile& profile) {
  if (path.empty()) return {};
  try {
    return read_suppressions(path);
  } catch (const Error& error) {
    const auto recorded_it = [&](const Process& process) {
      return std::filesystem::path(process.start_folder) / process.settings.suppressions.data() == path;
    };
    if (std::ranges::none_of(profile.processes, recorded_it)) throw;
    log::warn(std::string(error.what()) + "; no leak is suppressed");
    return {};
  }
}

Figures leaked_part(const Figures& figures) {
  return {.leaked_allocations = figures.leaked_allocations,
          .leaked_bytes = figures.leaked_bytes,
          .indirectly_leaked_allocations = figures.indirectly_leaked_allocations,
          .indirectly_leaked_bytes = figures.indirectly_leaked_bytes};
}

}  // namespace

void classify_leaks(Report& report, const std::string& suppressions) {
  Profile& profile = report.profile;
  const std::vector<std::string> patterns = patterns_in(suppressions, profile);
  Matcher matcher(profile, patterns);
  std::vector<Figures> by_pattern(patterns.size());
  Figures excused;
  // Forgives `leak`, a part of `row`, if the stack of `judged` gives a reason to.
  const auto excuse = [&](RowId row, RowId judged, const Figures& leak) {
    if (report.keepers[judged] == Keeper::program) {
      const size_t pattern = matcher.pattern_of_row(judged);
      if (pattern == kNoPattern) return;
      by_pattern[pattern] += leak;
    }
    profile.rows[row].figures -= leak;
    excused += leak;
  };

  report.keepers.assign(profile.rows.size(), Keeper::program);
  for (RowId id = 0; id < profile.rows.size(); ++id) {
    const Row& row = profile.rows[id];
    if (row.kind != Kind::heap || row.figures.live_allocations == 0) continue;
    report.keepers[id] = keeper_of(profile, row.node);
    if (row.figures.leaked_allocations > 0) excuse(id, id, leaked_part(row.figures));
  }
  report.suppressed.clear();
  for (size_t i = 0; i < patterns.size(); ++i) {
    const Figures& sum = by_pattern[i];
    if (sum.leaked_allocations > 0)
      report.suppressed.push_back({patterns[i], sum.leaked_allocations, sum.leaked_bytes});
  }
  profile.processes.front().totals[0].figures -= excused;
}

}  // namespace heapmon
