// One thread's side of the recording. It turns the thread's calls into records, with the help of its parts:
//  - ThreadHandshake has the thread's mode, and lets other threads take its buffers.
//  - StackNamer finds the row for a call stack.
//  - ThreadBuffers finds the record for a row.
//  - WasteWatch notices temporary and outgrown blocks.
// quick_path.h has the usual malloc and free, recorder_events.cpp all other events, and recorder.cpp the work of
// keeping up with the clock and with other threads' requests.
//
// Only the owning thread calls, except where a comment says otherwise. It may block in refresh().
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "core/track/sampler.h"
#include "core/track/stack_namer.h"
#include "core/track/thread_buffers.h"
#include "core/track/thread_handshake.h"
#include "core/track/tracker.h"
#include "core/track/waste_watch.h"

namespace heapmon {

// What to do about one call to the allocator: how many blocks and how many calls it stands for. 0 is to leave it out.
struct Plan {
  uint32_t weight, timing_weight;
};

struct Allocation {
  void* block;
  uint64_t size;
  Caller caller;
  size_t span;  // See Shadow. 0 if the allocator cannot be asked about this block.
};

class alignas(64) Recorder : public ThreadHandshake {
 public:
  // For a thread that is about to start, or that is calling. Null if there is no memory. Any thread may call.
  static Recorder* reserve(Tracker& tracker);
  // Makes the calling thread the owner; see Owner::take_over.
  void bind(uint32_t tid);

  // Starts recording. False if there is nothing to record into; leave() must follow either way.
  bool enter() {
    set_mode(Mode::recording);
    return is_up_to_date() || refresh();
  }

  // The quick paths, for a thread at rest. Those that return false have done nothing.
  [[gnu::always_inline]] bool skips_sample(uint64_t size) { return sampler_.skips(size); }
  [[nodiscard, gnu::always_inline]] bool may_be_sample(void* block) const {
    return tracker_->tables.sparse_blocks.may_hold(reinterpret_cast<uintptr_t>(block));
  }
  [[gnu::always_inline]] bool skips_timing() { return timing_.skips(); }
  // Returns the block, so that every call that it makes can be a jump.
  template <SpanSource kSource>
  void* record_allocation_quickly(void* block, uint64_t size, size_t span, Caller caller);
  // If this returns false, record_free_slowly() must follow.
  template <SpanSource kSource>
  bool record_free_quickly(void* block, size_t span);
  bool record_free_slowly(void* block, size_t span);

  // The general path, between enter() and leave().
  Plan plan_allocation(uint64_t size);
  Plan plan_free(const Block& block);
  // `old_size` is that of the block that this one resizes.
  void allocated(const Allocation& allocation, Plan plan, uint64_t nanoseconds, const uint64_t* old_size = nullptr);
  // Takes a block out of the table; then call freed(), or restore() if it lives on.
  Block take(void* block, size_t span);
  void restore(void* block, size_t span, const Block& entry);
  // A sample's span is not needed.
  [[nodiscard]] bool is_sampling() const { return is_sampling_; }
  // A block that lives on under another size was no temporary.
  void note_resize() { waste_.set_last_block(nullptr); }
  void freed(void* block, const Block& entry);
  // For the row of the block that was last passed to freed().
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
    if (!is_sampling_ && resting_mode_ != Mode::idle) buffers_.tally().add(Statistic::unknown_frees, UINT64_MAX);
  }
  [[nodiscard]] bool was_just_allocated(const void* block) const { return block == waste_.last_block(); }
  [[nodiscard]] uint32_t era() const { return era_; }
  // For a call that arrives while this thread is recording, which only a signal handler can make.
  void note_nested_call() const;
  // For a hook that will never finish, and holds no lock. The thread is at rest afterwards.
  void abandon_event();
  void note_diverted_return(DivertedReturn diverted) { namer_.note_diverted_return(diverted); }

  // For a call that was made earlier: the general path takes these return addresses for its stack, until they are
  // empty.
  void give_stack(std::span<void* const> stack) { namer_.give_stack(stack); }

  // What the general path saw last, whether or not it was recorded.
  void note_seen(AddressRange block) { last_seen_ = block; }
  [[nodiscard]] AddressRange last_seen() const { return last_seen_; }

  [[nodiscard]] Tracker& tracker() const { return *tracker_; }

 private:
  [[nodiscard]] bool is_up_to_date() const;
  bool refresh();
  bool catch_up(uint64_t control);
  bool join_recording();
  void choose_mode();
  void follow_name();
  void hand_over();

  void drop_stale_block(void* block);
  void add_time(uint32_t row, Plan plan, uint64_t nanoseconds);
  bool put(void* block, size_t span, const Block& entry);
  template <SpanSource kSource>
  bool enter_quickly(uintptr_t address, size_t span);
  // These end the quick paths, and leave.
  void* record_allocation_generally(void* block, uint64_t size, size_t span, Caller caller);
  void* record_unnamed_allocation(void* block, uint64_t size, size_t span, Caller caller);
  void* record_named_allocation(void* block, uint64_t size, size_t span, TaggedRow row);
  void* add_allocation(format::Record& record, uint16_t tag, void* block, uint64_t size);
  void* submit_and_leave(void* block);

  alignas(64) Tracker* tracker_;
  uint32_t birth_;
  bool is_collecting_, is_sampling_;
  TimingChoice timing_;
  Sampler sampler_;
  WasteWatch waste_;
  ThreadBuffers buffers_;

  bool is_new_thread_;
  uint16_t group_;
  uint32_t recording_, era_, epoch_of_free_;
  uint64_t last_sample_position_;
  AddressRange last_seen_;
  OpenScope scope_;
  StackNamer namer_;
};

}  // namespace heapmon

#include "core/track/quick_path.h"
