#include "core/arch/stack_switch.h"

#include <cpuid.h>

#include <array>
#include <cstdint>

#include "core/base/atomic.h"

namespace heapmon {
namespace {

// x87, SSE, AVX and AVX-512. No function that heapmon calls uses the large tile registers.
constexpr uint32_t kSavedComponents = 0xe7;
constexpr size_t kHeaderWord = 512 / 8, kHeaderWords = 64 / 8, kAreaWords = 2688 / 8;

enum class Saving : uint8_t { unknown, fxsave, xsave, xsavec };
Saving saving;

Saving find_saving() {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  __cpuid(1, eax, ebx, ecx, edx);
  if ((ecx & bit_OSXSAVE) == 0) return Saving::fxsave;
  // This form passes over the registers that the thread has not used.
  __cpuid_count(0xd, 1, eax, ebx, ecx, edx);
  return (eax & bit_XSAVEC) != 0 ? Saving::xsavec : Saving::xsave;
}

}  // namespace

[[gnu::used]] void call_keeping_vectors(void* argument, void (*work)(void*)) asm("heapmon.call_keeping_vectors");
void call_keeping_vectors(void* argument, void (*work)(void*)) {
  if (load_relaxed(saving) == Saving::unknown) store_relaxed(saving, find_saving());
  alignas(64) std::array<uint64_t, kAreaWords> area;
  if (load_relaxed(saving) == Saving::fxsave) {
    asm volatile("fxsave64 %0" : "=m"(area));
    work(argument);
    asm volatile("fxrstor64 %0" : : "m"(area));
    return;
  }
  for (size_t word = kHeaderWord; word < kHeaderWord + kHeaderWords; ++word) area[word] = 0;
  if (load_relaxed(saving) == Saving::xsavec) {
    asm volatile("xsavec64 %0" : "+m"(area) : "a"(kSavedComponents), "d"(0));
  } else {
    asm volatile("xsave64 %0" : "+m"(area) : "a"(kSavedComponents), "d"(0));
  }
  work(argument);
  asm volatile("xrstor64 %0" : : "m"(area), "a"(kSavedComponents), "d"(0));
}

asm(R"(
  .pushsection .text
  .globl heapmon.call_on_stack
  .hidden heapmon.call_on_stack
  .type heapmon.call_on_stack, @function
heapmon.call_on_stack:
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  push %rbx
  push %r12
  push %r13
  push %r14
  push %r15
  mov %rdx, %rsp
  call heapmon.call_keeping_vectors
  leave
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc
  .size heapmon.call_on_stack, . - heapmon.call_on_stack
  .popsection
)");

}  // namespace heapmon
