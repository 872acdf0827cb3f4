// Other threads sometimes need a thread's buffers, as for a report, but a lock on every malloc would cost too much.
// This is the handshake that takes its place. The thread's *mode* both guards against recursion and tells other threads
// when to keep their hands off.
//
// The owner sets its mode to `recording`, then checks that it has seen the clock's latest tick, and only then touches
// anything. Another thread that wants the buffers spoils that tick, which is called an *alert*. It then fences all
// threads, and takes the buffers if the mode is anything else. An owner that arrives later finds the tick spoiled, and
// waits for the lock. So the usual event costs no atomic operation, and writes to no memory that another thread writes.
//
// The owner's processor may check the tick before others can see the mode. The fence makes up for that: a check that
// missed the alert came before the fence, and so did the store of the mode. tests/models/handshake.pml
#pragma once

#include <cstdint>
#include "core/os/clock.h"
#include "core/os/lock.h"
#include "core/track/owner.h"

namespace heapmon {

enum class Mode : uint8_t {
  unprepared,  // Zeroed memory, as a forked child finds it.
  // At rest. Each names the path that a hook should take.
  exact_glibc,
  exact_sized,
  sampling,
  idle,
  general,
  watching,  // As `general`, in a function that may call another hook. That hook ends the mode, and so is noticed.
  // Busy: calls are passed on unrecorded.
  in_allocator,
  own_work,
  recording,
};

class ThreadHandshake {
 public:
  // For the owner.
  [[nodiscard]] Mode mode() const { return load_relaxed(mode_); }
  // The release gives the buffers and the tables to a thread that finds the owner at rest. They return through the
  // lock.
  [[gnu::always_inline]] void set_mode(Mode mode) {
    keep_order();
    store_release(mode_, mode);
    keep_order();
  }
  [[gnu::always_inline]] void leave() { set_mode(resting_mode_); }
  [[nodiscard, gnu::always_inline]] bool has_seen_control() const {
    return load_relaxed(*control_) == load_relaxed(seen_control_);
  }

  // Any thread may call these.
  // These two words are only ever exchanged. An owner that overwrites an alert thus acquires all that came before it,
  // and before any alert that it overwrote in turn, so the change that an alert announces may be a relaxed store.
  void alert() {
    exchange(seen_tick_, Ticks::kNever);
    exchange(seen_control_, UINT64_MAX);
  }
  // Takes effect at the owner's next event, or when its buffers are reclaimed.
  void rename(const ThreadName& name) {
    owner.rename(name);
    alert();
  }
  [[nodiscard]] bool may_hold_events() const {
    return load_acquire(may_hold_events_) || load_relaxed(owner.is_renamed);
  }
  // A thread that is at work submits its own buffers at every tick.
  [[nodiscard]] bool is_idle_at(uint64_t now_ms) const { return now_ms >= load_relaxed(time_ms_) + kIdleAfterMs; }
  void ask_for_buffers() {
    exchange(are_buffers_wanted_, true);
    alert();
  }
  // After ask_for_buffers() and a fence. False if the owner is in the way.
  bool try_reclaim() {
    if (!lock_.try_lock()) return false;
    const bool is_in_the_way = load_relaxed(are_buffers_wanted_) && load_acquire(mode_) == Mode::recording;
    if (!is_in_the_way && exchange(are_buffers_wanted_, false)) hand_over_(*this);
    lock_.unlock();
    return !is_in_the_way;
  }

 protected:
  static constexpr uint64_t kIdleAfterMs = 20;

  [[nodiscard, gnu::always_inline]] bool has_seen_tick() const { return ticks_.now() == load_relaxed(seen_tick_); }

  Mode mode_, resting_mode_;
  bool are_buffers_wanted_, may_hold_events_;
  Lock lock_;
  Ticks ticks_;
  uint64_t seen_tick_;
  const uint64_t* control_;
  uint64_t seen_control_;
  uint64_t time_ms_;  // When the owner last brought itself up to date.
  // Submits the owner's buffers, on another thread that holds the lock.
  void (*hand_over_)(ThreadHandshake& self);

 public:
  Owner owner;
  ThreadHandshake *next, *next_retired, *next_in_bucket;  // In the ThreadRegistry.
};

}  // namespace heapmon
