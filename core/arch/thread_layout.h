// Where glibc keeps a thread's descriptor, and a few things in it. On x86-64 the thread pointer is the descriptor's
// address, and the thread-local variables lie below it. On AArch64 the descriptor ends at the thread pointer, and they
// lie above it, so its distance from the top of the stack's mapping depends on the program.
#pragma once

#include <cstdint>

namespace heapmon {

#if defined(__x86_64__)
inline constexpr bool kAreThreadLocalsAbove = false;
inline constexpr uintptr_t kThreadHeaderBytes = 0x2c0;
inline constexpr uintptr_t kThreadVectorOffset = 8;  // From the thread pointer: its table of thread-local blocks.
#else
inline constexpr bool kAreThreadLocalsAbove = true;
inline constexpr uintptr_t kThreadHeaderBytes = 0xc0;
inline constexpr uintptr_t kThreadVectorOffset = 0;
#endif

// In the descriptor.
inline constexpr uintptr_t kThreadIdOffset = kThreadHeaderBytes + 0x10;  // -1 once it is joined.
// Where a robust mutex has its lock, from its link: always -32.
inline constexpr uintptr_t kRobustLockOffset = kThreadHeaderBytes + 0x28;
// The values of the first keys of pthread_key_create, and just after them a pointer to them.
inline constexpr uintptr_t kFirstKeysOffset = kThreadHeaderBytes + 0x50, kFirstKeysBytes = 512;

}  // namespace heapmon
