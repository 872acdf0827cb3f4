// A hook may be called where the real function needs almost nothing: on a coroutine's last kilobyte of stack, with the
// stack out of alignment, or by the loader while the program has live values in vector registers. The hooks' usual
// paths are as frugal: they are shallow, and compiled without vector instructions. Whatever is deeper, or calls libc,
// runs *shielded*: on a stack of heapmon's own, with the vector registers saved and the thread's signals held back, so
// that no handler of the program ever finds itself on that stack. Faults still reach their handlers.
//
// A shield costs two system calls, and nothing inside another. It must not contain the program's allocator or a wait
// for a thread that is running the program: a garbage collector may be waiting for this thread to take a signal.
// Any thread may call; nothing blocks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include "core/os/signals.h"

namespace heapmon {

inline constexpr size_t kShieldStackBytes = 128 << 10;

void run_shielded(void (*work)(void*), void* context);

// Returns what `work()` does.
template <class Work>
[[gnu::always_inline]] inline auto shielded(Work work) {
  using Result = decltype(work());
  if constexpr (std::is_void_v<Result>) {
    run_shielded([](void* context) { (*static_cast<Work*>(context))(); }, &work);
  } else {
    Result result{};
    shielded([&] { result = work(); });
    return result;
  }
}

// Stands for the shield that the caller is in, and differs from one to the next. 0 outside.
uint64_t current_shield();

bool is_on_shield_stack(uintptr_t address);

// The start of one of the stacks that shields have used; 0 past the last.
uintptr_t shield_stack(size_t index);

// Keeps a signal handler from stopping the thread in a scope that other threads may wait for. A garbage collector stops
// threads that way and then calls mmap, which without heapmon waits for nobody; stop_the_world.c.
// It costs nothing in a process with one thread or in a shield, and faults still reach their handlers.
class Unstoppable {
 public:
  Unstoppable();
  ~Unstoppable() { unblock_signals(newly_blocked_); }
  Unstoppable(const Unstoppable&) = delete;
  Unstoppable& operator=(const Unstoppable&) = delete;

 private:
  uint64_t newly_blocked_ = 0;
};

}  // namespace heapmon
