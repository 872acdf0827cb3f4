// One thread's side of the recording: its mode, its open buffers and its caches.
//
// The mode is both the guard against recursion and the way that other threads know when to keep their hands off.
// The owner sets it to `recording`, then checks that it has seen the latest tick, and only then touches anything.
// Another thread that wants the buffers spoils that tick (an *alert*), fences all threads, and takes them if the mode
// is anything else; an owner that arrives later finds the tick spoiled and waits for the lock. So the usual event
// costs no atomic operation, and writes to no memory that another thread writes.
//
// Only the owner calls, except where a comment says otherwise. It may block in refresh().
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "core/track/open_buffer.h"
#include "core/track/owner.h"
#include "core/track/sampler.h"
#include "core/track/stack_namer.h"
#include "core/track/tracker.h"

namespace heapmon {

enum class Mode : uint8_t {
  unprepared,  // Zeroed memory, as a forked child finds it.
  // At rest. Each names the path that a hook should take.
  exact_glibc,
  exact_sized,
  sampling,
  idle,
  general,
  // Busy: calls are passed on unrecorded.
  in_allocator,
  own_work,
  recording,
};

// What to do about one call to the allocator: how many blocks and how many calls it stands for. 0 is to leave it out.
struct Plan {
  uint32_t weight, timing_weight;
};

struct Allocation {
  void* block;
  uint64_t size;
  Caller caller;
  bool has_span;  // False if the allocator cannot be asked about this block.
};

class alignas(64) Recorder {
 public:
  // How far a thread's net bytes may move before other threads' figures must take them in. The error of the peak is
  // at most twice this for each thread.
  static constexpr int64_t kNetLimit = 32 << 10;

  void create(Tracker& tracker, Recorder* next);
  // Makes the calling thread the owner; see Owner::take_over.
  void bind(uint32_t tid);

  [[nodiscard]] Mode mode() const { return load_relaxed(mode_); }
  [[gnu::always_inline]] void set_mode(Mode mode) {
    keep_order();
    store_release(mode_, mode);
    keep_order();
  }
  // Starts recording. False if there is nothing to record into; leave() must follow either way.
  bool enter() {
    set_mode(Mode::recording);
    return is_up_to_date() || refresh();
  }
  [[gnu::always_inline]] void leave() { set_mode(resting_mode_); }

  // The quick paths, for a thread at rest. Those that return false have done nothing.
  [[nodiscard, gnu::always_inline]] bool has_seen_control() const {
    return load_relaxed(*control_) == load_relaxed(seen_control_);
  }
  [[gnu::always_inline]] bool skips_sample(uint64_t size) { return sampler_.skips(size); }
  [[nodiscard, gnu::always_inline]] bool may_be_sample(void* block) const {
    return tracker_->tables.sparse_blocks.may_hold(reinterpret_cast<uintptr_t>(block));
  }
  [[gnu::always_inline]] bool skips_timing() { return timing_.skips(); }
  // Asked before the real allocator runs, so that the two overlap. The row is 0 if the stack is not at hand.
  TaggedRow recent_row(Caller caller, uint64_t size);
  template <SpanSource kSource>
  void record_allocation_quickly(void* block, uint64_t size, Caller caller, TaggedRow row);
  template <SpanSource kSource>
  bool record_free_quickly(void* block);

  // The general path, between enter() and leave().
  Plan plan_allocation(uint64_t size);
  Plan plan_free(const Block& block);
  // `old_size` is that of the block that this one resizes.
  void allocated(const Allocation& allocation, Plan plan, uint64_t nanoseconds, const uint64_t* old_size = nullptr);
  // Takes a block out of the table; then call freed(), or restore() if it lives on.
  Block take(void* block);
  // For a sample that resizes a block which was none: the room that the block has stands in for its size.
  [[nodiscard]] uint64_t old_size_of(void* block, const Block& entry, Plan plan) const;
  void restore(void* block, const Block& entry);
  // A block that lives on under another size was no temporary.
  void note_resize() { last_block_ = nullptr; }
  void freed(void* block, const Block& entry);
  void add_allocator_time(uint32_t row, Plan plan, uint64_t nanoseconds);
  void count_call(format::Call call, uint64_t nanoseconds, uint64_t bytes) {
    if (scope_.id() != 0) scope_.count(call, nanoseconds, bytes);
  }

  // For the kinds whose blocks the caller keeps. They are never sampled. While paused, charge() gives no row.
  Block charge(format::Kind kind, uint64_t size, Caller caller, const uint64_t* old_size = nullptr);
  // `entry.weight` is 0 if only a part of the block goes.
  void discharge(format::Kind kind, const Block& entry);

  void pool_allocated(uintptr_t address, uint64_t size, Caller caller);
  void pool_freed(uintptr_t address);

  void begin_scope(std::string_view name);
  void end_scope();
  void describe_child(Owner& child, Caller caller);
  // Submits all that the thread has gathered, and returns its size.
  uint64_t hand_in();
  // Later destructors may still record.
  void end_thread();
  // For a block that was allocated for heapmon, and that the program is about to free.
  void expect_unknown_free() {
    if (!is_sampling_ && resting_mode_ != Mode::idle) tally_.add(Statistic::unknown_frees, UINT64_MAX);
  }
  [[nodiscard]] bool was_just_allocated(const void* block) const { return block == last_block_; }
  [[nodiscard]] uint32_t era() const { return era_; }
  // For a call that arrives while this thread is recording, which only a signal handler can make.
  void note_nested_call() const;

  // Any thread may call these.
  void alert();
  // Takes effect at the owner's next event, or when its buffers are reclaimed.
  void rename(const ThreadName& name);
  [[nodiscard]] bool has_events() const;
  [[nodiscard]] bool is_idle() const;
  void ask_for_buffers();
  // After ask_for_buffers() and a fence. False if the owner is in the way.
  bool try_reclaim();
  [[nodiscard]] Recorder* next() const { return next_; }
  [[nodiscard]] Tracker& tracker() const { return *tracker_; }

 private:
  // An allocation that nothing has been freed since, which may be replacing a smaller block from the same stack.
  struct Newest {
    uint64_t stamp, size;
  };

  [[nodiscard, gnu::always_inline]] bool has_seen_tick() const { return ticks_.now() == load_relaxed(seen_tick_); }
  [[nodiscard]] bool is_up_to_date() const;
  bool refresh();
  bool catch_up(uint64_t control);
  bool join_recording();
  void choose_mode();
  void follow_name();
  uint64_t submit(OpenBuffer& open_buffer);

  template <SpanSource kSource>
  [[nodiscard]] size_t span_of(void* block) const;
  [[nodiscard]] size_t span_of(void* block) const;
  bool put(void* block, const Block& entry, bool has_span);
  template <SpanSource kSource>
  uint64_t* enter_quickly(void* block);
  // These end the quick paths, and leave.
  void record_allocation_slowly(void* block, uint64_t size, Caller caller);
  void record_unusual_allocation(void* block, uint64_t size, Caller caller, TaggedRow row, uint64_t& word);
  void record_unusual_free(void* block, uint64_t word);
  void add_allocation(OpenBuffer::Line line, uint64_t& word, void* block, uint64_t size);
  void add_free(OpenBuffer::Line line, void* block, const Block& entry);
  void submit_and_leave();

  // The record is null if there is no memory.
  OpenBuffer::Line line_for(format::MemoryKind memory_kind, TaggedRow row);
  OpenBuffer::Line line_for(format::MemoryKind memory_kind, uint32_t row);
  void note_allocation(uint16_t tag, void* block, uint64_t size);
  void note_free(OpenBuffer::Line line, void* block, const Block& entry);
  void count_stack(uint32_t row, uint64_t times);
  void lose_event(format::Gap gap) const;
  OpenBuffer& open_buffer(format::MemoryKind memory_kind) { return open_buffers_[static_cast<size_t>(memory_kind)]; }

  Mode mode_, resting_mode_;
  bool is_collecting_, is_sampling_;
  uint32_t birth_;
  Ticks ticks_;
  uint64_t seen_tick_;
  const uint64_t* control_;
  uint64_t seen_control_;
  Tracker* tracker_;
  void* last_block_;
  uint64_t frees_stamp_;
  TimingChoice timing_;
  Sampler sampler_;
  std::array<Newest, 16> newest_;
  std::array<OpenBuffer, format::kMemoryKinds> open_buffers_;

  Lock lock_;
  bool are_buffers_wanted_, is_new_thread_, has_open_buffer_;
  uint16_t group_;
  uint32_t recording_, era_, generation_;
  uint64_t time_ms_, last_sample_position_;
  Recorder* next_;
  OpenScope scope_;
  Tally tally_;

 public:
  Owner owner;

 private:
  StackNamer namer_;
};

}  // namespace heapmon

#include "core/track/quick_path.h"
