#include "core/track/thread_buffers.h"

#include <algorithm>
#include <span>
#include <utility>

#include "core/base/assert.h"

namespace heapmon {

using format::MemoryKind;

void ThreadBuffers::reset(Tracker& tracker) {
  tracker_ = &tracker;
  for (OpenBuffer& buffer : open_) buffer.reset();
  tally_ = {};
  claim_ = {};
}

void ThreadBuffers::stamp(uint64_t time_ms, bool is_sampling) {
  HEAPMON_ASSERT(!heap().is_open());
  net_limit_.pass_time(time_ms - std::min(time_ms, time_ms_));
  time_ms_ = time_ms;
  generation_ = load_acquire(tracker_->header().books.generation);
  is_sampling_ = is_sampling;
}

int64_t ThreadBuffers::next_net_limit(MemoryKind memory_kind) {
  if (!tracker_->is_threaded()) return INT64_MAX;
  if (memory_kind != MemoryKind::heap) return NetLimit::kMost;
  BufferQueues& queues = tracker_->tables.buffers;
  claim_ = queues.claim(net_limit_.bytes(queues.heap_peak(), tracker_->registry.size()));
  return claim_.bytes;
}

OpenBuffer::Line ThreadBuffers::line_for(MemoryKind memory_kind, TaggedRow row) {
  OpenBuffer& open_buffer = of(memory_kind);
  if (const OpenBuffer::Line line = open_buffer.find(row.id); line.record != nullptr) return line;
  if (!open_buffer.has_room()) {
    submit(open_buffer);
    format::Buffer* buffer = tracker_->tables.buffers.acquire(tracker_->registry.size());
    if (buffer == nullptr) {
      lose_event();
      return {};
    }
    open_buffer.open(*buffer, memory_kind, time_ms_, generation_, next_net_limit(memory_kind));
    // In time to notice a row that should be closed.
    if (!tracker_->tables.early_folds.is_empty()) open_buffer.limit_rise(tracker_->tables.early_folds.allowance());
  }
  // In time for the buffer's application.
  prefetch(tracker_->tables.profile.at<TableId::rows>(row.id));
  return open_buffer.add(row);
}

OpenBuffer::Line ThreadBuffers::line_for(MemoryKind memory_kind, uint32_t row) {
  if (const OpenBuffer::Line line = of(memory_kind).find(row); line.record != nullptr) return line;
  // Another thread changes the tag when it closes an early fold.
  return line_for(memory_kind, {row, load_relaxed(tracker_->tables.profile.at<TableId::rows>(row).stack_tag)});
}

void ThreadBuffers::note_allocations(const format::Record& record) {
  if (!is_sampling_) count_stack(record.row, record.counts.allocations);
  const format::Row& row = tracker_->tables.profile.at<TableId::rows>(record.row);
  const EarlyFolds& early_folds = tracker_->tables.early_folds;
  if (!EarlyFolds::takes_stacks(row) || early_folds.is_empty()) return;
  if (row.counts.changing_live_bytes() + record.counts.live_bytes() > early_folds.allowance())
    tracker_->close_early_fold(record.row);
}

uint64_t ThreadBuffers::submit(OpenBuffer& open_buffer) {
  if (!open_buffer.is_open()) return 0;
  format::Buffer& buffer = open_buffer.buffer();
  const bool is_heap = &open_buffer == &heap();
  if (is_heap && open_buffer.is_past_limit()) net_limit_.note_forced_submission(buffer.used);
  open_buffer.reset();
  if (tracker_->tables.profile.has_lost_contents()) return 0;
  const std::span records(buffer.records.data(), buffer.used);
  HEAPMON_ASSERT(records.size() <= format::kBufferRecords);
  for (const format::Record& record : records) {
    if (record.counts.allocations != 0) note_allocations(record);
  }
  tracker_->tables.buffers.submit(buffer, is_heap ? std::exchange(claim_, {}) : BufferQueues::Claim{});
  // Alone, a thread has nobody to hand the work to, and the buffer is still in its cache.
  if (!tracker_->is_threaded()) tracker_->tables.buffers.drain();
  return records.size_bytes();
}

uint64_t ThreadBuffers::submit_all() {
  uint64_t bytes = 0;
  for (OpenBuffer& buffer : open_) bytes += submit(buffer);
  tally_.flush(tracker_->tables.profile);
  return bytes;
}

void ThreadBuffers::count_stack(uint32_t row, uint64_t times) {
  tally_.add_stacks(times, tracker_->tables.profile.at<TableId::rows>(row).depth, tracker_->settings().depth);
}

void ThreadBuffers::lose_event() const {
  tracker_->tables.profile.note_gap(format::kGapOutOfMemory);
  tracker_->tables.profile.count(Statistic::lost_events);
}

}  // namespace heapmon
