// The functions of heapmon.h that ask for figures.
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>

#include "core/format/group_summary.h"
#include "preload/hooks/api.h"
#include "preload/runtime/ending.h"

using namespace heapmon;

static_assert(sizeof(heapmon_group) == sizeof(format::GroupSummary));
static_assert(HEAPMON_CALLS == format::kCallNames.size());

int heapmon_take_summary(heapmon_summary* out) {
  if (out == nullptr) return -EINVAL;
  return with_figures([out](Tracker& tracker) {
    const format::Totals& heap = tracker.header().books.totals[static_cast<size_t>(format::MemoryKind::heap)];
    // A free that is under way may be in, and the allocation that it raced with not yet.
    *out = {heap.allocations, heap.bytes, heap.allocations - std::min(heap.frees, heap.allocations),
            static_cast<uint64_t>(std::max<int64_t>(heap.live_bytes, 0)), static_cast<uint64_t>(heap.peak_bytes)};
    return 0;
  });
}

int heapmon_has_data() {
  const auto read = [](Tracker& tracker) {
    return std::ranges::any_of(tracker.header().books.totals,
                               [](const format::Totals& it) { return it.allocations != 0; })
               ? 1
               : 0;
  };
  return with_figures(read) == 1 ? 1 : 0;
}

int heapmon_take_scope(const char* name, heapmon_scope_counters* out) {
  if (name == nullptr || out == nullptr) return -EINVAL;
  return with_figures([&](Tracker& tracker) {
    const uint16_t id = tracker.tables.scopes.find(name);
    if (id == 0) return -ENOENT;
    const format::Scope& scope = tracker.tables.profile.at<TableId::scopes>(id);
    out->calls = load_relaxed(scope.calls);
    out->nanoseconds = load_relaxed(scope.nanoseconds);
    std::ranges::transform(scope.by_call, out->by_call, [](const format::CallCounts& it) {
      return heapmon_call_counters{load_relaxed(it.calls), load_relaxed(it.nanoseconds), load_relaxed(it.bytes)};
    });
    return 0;
  });
}

int heapmon_take_groups(heapmon_grouping by, heapmon_group* out, size_t capacity) {
  constexpr std::array kSteps{"groups-by-module", "groups-by-site", "groups-by-thread", "groups-by-scope"};
  if (static_cast<size_t>(by) >= kSteps.size() || (out == nullptr && capacity != 0)) return -EINVAL;
  if (const int error = with_tracker([](Tracker&) { return 0; })) return error;
  const auto answer = static_cast<int>(system_call(SYS_memfd_create, "heapmon-groups", MFD_CLOEXEC));
  if (answer < 0) return answer;
  long result = report_on_request(kSteps[by], answer);
  struct stat status {};
  stat_descriptor(answer, status);
  const size_t count = static_cast<size_t>(status.st_size) / sizeof *out;
  if (result == 0) result = system_call(SYS_pread64, answer, out, std::min(count, capacity) * sizeof *out, 0);
  system_call(SYS_close, answer);
  return static_cast<int>(result < 0 ? result : static_cast<long>(count));
}

int heapmon_report_now() {
  const int error = with_tracker([](Tracker&) { return 0; });
  return error != 0 ? error : report_on_request("now", -1);
}

int heapmon_take_statistics(heapmon_statistic* out, size_t capacity) {
  if (out == nullptr && capacity != 0) return -EINVAL;
  return with_figures([&](Tracker& tracker) {
    measure_own_memory();
    for (size_t i = 0; i < std::min(capacity, format::kStatisticSpecs.size()); ++i) {
      out[i] = {format::kStatisticSpecs[i].name, load_relaxed(tracker.header().statistics.values[i])};
    }
    return static_cast<int>(format::kStatisticSpecs.size());
  });
}

int heapmon_reset_statistics() {
  return with_figures([](Tracker& tracker) {
    format::Statistics& statistics = tracker.header().statistics;
    for (size_t i = 0; i < format::kStatisticSpecs.size(); ++i) {
      if (!format::kStatisticSpecs[i].survives_reset) store_relaxed(statistics.values[i], 0);
    }
    store_relaxed(statistics[Statistic::buffers_in_use_max], load_relaxed(statistics[Statistic::buffers_in_use]));
    return 0;
  });
}
