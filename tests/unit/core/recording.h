// A Tracker that records into memory, and calls to it as the hooks make them.
#pragma once

#include <sys/mman.h>

#include "core/track/recorder.h"
#include "tests/unit/catch.h"

namespace heapmon {

// The blocks are only addresses, which tell their span.
inline void* address_of(size_t slot, size_t span) { return reinterpret_cast<void*>((span << 26) + slot * span); }
inline size_t span_of(void* block) { return reinterpret_cast<uintptr_t>(block) >> 26; }

class Recording {
 public:
  explicit Recording(const Settings& settings = {})
      : tracker_(static_cast<Tracker*>(map_wiped_on_fork(sizeof(Tracker)))) {
    REQUIRE(tracker_->open(-1, "") == 0);
    tracker_->header().control = format::kControlCollecting;
    tracker_->header().process.start_monotonic_ns = precise_ns();
    tracker_->begin({Ticks::find(), SpanSource::usable_size, nullptr, nullptr, nullptr, nullptr, nullptr}, settings);
  }
  ~Recording() {
    tracker_->close();
    munmap(tracker_, sizeof(Tracker));
  }
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  Tracker* operator->() const { return tracker_; }

  [[nodiscard]] Recorder& join() const {
    Recorder& recorder = *Recorder::reserve(*tracker_);
    recorder.bind(0);
    return recorder;
  }

  [[nodiscard]] format::Totals collect() const {
    const Locked commanding(tracker_->command_lock());
    tracker_->collect();
    format::Totals totals{};
    tracker_->tables.buffers.with_books([&](Aggregator&) { totals = tracker_->header().books.totals[0]; });
    return totals;
  }

 private:
  Tracker* tracker_;
};

[[gnu::noinline]] inline void allocate(Recorder& recorder, void* block, size_t size) {
  const Caller caller = this_caller();
  if (recorder.mode() == Mode::exact_sized && size < Shadow::kSpanLimit) {
    recorder.record_allocation_quickly<SpanSource::usable_size>(block, size, span_of(block), caller);
    return;
  }
  if (recorder.enter()) recorder.allocated({block, size, caller, span_of(block)}, {1, 0}, 0);
  recorder.leave();
}

inline void release(Recorder& recorder, void* block) {
  if (recorder.mode() == Mode::exact_sized &&
      (recorder.record_free_quickly<SpanSource::usable_size>(block, span_of(block)) ||
       recorder.record_free_slowly(block, span_of(block))))
    return;
  if (recorder.enter()) recorder.freed(block, recorder.take(block, span_of(block)));
  recorder.leave();
}

}  // namespace heapmon
