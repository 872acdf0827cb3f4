#include "report/model/unprofiled.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/format/kept_profiles.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

constexpr size_t kMostUnprofiledKinds = 48;
constexpr size_t kMostUnprofiledNamed = 5;

struct ObstacleText {
  std::string_view name, reason;
};

// In the order of format::Obstacle.
constexpr std::array kObstacleTexts{
    ObstacleText{"other", "for a reason that was not kept"},
    ObstacleText{"static_link", "statically linked"},
    ObstacleText{"word_size", "a 32-bit program"},
    ObstacleText{"processor", "built for another processor"},
    ObstacleText{"other_libc", "not built for glibc"},
    ObstacleText{"set_uid", "set-uid"},
    ObstacleText{"set_gid", "set-gid"},
    ObstacleText{"capabilities", "has file capabilities"},
    ObstacleText{"effective_ids", "its effective user or group is not its real one"},
    ObstacleText{"environment", "started without heapmon in LD_PRELOAD"},
    ObstacleText{"library_out_of_reach", "could not read libheapmon.so"},
    ObstacleText{"output_out_of_reach", "could not write to the output folder"},
    ObstacleText{"seccomp_filter", "under a seccomp filter"},
    ObstacleText{"sanitizer", "built with a sanitizer"},
};
static_assert(kObstacleTexts.size() == static_cast<size_t>(format::Obstacle::sanitizer) + 1);

const ObstacleText& text_for(format::Obstacle obstacle) {
  const auto index = static_cast<size_t>(obstacle);
  return kObstacleTexts[index < kObstacleTexts.size() ? index : 0];
}

std::string with_reason(const UnprofiledChildren& children) {
  std::string text = children.program;
  if (children.count > 1) text += fmt::format(" {} times", human_count(children.count));
  if (children.count == 1 && children.pid != 0) text += fmt::format("[{}]", children.pid);
  return fmt::format("{} ({})", text, text_for(children.obstacle).reason);
}

}  // namespace

void add_unprofiled(std::vector<UnprofiledChildren>& list, const UnprofiledChildren& more) {
  if (more.count <= 0) return;
  const auto find = [&](const UnprofiledChildren& wanted) {
    return std::ranges::find_if(list, [&](const UnprofiledChildren& known) {
      return known.program == wanted.program && known.obstacle == wanted.obstacle;
    });
  };
  const bool has_room = list.size() < kMostUnprofiledKinds || find(more) != list.end();
  const UnprofiledChildren kind = has_room ? more : UnprofiledChildren{.count = more.count};
  if (const auto known = find(kind); known == list.end()) {
    list.push_back(kind);
  } else {
    known->count += std::min(kind.count, INT64_MAX - known->count);
    known->pid = kind.pid;
  }
}

std::string list_unprofiled(std::span<const Process> processes) {
  std::vector<UnprofiledChildren> all;
  for (const Process& process : processes) {
    for (const UnprofiledChildren& children : process.unprofiled) add_unprofiled(all, children);
  }
  std::ranges::stable_sort(all, std::greater{}, &UnprofiledChildren::count);
  std::vector<std::string> named;
  int64_t rest = 0;
  for (const UnprofiledChildren& children : all) {
    if (named.size() < kMostUnprofiledNamed && !children.program.empty()) {
      named.push_back(with_reason(children));
    } else {
      rest += std::min(children.count, INT64_MAX - rest);
    }
  }
  if (rest == 0) return join(named, ", ");
  if (named.empty()) return counted(rest, "process", "processes");
  return fmt::format("{} and {} more", join(named, ", "), human_count(rest));
}

std::string_view key_of(format::Obstacle obstacle) { return text_for(obstacle).name; }

bool is_worth_keeping(const Process& process) {
  const Figures& heap = process.of(MemoryKind::heap).figures;
  return process.is_first || static_cast<uint64_t>(heap.total_bytes) >= process.settings.threshold_bytes ||
         heap.leaked_allocations != 0 || (process.gaps & format::kGapsWorthKeeping) != 0 || has_unprofiled(process) ||
         format::may_hide_a_heap(process.of(MemoryKind::mappings).peak_bytes, process.settings.threshold_bytes);
}

}  // namespace heapmon
