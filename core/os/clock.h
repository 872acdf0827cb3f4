// Time for the hooks, which cannot afford a clock call for each event.
//
// The kernel publishes its coarse clock in a page that it maps into every process, and rewrites it at each tick.
// A hook compares those words with what it saw last, and asks for the time only when they differ. This needs no
// thread of ours, and notices a pause of any length. Any thread may call; nothing blocks.
#pragma once

#include <cstdint>
#include <ctime>

#include "core/base/atomic.h"

namespace heapmon {

class Ticks {
 public:
  // Never the result of now().
  static constexpr uint64_t kNever = UINT64_MAX;

  // Looks for the kernel's page.
  static Ticks find();

  // The same, or stopped ticks if the page no longer holds the clock.
  [[nodiscard]] Ticks checked() const;

  [[nodiscard]] uint64_t now() const { return load_relaxed(words_[0]) + load_relaxed(words_[1]); }
  // Without the page now() is constant, and each event must ask for the time.
  [[nodiscard]] bool is_running() const;

 private:
  const uint64_t* words_;
};

// Takes the vDSO's clock_gettime. Without it the functions below make system calls.
void prepare_clock(void* vdso_clock_gettime);
uint64_t clock_ns(clockid_t clock);
inline uint64_t coarse_ns() { return clock_ns(CLOCK_MONOTONIC_COARSE); }
inline uint64_t precise_ns() { return clock_ns(CLOCK_MONOTONIC); }

// The kernel's name for a thread's CPU clock is the complement of the thread's id, above three bits for the kind.
inline clockid_t processor_clock_of(int tid) { return static_cast<clockid_t>(~static_cast<unsigned>(tid) << 3 | 6U); }
inline uint32_t tid_of_processor_clock(clockid_t clock) { return static_cast<uint32_t>(~(clock >> 3)); }

// The time since `start_ns`, less what reading the clock itself takes.
uint64_t elapsed_ns(uint64_t start_ns);

}  // namespace heapmon
