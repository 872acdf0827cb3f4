#include "report/analysis/leaks.h"

#include <algorithm>
#include <filesystem>
#include <unordered_map>

#include "report/analysis/runtime_blocks.h"
#include "report/analysis/suppressions.h"
#include "report/support/error.h"
#include "report/support/log.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

constexpr size_t kNoPattern = SIZE_MAX;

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
    for (size_t i = 0; i < patterns_.size(); ++i) {
      const auto matches = [&](StringId name) { return matches_suppression(patterns_[i], strings[name]); };
      const auto matches_frame = [&](const Frame& frame) {
        return matches_function(patterns_[i], strings[frame.function]) || matches(frame.file);
      };
      if (matches(module.path) || matches(module.name) ||
          std::ranges::any_of(profile_.frames_of(address), matches_frame))
        return i;
    }
    return kNoPattern;
  }

  const Profile& profile_;
  const std::vector<std::string>& patterns_;
  std::unordered_map<AddressId, size_t> of_address_;
};

Figures leaked_part(const Figures& figures) {
  return {.leaked_allocations = figures.leaked_allocations,
          .leaked_bytes = figures.leaked_bytes,
          .indirectly_leaked_allocations = figures.indirectly_leaked_allocations,
          .indirectly_leaked_bytes = figures.indirectly_leaked_bytes};
}

}  // namespace

LeakJudge::LeakJudge(const std::optional<std::string>& suppressions) : is_file_given_(suppressions.has_value()) {
  if (suppressions && !suppressions->empty()) patterns_ = read_suppressions(*suppressions);
}

// That file may be gone by now, which must not cost the report.
void LeakJudge::use_recorded_file(const Process& process) {
  const std::string_view name = text_in(process.settings.suppressions);
  const std::string path = name.empty() ? "" : (std::filesystem::path(process.start_folder) / name).string();
  if (path == recorded_file_) return;
  recorded_file_ = path;
  patterns_.clear();
  try {
    if (!path.empty()) patterns_ = read_suppressions(path);
  } catch (const Error& error) {
    log::warn(std::string(error.what()) + "; no leak is suppressed");
  }
}

void LeakJudge::count(const std::string& pattern, const Figures& leak) {
  auto used = std::ranges::find(used_, pattern, &UsedSuppression::pattern);
  if (used == used_.end()) used = used_.insert(used, {pattern});
  used->allocations = wrapping_sum(used->allocations, leak.leaked_allocations);
  used->bytes = wrapping_sum(used->bytes, leak.leaked_bytes);
}

void LeakJudge::excuse(Profile& profile) {
  Process& process = profile.processes.front();
  if (!process.leaks_scanned) return;
  if (!is_file_given_) use_recorded_file(process);
  Matcher matcher(profile, patterns_);
  // Forgives `leak`, a part of `row`, if the stack of `judged` gives a reason to.
  const auto excuse_part = [&](RowId row, RowId judged, const Figures& leak) {
    if (leak.leaked_allocations <= 0) return;
    if (keeper_of(profile, profile.rows[judged].node) == Keeper::program) {
      const size_t pattern = matcher.pattern_of_row(judged);
      if (pattern == kNoPattern) return;
      count(patterns_[pattern], leak);
    }
    profile.rows[row].figures -= leak;
    process.totals[static_cast<size_t>(MemoryKind::heap)].figures -= leak;
  };
  for (RowId row = 0; row < profile.rows.size(); ++row) excuse_part(row, row, leaked_part(profile.rows[row].figures));
  for (const HeldLeak& held : profile.held_leaks) {
    const Figures& left = profile.rows[held.row].figures;
    const int64_t blocks = std::min(held.blocks, left.indirectly_leaked_allocations);
    const int64_t bytes = std::min(held.bytes, left.indirectly_leaked_bytes);
    excuse_part(held.row, held.holder,
                {.leaked_allocations = blocks,
                 .leaked_bytes = bytes,
                 .indirectly_leaked_allocations = blocks,
                 .indirectly_leaked_bytes = bytes});
  }
}

}  // namespace heapmon
