// The instructions of x86-64 that C++ has no words for. Include core/arch/processor.h instead.
#pragma once

#include <elf.h>
#include <linux/audit.h>
#include <sys/syscall.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace heapmon {

inline constexpr const char* kProcessorName = "x86-64";
inline constexpr uint32_t kAuditArchitecture = AUDIT_ARCH_X86_64;

// Calls that newer processors do without.
inline constexpr long kOldEpollWait = SYS_epoll_wait, kOldFork = SYS_fork, kOldPause = SYS_pause, kOldPoll = SYS_poll,
                      kOldReadlink = SYS_readlink, kOldSelect = SYS_select, kOldVfork = SYS_vfork;

// The kernel chooses between these: see core/os/page_size.h.
inline constexpr size_t kSmallestPage = 4096, kLargestPage = 4096;
inline constexpr const char* kVdsoClockSymbol = "__vdso_clock_gettime";

inline long raw_system_call(long number, const std::array<long, 6>& arguments) {
  long result = 0;
  // Unoptimised or instrumented, reading an element is a call, which would overwrite the registers.
  const long first = arguments[0], second = arguments[1], third = arguments[2];
  const long for_r10 = arguments[3], for_r8 = arguments[4], for_r9 = arguments[5];
  register long fourth asm("r10") = for_r10;
  register long fifth asm("r8") = for_r8;
  register long sixth asm("r9") = for_r9;
  asm volatile("syscall"
               : "=a"(result)
               : "a"(number), "D"(first), "S"(second), "d"(third), "r"(fourth), "r"(fifth), "r"(sixth)
               : "rcx", "r11", "memory");
  return result;
}

// See start_task() in core/os/sandbox.h.
inline long raw_clone(unsigned long flags, void* stack_top, int (*entry)(void*), void* argument) {
  long result = 0;
  register int (*kept_entry)(void*) asm("r12") = entry;
  register void* kept_argument asm("r13") = argument;
  asm volatile(
      "syscall\n"
      "test %%rax, %%rax\n"
      "jnz 1f\n"
      "mov %%r13, %%rdi\n"
      "call *%%r12\n"
      "mov %%eax, %%edi\n"
      "mov %[exit], %%eax\n"
      "syscall\n"
      "1:"
      : "=a"(result)
      : "a"(SYS_clone), "D"(flags), "S"(stack_top), "r"(kept_entry), "r"(kept_argument), [exit] "i"(SYS_exit)
      : "rcx", "r11", "memory");
  return result;
}

// Of a word that is not 0. GCC's builtin counts from the other end, and does not always undo that.
[[gnu::always_inline]] inline size_t highest_bit(uint64_t word) {
  asm("bsr %0, %0" : "+r"(word) : : "cc");
  return word;
}

template <class T>
[[gnu::always_inline]] inline void prefetch(const T& object) {
  const auto* start = reinterpret_cast<const char*>(&object);
#pragma GCC unroll 4
  for (size_t offset = 0; offset < sizeof object; offset += 64) __builtin_prefetch(start + offset);
  __builtin_prefetch(start + sizeof object - 1);
}

inline void relax_processor() { __builtin_ia32_pause(); }

// Adds to two adjacent words, aligned to 16 bytes, with one store, so that a kill cannot come between them. That takes
// a vector register, which the hook's caller must find as it was.
[[gnu::always_inline]] inline void add_to_pair(uint64_t& pair, uint64_t first, uint64_t second) {
  std::array<uint64_t, 2> saved;
  static constexpr uint64_t kOne = 1;  // From memory, it takes no register.
  const uint64_t& addend = __builtin_constant_p(first) != 0 && first == 1 ? kOne : first;
  asm volatile(
      "movups %%xmm15, %[saved]\n"
      "movq %[first], %%xmm15\n"
      "movhps %[second], %%xmm15\n"
      "paddq %[pair], %%xmm15\n"
      "movaps %%xmm15, %[pair]\n"
      "movups %[saved], %%xmm15"
      : [pair] "+m"(reinterpret_cast<uint64_t(&)[2]>(pair)), [saved] "=m"(saved)  // NOLINT(*-avoid-c-arrays)
      : [first] "m"(addend), [second] "m"(second));
}

// The compiler would choose a string instruction, which takes longer to start than these stores do to finish.
template <class T>
[[gnu::always_inline]] inline void zero_in_place(T& object) {
  using Word [[gnu::may_alias]] = uint64_t;
  static_assert(alignof(T) >= sizeof(Word));
#pragma GCC unroll 32
  for (size_t i = 0; i < sizeof object / sizeof(Word); ++i) reinterpret_cast<volatile Word*>(&object)[i] = 0;
}

// For core/arch/string_functions.cpp. These return false where a loop does as well.
inline bool copy_upward(char* target, const char* source, size_t size) {
  asm volatile("rep movsb" : "+D"(target), "+S"(source), "+c"(size) : : "memory");
  return true;
}
inline bool fill(char* target, int value, size_t size) {
  asm volatile("rep stosb" : "+D"(target), "+c"(size) : "a"(value) : "memory");
  return true;
}

inline constexpr uint32_t kChosenFunctionRelocation = R_X86_64_IRELATIVE;

// Whether a relocation of this type stores a symbol's address in a word.
constexpr bool stores_symbol_address(uint64_t type) {
  return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64;
}

}  // namespace heapmon
