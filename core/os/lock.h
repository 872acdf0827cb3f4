// A mutex whose zeroed memory is unlocked. It may block, keeps errno, and is no cancellation point. In a forked child,
// a lock that was held at the fork counts as free, because the thread that held it is not there to release it.
// Taking and releasing are both read-modify-writes, which order each holder's work before the next one's.
//
// A thread takes heapmon's locks in the order of this list, and may leave any out.
//   1. Session::Reader::lock, which is held while the reader thread starts or stops
//   2. Session::report_lock
//   3. Tracker's command lock
//   4. A thread's own lock, in ThreadHandshake; another thread only ever tries for it
//   5. The gate of the table of mappings, MappingsLock
//   6. The lock of one shared table: the ThreadRegistry, the stacks, the code map, the thread groups, the scopes'
//      names, the Shadow, a shard of SparseBlocks, the registered unwind data, or the buffers' drain lock
//   7. ProfileFile's text lock, BufferQueues' lock for making a buffer, the lock of a row, the Timeline's, or that of
//      the nameless files
//   8. ProfileFile's growth lock
//   9. OwnMemory's lock
//  10. ProfileFile's rescue lock, which the handler of SIGBUS takes wherever a fault happens
// Nothing is locked while a thread's name lock or the lock on the action for SIGBUS is held.
#pragma once

#include <linux/futex.h>

#include <climits>
#include <cstdint>
#include <ctime>

#include "core/base/assert.h"
#include "core/base/atomic.h"
#include "core/os/shield.h"
#include "core/os/system.h"

namespace heapmon {

// Sleeps while `word` holds `value`, for at most the given time if that is not 0. May return early.
inline void wait_while(const uint32_t& word, uint32_t value, long milliseconds = 0) {
  const timespec limit{milliseconds / 1000, milliseconds % 1000 * 1'000'000};
  system_call(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, milliseconds != 0 ? &limit : nullptr);
}

inline void wake(const uint32_t& word, int sleepers = INT_MAX) {
  system_call(SYS_futex, &word, FUTEX_WAKE_PRIVATE, sleepers);
}

// How many forks lie between the image's first process and this one.
[[gnu::visibility("hidden")]] inline constinit uint32_t fork_depth = 0;

// How many locks the thread holds, or is waiting for.
[[gnu::visibility("hidden"), gnu::tls_model("initial-exec")]] inline constinit thread_local uint8_t locks_held = 0;

class Lock {
 public:
  bool try_lock() {
    const bool is_taken = take_if_free();
    if (is_taken) ++locks_held;
    return is_taken;
  }

  void lock() {
    ++locks_held;
    if (!take_if_free()) lock_contended();
  }

  void unlock() {
    HEAPMON_ASSERT(load_relaxed(word_) != kFree);
    if ((exchange(word_, kFree) & kAwaited) != 0) wake(word_, 1);
    --locks_held;
  }

 private:
  static constexpr uint32_t kFree = 0, kHeld = 1, kAwaited = 2;

  static uint32_t stamped(uint32_t state) { return fork_depth << 2 | state; }
  static bool is_free(uint32_t word) { return word == kFree || word >> 2 != fork_depth; }

  bool take_if_free() {
    uint32_t word = load_relaxed(word_);
    return is_free(word) && compare_exchange(word_, word, stamped(kHeld));
  }

  [[gnu::noinline]] void lock_contended() {
    for (int spin = 0; spin < 200; ++spin) {
      if (take_if_free()) return;
      relax_processor();
    }
    while (!is_free(exchange(word_, stamped(kAwaited)))) wait_while(word_, stamped(kAwaited));
  }

  uint32_t word_;
};

class Locked {
 public:
  explicit Locked(Lock& lock) : lock_(lock) { lock_.lock(); }
  ~Locked() { lock_.unlock(); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

 private:
  Lock& lock_;
};

// For a lock that the mmap hooks or an ending may wait for.
class LockedUnstoppably {
 public:
  explicit LockedUnstoppably(Lock& lock) : locked_(lock) {}

 private:
  Unstoppable unstoppable_;
  Locked locked_;
};

}  // namespace heapmon
