// The trace buffers that no thread holds: the flush queue of submitted ones, and the free queue of spent ones.
//
// Both are lock-free. Any thread may drain: the reader does so regularly, and so does a thread that finds no free
// buffer. So nothing is dropped, and nothing depends on the reader. Buffers are settled in the order in which they were
// submitted, under a lock, in a time that does not depend on their records. They then wait in a third queue, from which
// any number of threads take them and apply them to their rows.
//
// The flush queue's head also sums the net limits of the heap's open buffers. A buffer thus learns, at the very instant
// of its submission, how many bytes other threads may be hiding, and that bounds the error of the peak.
//
// A buffer changes hands through a compare-and-swap on a queue's head, which orders its contents and its link too.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/track/aggregator.h"
#include "core/track/net_limit.h"
#include "core/track/profile_file.h"

namespace heapmon {

class BufferQueues {
 public:
  void start(ProfileFile& profile, OwnMemory& memory, Timeline::ResidentProbe probe);

  // An empty buffer, marked free, for one of so many threads. Null only if there is no memory.
  format::Buffer* acquire(size_t threads);
  // A thread's announcement that it may hide so many bytes of the heap in an open buffer. Zeroed, it announces nothing.
  struct Claim {
    uint32_t bytes;
    uint64_t head;  // As the claim left it.
  };
  Claim claim(uint32_t bytes);
  void submit(format::Buffer& buffer, Claim claim);
  // As of the last draining.
  [[nodiscard]] uint64_t heap_peak() const { return load_relaxed(heap_peak_); }
  [[nodiscard]] uint64_t heap_blocks() const { return load_relaxed(heap_blocks_); }
  // Drains beside other threads, and does not wait for the buffers that they have taken.
  void help_to_drain();
  void drain() {
    with_books([](Aggregator&) {});
  }

  // Drains, then calls `use(aggregator)` while the figures cannot change.
  template <class Use>
  void with_books(Use use) {
    const LockedUnstoppably locked(drain_lock_);
    drain_locked(false);
    use(aggregator_);
    publish_totals();
  }

 private:
  static constexpr uint32_t kMostBuffers = 1 << 16;

  // Links are a buffer's id plus one. These heads also count their changes, against reuse of a stale link.
  uint32_t pop(uint64_t& head);
  void push(uint64_t& head, uint32_t link);
  format::Buffer* take_free();
  void give_free(uint32_t link);
  format::Buffer* make_buffer();
  void drain_locked(bool shares_rows);
  void apply_settled();
  void finish_settled();
  void recycle(uint32_t link);
  void publish_totals();

  alignas(64) uint64_t free_head_;
  uint64_t settled_head_;
  uint32_t unapplied_;  // Settled buffers, in their queue or in a thread's hands.
  uint64_t flush_head_;
  uint64_t sequence_;
  alignas(64) uint64_t heap_peak_;
  uint64_t heap_blocks_;
  alignas(64) Lock drain_lock_;
  Aggregator aggregator_;
  Lock making_lock_;
  uint32_t count_, fork_depth_at_start_;
  ProfileFile* profile_;
  OwnMemory* memory_;
  // The links are not in the buffers, whose file may be truncated and then reads as zero.
  struct Slot {
    format::Buffer* buffer;
    uint32_t next;
  };
  Slot& slot(uint32_t link) { return slots_[link - 1]; }
  std::array<Slot, kMostBuffers> slots_;
};

}  // namespace heapmon
