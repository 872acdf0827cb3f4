#include "core/os/clock.h"

#include <algorithm>
#include <array>

#include "core/os/proc_files.h"
#include "core/os/system.h"

namespace heapmon {
namespace {

constexpr std::array<uint64_t, 2> kStoppedWords{};

int (*vdso_clock)(clockid_t, timespec*);
uint64_t reading_cost_ns;

timespec read_clock(clockid_t clock) {
  timespec time{};
  if (vdso_clock == nullptr || vdso_clock(clock, &time) != 0) system_call(SYS_clock_gettime, clock, &time);
  return time;
}

// The page's layout differs between kernels, so the words are found by their value.
const uint64_t* find_coarse_clock(const uint64_t* first, size_t count) {
  for (int attempt = 0; attempt < 3; ++attempt) {
    const timespec time = read_clock(CLOCK_MONOTONIC_COARSE);
    for (const uint64_t* word = first; word < first + count; ++word) {
      const timespec candidate{static_cast<time_t>(load_relaxed(word[0])), static_cast<long>(load_relaxed(word[1]))};
      if (candidate.tv_sec == time.tv_sec && candidate.tv_nsec == time.tv_nsec) return word;
    }
  }
  return kStoppedWords.data();
}

}  // namespace

Ticks Ticks::find() {
  Ticks ticks{};
  ticks.words_ = kStoppedWords.data();
  std::array<char, 1024> room{};
  for_each_mapping(room, [&](const MapsLine& mapping) {
    if (mapping.name != "[vvar]") return true;
    if (is_readable(mapping.start))
      ticks.words_ = find_coarse_clock(reinterpret_cast<const uint64_t*>(mapping.start), 64);
    return false;
  });
  return ticks;
}

Ticks Ticks::checked() const {
  Ticks ticks{};
  ticks.words_ = find_coarse_clock(words_, 1);
  return ticks;
}

bool Ticks::is_running() const { return words_ != kStoppedWords.data(); }

void prepare_clock(void* vdso_clock_gettime) {
  vdso_clock = reinterpret_cast<decltype(vdso_clock)>(vdso_clock_gettime);
  std::array<uint64_t, 9> costs{};
  for (uint64_t& cost : costs) {
    const uint64_t start = precise_ns();
    cost = precise_ns() - start;
  }
  std::sort(costs.begin(), costs.end());
  reading_cost_ns = costs[costs.size() / 2];
}

uint64_t clock_ns(clockid_t clock) {
  const timespec time = read_clock(clock);
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(time.tv_nsec);
}

uint64_t elapsed_ns(uint64_t start_ns) { return std::max(precise_ns() - start_ns, reading_cost_ns) - reading_cost_ns; }

}  // namespace heapmon
