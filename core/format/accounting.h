// How a trace buffer changes the rows and totals. The process and the readers of its profile share this code.
//
// A buffer is applied in two steps. It is first *settled*, which changes the books and must be done in order. Its
// records are then added to their rows, which gives the same result in any order, and so may be done by many threads.
//
// To complete a copy of a mapped profile, a reader copies the header, then the buffers, then the rows, and:
//  1. undoes what the journals show to be in doubt, and applies the rest of each settled buffer;
//  2. applies the submitted buffers by `sequence`, then the open ones by `time_ms`;
// skipping buffers of another generation. If the journal shows a merge instead, it calls finish_merge(). A copy of a
// live process is exact if neither `Journal::applications` nor a journal's progress moved meanwhile; otherwise it may
// lack what was applied during the copy.
//
// The peak is exact for one thread because a buffer knows its own high point, and each record its value there.
// With several threads, a buffer also knows how much the others may have hidden, which bounds the peak's error.
// Rows learn of a new peak lazily: one that has not changed since then still holds its bytes at the peak.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/format/layout.h"

namespace heapmon::format {

// History point i holds a row's live bytes at time (i + 1) * history_step_ms(). When the run outgrows the points
// the step doubles, so at least half of them are always in the past.
inline constexpr uint64_t kFirstHistoryStepMs = 32;

constexpr unsigned history_level(uint64_t time_ms) {
  const uint64_t spans = time_ms / (kFirstHistoryStepMs * kHistoryPoints);
  return spans == 0 ? 0 : 64 - static_cast<unsigned>(__builtin_clzll(spans));
}
constexpr uint64_t history_step_ms(uint64_t time_ms) { return kFirstHistoryStepMs << history_level(time_ms); }

// The level and the number of points that have passed; it grows with time.
constexpr uint32_t history_mark(uint64_t time_ms) {
  return static_cast<uint32_t>(history_level(time_ms) * kHistoryPoints + time_ms / history_step_ms(time_ms));
}

// Fills in the points that passed while the row did not change.
inline void advance_history(Row& row, uint32_t mark) {
  const PackedBytes live(row.counts.live_bytes());
  size_t filled = row.history_mark % kHistoryPoints;
  for (size_t level = row.history_mark / kHistoryPoints; level < mark / kHistoryPoints && filled > 0; ++level) {
    filled /= 2;
    for (size_t i = 0; i < filled; ++i) row.history[i] = row.history[2 * i + 1];
  }
  for (size_t i = filled; i < mark % kHistoryPoints; ++i) row.history[i] = live;
  row.history_mark = static_cast<uint8_t>(mark);
}

// The first `now_ms / history_step_ms(now_ms)` points are valid. `now_ms` is at least Books::latest_ms.
inline std::array<PackedBytes, kHistoryPoints> history_of(Row row, uint64_t now_ms) {
  advance_history(row, history_mark(now_ms));
  return row.history;
}

inline int64_t bytes_at_peak(const Row& row, const Books& books) {
  const Totals& totals = books.totals[static_cast<size_t>(memory_kind_of(static_cast<Kind>(row.kind)))];
  return row.peak_epoch == totals.peak_epoch ? row.at_peak : row.counts.live_bytes();
}

inline int64_t net_at_high(const Record& record, const Buffer& buffer) {
  return record.high_epoch == buffer.high_epoch ? record.at_high : record.counts.live_bytes();
}

// For a fold. The row that was added is left as it was.
inline void add_row(Row& sum, Row more, const Books& books) {
  const Totals& totals = books.totals[static_cast<size_t>(memory_kind_of(static_cast<Kind>(sum.kind)))];
  sum.at_peak = bytes_at_peak(sum, books) + bytes_at_peak(more, books);
  sum.peak_epoch = totals.peak_epoch;
  const uint32_t mark = history_mark(books.latest_ms);
  advance_history(sum, mark);
  advance_history(more, mark);
  for (size_t i = 0; i < mark % kHistoryPoints; ++i) {
    sum.history[i] = PackedBytes(sum.history[i].bytes() + more.history[i].bytes());
  }
  add_counts(sum.counts, more.counts);
  sum.births_ms += more.births_ms;
  sum.deaths_ms += more.deaths_ms;
}

// From the records, not from the buffer's own figures, which a killed call may not have reached. `used` must be in
// range.
inline BufferSums sums_of(const Buffer& buffer) {
  BufferSums sums{};
  for (uint32_t i = 0; i < buffer.used; ++i) {
    const Record& record = buffer.records[i];
    sums.allocations += record.counts.allocations;
    sums.bytes += record.counts.bytes;
    sums.frees += record.counts.frees;
    sums.net += static_cast<uint64_t>(record.counts.live_bytes());
    sums.high += static_cast<uint64_t>(net_at_high(record, buffer));
  }
  return sums;
}

// The live bytes at the high point of a buffer that is about to be settled.
inline int64_t height_of(const BufferSums& sums, const Totals& totals) {
  return static_cast<int64_t>(static_cast<uint64_t>(totals.live_bytes) + sums.high);
}

// The lower of the old peak and this buffer's high point matters only if its uncertainty reaches past the higher.
inline uint32_t peak_error_after(const Buffer& buffer, int64_t height, const Totals& totals) {
  const auto beyond = [](uint64_t error, int64_t lower, int64_t higher) {
    return error - std::min(error, static_cast<uint64_t>(higher) - static_cast<uint64_t>(lower));
  };
  const uint64_t error = height > totals.peak_bytes ? std::max(uint64_t{buffer.hidden_bytes} + buffer.stale_bytes,
                                                               beyond(totals.peak_error, totals.peak_bytes, height))
                                                    : std::max(uint64_t{totals.peak_error},
                                                               beyond(buffer.hidden_bytes, height, totals.peak_bytes));
  return static_cast<uint32_t>(std::min<uint64_t>(error, UINT32_MAX));
}

// The buffer's `memory_kind` must be in range.
inline Settlement settle(const Buffer& buffer, const BufferSums& sums, Books& books) {
  Totals& totals = books.totals[static_cast<size_t>(buffer.memory_kind)];
  const int64_t height = height_of(sums, totals);
  const bool is_new_peak = height > totals.peak_bytes;
  totals.allocations += sums.allocations;
  totals.bytes += sums.bytes;
  totals.frees += sums.frees;
  totals.live_bytes = static_cast<int64_t>(static_cast<uint64_t>(totals.live_bytes) + sums.net);
  totals.peak_error = peak_error_after(buffer, height, totals);
  books.latest_ms = std::max(books.latest_ms, buffer.time_ms);
  if (is_new_peak) {
    totals.peak_bytes = height;
    // An idle thread's buffer comes late, and its bytes count on top of all that has happened since.
    totals.peak_ms = books.latest_ms;
    ++totals.peak_epoch;
  }
  return {totals.peak_epoch, static_cast<uint8_t>(history_mark(books.latest_ms)), static_cast<uint8_t>(is_new_peak), 0};
}

inline void apply_record(const Record& record, const Buffer& buffer, Settlement settlement, Row& row) {
  if (row.history_mark < settlement.history_mark) advance_history(row, settlement.history_mark);
  const auto lead = static_cast<int32_t>(row.peak_epoch - settlement.peak_epoch);
  auto at_peak = static_cast<uint64_t>(lead >= 0 ? row.at_peak : row.counts.live_bytes());
  if (lead > 0) {  // The row has learned of a peak that came after all of this record.
    at_peak += static_cast<uint64_t>(record.counts.live_bytes());
  } else {
    if (settlement.is_new_peak != 0) at_peak += static_cast<uint64_t>(net_at_high(record, buffer));
    row.peak_epoch = settlement.peak_epoch;
  }
  row.at_peak = static_cast<int64_t>(at_peak);
  add_counts(row.counts, record.counts);
  row.births_ms += record.counts.allocations * buffer.time_ms;
  row.deaths_ms += record.counts.frees * buffer.time_ms;
}

constexpr uint64_t journal_settling(uint32_t buffer_id) { return uint64_t{buffer_id + 1} << 32; }
constexpr uint32_t journal_buffer(uint64_t progress) { return static_cast<uint32_t>(progress >> 32) - 1; }

// `from` is 0 if the row `into` only changes its stack.
inline constexpr uint64_t kJournalMerge = uint64_t{1} << 63;
constexpr uint64_t journal_merge(uint32_t from, uint32_t into) { return kJournalMerge | uint64_t{from} << 32 | into; }
constexpr bool is_merge(uint64_t progress) { return (progress & kJournalMerge) != 0; }
constexpr uint32_t merged_from(uint64_t progress) { return static_cast<uint32_t>((progress ^ kJournalMerge) >> 32); }
constexpr uint32_t merged_into(uint64_t progress) { return static_cast<uint32_t>(progress); }

inline void finish_merge(const Journal& journal, Row& from, Row& into) {
  if (merged_from(journal.progress) != 0) from = kFreeRow;
  into = journal.rows[0];
}

}  // namespace heapmon::format
