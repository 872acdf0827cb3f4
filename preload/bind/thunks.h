// One hook serves all of an allocator's functions, so it must learn which of them was called. Each function therefore
// gets a *thunk*: a few instructions that add its number to the call and go on to the hook.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/arch/registers.h"

namespace heapmon {

inline constexpr size_t kThunksOfAKind = 384;

enum class ThunkKind : uint8_t {
  // These jump, and pass on three arguments.
  allocate,
  operator_new,
  release,
  // This one calls, and keeps every register but the result's. A compiler that has seen all of a simple function may
  // rely on that (-fipa-ra).
  general,
};

void* thunk(ThunkKind kind, size_t number);

struct SavedCall {
  std::array<uintptr_t, 6> arguments;
  uintptr_t result_register;  // As it was before the call.
};

// Where the thunks lead. They are defined in preload/hooks.
void* allocate_at_entry(size_t size, uintptr_t second, uintptr_t third, size_t number) asm("heapmon.allocate_at_entry");
void* new_at_entry(size_t size, uintptr_t second, uintptr_t third, size_t number) asm("heapmon.new_at_entry");
void release_at_entry(void* block, uintptr_t second, uintptr_t third, size_t number) asm("heapmon.release_at_entry");
uintptr_t call_at_entry(const SavedCall& call, size_t number, Caller caller) asm("heapmon.call_at_entry");

}  // namespace heapmon
