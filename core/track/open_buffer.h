// One thread's open trace buffer for one kind of memory. Events on the same row are summed in one record, so what
// reaches the flush queue follows the number of stacks in use, not the number of calls. Only the owning thread calls,
// or one that has reclaimed it; nothing here blocks.
//
// The releases are for a reader of the file: `state` vouches for the buffer's head, and `used` for the records' rows.
// Nothing orders the figures for a live reader, which may therefore see a part of the calls that overlap its copy.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/arch/processor.h"
#include "core/base/atomic.h"
#include "core/format/records.h"
#include "core/track/block.h"

namespace heapmon {

class OpenBuffer {
 public:
  void reset() { store_release(buffer_, &no_buffer); }
  [[nodiscard]] bool is_open() const {
    const format::Buffer* buffer = load_acquire(buffer_);
    return buffer != &no_buffer && buffer != nullptr;
  }
  [[nodiscard]] bool has_room() const { return is_open() && buffer_->used < format::kBufferRecords; }
  [[nodiscard]] format::Buffer& buffer() const { return *buffer_; }

  // `net_limit` is how far the net bytes may move before the buffer must be submitted.
  void open(format::Buffer& buffer, format::MemoryKind memory_kind, uint64_t time_ms, uint32_t generation,
            int64_t net_limit) {
    buffer.used = 0;  // It is already, unless the file was written over.
    buffer.net = buffer.high = 0;
    buffer.high_epoch = buffer.hidden_bytes = 0;
    // Until the submission knows better, in case that never comes.
    buffer.stale_bytes = net_limit == INT64_MAX ? 0 : static_cast<uint32_t>(2 * net_limit);
    buffer.time_ms = time_ms;
    buffer.generation = generation;
    buffer.memory_kind = memory_kind;
    store_release(buffer.state, format::BufferState::open);
    store_release(buffer_, &buffer);
    high_limit_ = net_limit;
    low_limit_ = -net_limit;
  }

  void limit_rise(int64_t bytes) { high_limit_ = std::min(high_limit_, bytes); }

  [[nodiscard]] bool is_past_limit() const { return buffer_->net > high_limit_ || buffer_->net < low_limit_; }

  [[nodiscard]] bool may_fall_by(uint64_t bytes) const {
    return buffer_->net - static_cast<int64_t>(bytes) >= low_limit_;
  }

  // A row's record, and its stack's tag.
  struct Line {
    format::Record* record;
    uint16_t tag;
  };

  // The record is null if the buffer has none for the row.
  [[nodiscard, gnu::always_inline]] Line find(uint32_t row) const {
    const Slot& slot = slots_[row % slots_.size()];
    auto* record = reinterpret_cast<format::Record*>(reinterpret_cast<char*>(buffer_->records.data()) + slot.offset);
    if (record->row != row) [[unlikely]] {
      return {};
    }
    return {record, slot.tag};
  }

  // Needs has_room().
  Line add(TaggedRow row) {
    const uint32_t index = buffer_->used;
    format::Record& record = buffer_->records[index];
    zero_in_place(record);
    record.row = row.id;
    store_release(buffer_->used, index + 1);
    slots_[row.id % slots_.size()] = {static_cast<uint16_t>(index * sizeof record), row.tag};
    return {&record, row.tag};
  }

  // These two return whether the buffer must now be submitted.
  [[gnu::always_inline]] bool add_allocations(format::Record& record, uint64_t count, uint64_t bytes) {
    format::Buffer& buffer = *buffer_;
    keep_value_at_high(record, buffer);
    add_to_pair(record.counts.allocations, count, bytes);
    const int64_t net = buffer.net += static_cast<int64_t>(bytes);
    if (net <= buffer.high) [[likely]] {
      return false;
    }
    buffer.high = net;
    ++buffer.high_epoch;
    return net > high_limit_;
  }

  [[gnu::always_inline]] bool add_frees(format::Record& record, uint64_t count, uint64_t bytes, uint64_t births_ms) {
    format::Buffer& buffer = *buffer_;
    keep_value_at_high(record, buffer);
    add_to_pair(record.counts.frees, count, bytes);
    record.counts.freed_births_ms += births_ms;
    return (buffer.net -= static_cast<int64_t>(bytes)) < low_limit_;
  }

 private:
  struct Slot {
    uint16_t offset, tag;
  };

  [[gnu::always_inline]] static void keep_value_at_high(format::Record& record, const format::Buffer& buffer) {
    if (record.high_epoch == buffer.high_epoch) [[likely]] {
      return;
    }
    record.at_high = record.counts.live_bytes();
    store_release(record.high_epoch, buffer.high_epoch);
    keep_order();
  }

  // Stands in for a buffer, so that find() needs no test. It is never written.
  static inline format::Buffer no_buffer;

  format::Buffer* buffer_;
  int64_t high_limit_, low_limit_;
  std::array<Slot, 2048> slots_;
};

}  // namespace heapmon
