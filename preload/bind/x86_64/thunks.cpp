#include "preload/bind/thunks.h"

namespace heapmon {

constexpr size_t kThunkBytes = 16;
static_assert(kThunksOfAKind == 384, "the assembly repeats this number");

[[gnu::visibility("hidden")]] extern char first_thunk asm("heapmon.thunks");

void* thunk(ThunkKind kind, size_t number) {
  return reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(&first_thunk) +
                                 (static_cast<size_t>(kind) * kThunksOfAKind + number) * kThunkBytes);
}

// In the order of ThunkKind.
asm(R"(
  .pushsection .text
  .balign 16
  .globl heapmon.thunks
  .hidden heapmon.thunks
  .type heapmon.thunks, @function
heapmon.thunks:
  .cfi_startproc
  .irp hook, allocate_at_entry, new_at_entry, release_at_entry
  .set .Lnumber, 0
  .rept 384
  endbr64
  mov $.Lnumber, %ecx
  jmp heapmon.\hook
  .balign 16
  .set .Lnumber, .Lnumber + 1
  .endr
  .endr

  .set .Lnumber, 0
  .rept 384
  endbr64
  push $.Lnumber
  .cfi_def_cfa_offset 16
  jmp .Lsave_and_call
  .balign 16
  .cfi_def_cfa_offset 8
  .set .Lnumber, .Lnumber + 1
  .endr

.Lsave_and_call:
  .cfi_def_cfa_offset 16
  push %rbp
  .cfi_def_cfa_offset 24
  .cfi_offset %rbp, -24
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  .irp saved, r11, r10, rax, r9, r8, rcx, rdx, rsi, rdi
  push %\saved
  .endr
  mov %rsp, %rdi
  mov 8(%rbp), %rsi
  lea 24(%rbp), %rdx
  mov (%rbp), %rcx
  and $-16, %rsp
  call heapmon.call_at_entry
  lea -72(%rbp), %rsp
  .irp saved, rdi, rsi, rdx, rcx, r8, r9, r10, r10, r11
  pop %\saved
  .endr
  pop %rbp
  .cfi_def_cfa %rsp, 16
  .cfi_restore %rbp
  lea 8(%rsp), %rsp
  .cfi_def_cfa_offset 8
  ret
  .cfi_endproc
  .size heapmon.thunks, . - heapmon.thunks
  .popsection
)");

}  // namespace heapmon
