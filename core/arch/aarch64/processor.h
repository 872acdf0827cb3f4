// The instructions of AArch64 that C++ has no words for. Include core/arch/processor.h instead.
#pragma once

#include <elf.h>
#include <linux/audit.h>
#include <sys/syscall.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace heapmon {

inline constexpr const char* kProcessorName = "AArch64";
inline constexpr uint32_t kAuditArchitecture = AUDIT_ARCH_AARCH64;

// Calls that only older processors have. These numbers belong to no call.
inline constexpr long kOldEpollWait = -2, kOldFork = -3, kOldPause = -4, kOldPoll = -5, kOldReadlink = -6,
                      kOldSelect = -7, kOldVfork = -8;

// The kernel chooses between these: see core/os/page_size.h.
inline constexpr size_t kSmallestPage = 4096, kLargestPage = 65536;
inline constexpr const char* kVdsoClockSymbol = "__kernel_clock_gettime";

inline long raw_system_call(long number, const std::array<long, 6>& arguments) {
  // Unoptimised or instrumented, reading an element is a call, which would overwrite the registers.
  const auto [a, b, c, d, e, f] = arguments;
  register long first asm("x0") = a;
  register long second asm("x1") = b;
  register long third asm("x2") = c;
  register long fourth asm("x3") = d;
  register long fifth asm("x4") = e;
  register long sixth asm("x5") = f;
  register long call asm("x8") = number;
  asm volatile("svc #0"
               : "+r"(first)
               : "r"(second), "r"(third), "r"(fourth), "r"(fifth), "r"(sixth), "r"(call)
               : "memory");
  return first;
}

// See start_task() in core/os/sandbox.h.
inline long raw_clone(unsigned long flags, void* stack_top, int (*entry)(void*), void* argument) {
  register unsigned long result asm("x0") = flags;
  register void* stack asm("x1") = stack_top;
  register long call asm("x8") = SYS_clone;
  register int (*kept_entry)(void*) asm("x9") = entry;
  register void* kept_argument asm("x10") = argument;
  asm volatile(
      "svc #0\n"
      "cbnz x0, 1f\n"
      "mov x0, x10\n"
      "blr x9\n"
      "mov x8, %[exit]\n"
      "svc #0\n"
      "1:"
      : "+r"(result)
      : "r"(stack), "r"(call), "r"(kept_entry), "r"(kept_argument), [exit] "i"(SYS_exit)
      : "memory");
  return static_cast<long>(result);
}

// Of a word that is not 0.
[[gnu::always_inline]] inline size_t highest_bit(uint64_t word) { return __builtin_clzll(word) ^ 63; }

template <class T>
[[gnu::always_inline]] inline void prefetch(const T& object) {
  const auto* start = reinterpret_cast<const char*>(&object);
#pragma GCC unroll 4
  for (size_t offset = 0; offset < sizeof object; offset += 64) __builtin_prefetch(start + offset);
  __builtin_prefetch(start + sizeof object - 1);
}

// `yield` does nothing on most cores. This waits about as long as x86's `pause`.
inline void relax_processor() { asm volatile("isb"); }

// Adds to two adjacent words, aligned to 16 bytes, with one store, so that a kill cannot come between them.
[[gnu::always_inline]] inline void add_to_pair(uint64_t& pair, uint64_t first, uint64_t second) {
  auto& words = reinterpret_cast<uint64_t(&)[2]>(pair);  // NOLINT(*-avoid-c-arrays)
  asm volatile("stp %1, %2, %0" : "=Q"(words) : "r"(words[0] + first), "r"(words[1] + second));
}

// The compiler would call memset.
template <class T>
[[gnu::always_inline]] inline void zero_in_place(T& object) {
  using Word [[gnu::may_alias]] = uint64_t;
  static_assert(alignof(T) >= sizeof(Word));
#pragma GCC unroll 32
  for (size_t i = 0; i < sizeof object / sizeof(Word); ++i) reinterpret_cast<volatile Word*>(&object)[i] = 0;
}

// For core/arch/string_functions.cpp. There are no string instructions, so its loops do the work.
inline bool copy_upward(char* /*target*/, const char* /*source*/, size_t /*size*/) { return false; }
inline bool fill(char* /*target*/, int /*value*/, size_t /*size*/) { return false; }

inline constexpr uint32_t kChosenFunctionRelocation = R_AARCH64_IRELATIVE;

// Whether a relocation of this type stores a symbol's address in a word.
constexpr bool stores_symbol_address(uint64_t type) {
  return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT || type == R_AARCH64_ABS64;
}

}  // namespace heapmon
