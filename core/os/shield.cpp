#include "core/os/shield.h"

#include <algorithm>
#include <array>

#include "core/arch/stack_switch.h"
#include "core/base/assert.h"
#include "core/base/atomic.h"
#include "core/os/own_mapping.h"
#include "core/os/signals.h"
#include "core/os/single_threaded.h"
#include "core/os/system_calls.h"

namespace heapmon {
namespace {

struct Stack {
  char* start;
  uint64_t shield;  // 0 while it is free.
};

// An ending needs a stack when there may be no memory left to map.
alignas(kSmallestPage) std::array<char, kShieldStackBytes> first_stack;
// There are as many as threads were ever in shields at one time. A forked child loses those that were in use.
constinit std::array<Stack, 1024> stacks{Stack{first_stack.data(), 0}};
uint64_t shields_begun;

Stack* take_stack() {
  const uint64_t shield = fetch_add(shields_begun, 1) + 1;
  for (Stack& stack : stacks) {
    uint64_t free = 0;
    if (load_relaxed(stack.shield) != 0 || !compare_exchange(stack.shield, free, shield)) continue;
    if (stack.start != nullptr) return &stack;
    const long start = map_private(kShieldStackBytes);
    store_release(stack.start, start >= 0 ? reinterpret_cast<char*>(start) : nullptr);
    if (start >= 0) return &stack;
    store_release(stack.shield, 0);
    break;
  }
  return nullptr;
}

const Stack* stack_at(uintptr_t address) {
  for (const Stack& stack : stacks) {
    const auto start = reinterpret_cast<uintptr_t>(load_acquire(stack.start));
    if (start == 0 && load_relaxed(stack.shield) == 0) break;
    if (start != 0 && address - start < kShieldStackBytes) return &stack;
  }
  return nullptr;
}

}  // namespace

uint64_t current_shield() {
  const Stack* stack = stack_at(reinterpret_cast<uintptr_t>(__builtin_frame_address(0)));
  return stack != nullptr ? load_relaxed(stack->shield) : 0;
}

bool is_on_shield_stack(uintptr_t address) { return stack_at(address) != nullptr; }

uintptr_t shield_stack(size_t index) {
  return index < stacks.size() ? reinterpret_cast<uintptr_t>(load_acquire(stacks[index].start)) : 0;
}

Unstoppable::Unstoppable() {
  if (!is_single_threaded() && current_shield() == 0) newly_blocked_ = hold_back_signals();
}

void run_shielded(void (*work)(void*), void* context) {
  if (current_shield() != 0) return work(context);
  const uint64_t newly_blocked = hold_back_signals();
  if (Stack* stack = take_stack()) {
    call_on_stack(context, work, stack->start + kShieldStackBytes);
    HEAPMON_ASSERT(std::all_of(stack->start, stack->start + 256, [](char byte) { return byte == 0; }));
    store_release(stack->shield, 0);  // The next thread to take the stack acquires this.
  } else {
    work(context);
  }
  unblock_signals(newly_blocked);
}

}  // namespace heapmon
