#include "report/watch/schedule.h"

#include <unistd.h>

#include <algorithm>

#include "core/format/layout.h"
#include "report/store/locks.h"

namespace heapmon {
namespace {

using namespace std::chrono_literals;

constexpr Instant::duration kShortestRest = 500ms, kLongestRest = 10s;
constexpr auto kRestWithoutPidfd = 200ms;
// Reading names takes at most this part of a processor, unless the heap is growing fast.
constexpr int kRestForEachCost = 100;
constexpr Instant::duration kLongestRestFromNames = 5min;

}  // namespace

Schedule::Schedule(const Member& member, Instant now)
    : joined_(now), next_look_(now + kRestWithoutPidfd), next_names_(now) {
  has_left_profile(member);
}

Schedule::Findings Schedule::look(const Member& member, Instant now) {
  Findings findings;
  if (now >= next_interval_) {
    start_intervals(member, now);
    findings.needs_interval = member.profile && !std::exchange(is_in_interval_, true);
  }
  if (now < next_look_) return findings;
  findings.has_left_profile = has_left_profile(member);
  findings.needs_names = looks_without_lock_ == 0 && now >= joined_ + kShortestRest && needs_names(member, now);
  const bool is_in_doubt = !member.process || looks_without_lock_ == 1 || now < joined_ + kShortestRest;
  next_look_ = now + (is_in_doubt ? kRestWithoutPidfd : std::clamp((now - joined_) / 20, kShortestRest, kLongestRest));
  return findings;
}

// A process that is dying loses its lock a moment before it has ended, so one look is not enough.
bool Schedule::has_left_profile(const Member& member) {
  if (!member.profile) return false;
  const bool is_locked = is_byte_locked(member.profile.get(), LockedByte::recording);
  was_locked_ |= is_locked;
  looks_without_lock_ = was_locked_ && !is_locked ? looks_without_lock_ + 1 : 0;
  return looks_without_lock_ == 2;
}

bool Schedule::needs_names(const Member& member, Instant now) {
  format::Header header;
  if (is_naming_ || pread(member.profile.get(), &header, sizeof header, 0) != sizeof header) return false;
  const format::Totals& heap = header.books.totals[static_cast<size_t>(MemoryKind::heap)];
  const auto count_of = [&](format::TableId table) { return header.tables[static_cast<size_t>(table)].count; };
  const std::array counts{count_of(format::TableId::nodes), count_of(format::TableId::rows), heap.bytes};
  const bool has_grown = heap.peak_bytes / 3 * 2 > named_peak_;
  if (counts == named_counts_ || (now < next_names_ && !has_grown)) return false;
  named_counts_ = counts;
  named_peak_ = heap.peak_bytes;
  return is_naming_ = true;
}

Instant Schedule::start_intervals(const Member& member, Instant now) {
  const std::chrono::milliseconds interval(std::clamp<uint64_t>(member.settings.interval_ms, 1, UINT32_MAX));
  next_interval_ = joined_ + ((now - joined_) / interval + 1) * interval;
  return next_interval_;
}

void Schedule::note_interval(bool has_succeeded) {
  is_in_interval_ = false;
  has_failed_interval_ = !has_succeeded;
}

void Schedule::note_names(Instant now, bool has_succeeded, std::chrono::microseconds cost) {
  is_naming_ = false;
  // It may have run out of memory, and would again.
  if (!has_succeeded) named_peak_ = INT64_MAX;
  next_names_ = now + (has_succeeded ? std::min<Instant::duration>(cost * kRestForEachCost, kLongestRestFromNames)
                                     : kLongestRestFromNames);
}

}  // namespace heapmon
