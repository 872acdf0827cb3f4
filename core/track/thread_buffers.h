// One thread's open trace buffers, one for each kind of memory. It finds the record in which an event is summed, opens
// a buffer when that is needed, and submits buffers to the flush queue. Only the owning thread calls, or one that has
// reclaimed the buffers. It may block while the queue is drained.
#pragma once

#include <array>
#include <cstdint>
#include "core/track/net_limit.h"
#include "core/track/open_buffer.h"
#include "core/track/stack_namer.h"
#include "core/track/tracker.h"

namespace heapmon {

class ThreadBuffers {
 public:
  // Forgets what it holds, for a new recording.
  void reset(Tracker& tracker);
  // For a new thread, which need not be as busy as the one that had these buffers before.
  void forget_effort() { net_limit_ = {}; }
  // For the buffers that are opened from now on.
  void stamp(uint64_t time_ms, bool is_sampling);

  [[gnu::always_inline]] OpenBuffer& heap() { return open_[0]; }
  OpenBuffer& of(format::MemoryKind memory_kind) { return open_[static_cast<size_t>(memory_kind)]; }

  // The record is null if there is no memory.
  OpenBuffer::Line line_for(format::MemoryKind memory_kind, TaggedRow row);
  OpenBuffer::Line line_for(format::MemoryKind memory_kind, uint32_t row);

  // Both return the bytes submitted.
  uint64_t submit(OpenBuffer& open_buffer);
  uint64_t submit_all();

  Tally& tally() { return tally_; }
  void count_stack(uint32_t row, uint64_t times);
  // For an event that there was no memory to record.
  void lose_event() const;

 private:
  void note_allocations(const format::Record& record);
  int64_t next_net_limit(format::MemoryKind memory_kind);

  std::array<OpenBuffer, format::kMemoryKinds> open_;
  Tracker* tracker_;
  uint64_t time_ms_;
  uint32_t generation_;
  bool is_sampling_;
  NetLimit net_limit_;
  BufferQueues::Claim claim_;  // Of the heap's buffer.
  Tally tally_;
};

}  // namespace heapmon
