#include "preload/bind/thunks.h"

namespace heapmon {

constexpr size_t kThunkBytes = 8;
static_assert(kThunksOfAKind == 384 && sizeof(SavedCall) == 56 && sizeof(Caller) == 24,
              "the assembly repeats these numbers");

[[gnu::visibility("hidden")]] extern char first_thunk asm("heapmon.thunks");

void* thunk(ThunkKind kind, size_t number) {
  return reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(&first_thunk) +
                                 (static_cast<size_t>(kind) * kThunksOfAKind + number) * kThunkBytes);
}

// In the order of ThunkKind. No caller counts on x16 and x17, since the linker's stubs use them.
asm(R"(
  .pushsection .text
  .balign 8
  .globl heapmon.thunks
  .hidden heapmon.thunks
  .type heapmon.thunks, %function
heapmon.thunks:
  .cfi_startproc
  .irp hook, allocate_at_entry, new_at_entry, release_at_entry
  .set .Lnumber, 0
  .rept 384
  mov x3, #.Lnumber
  b heapmon.\hook
  .set .Lnumber, .Lnumber + 1
  .endr
  .endr

  .set .Lnumber, 0
  .rept 384
  mov x17, #.Lnumber
  b .Lsave_and_call
  .set .Lnumber, .Lnumber + 1
  .endr

.Lsave_and_call:
  stp x29, x30, [sp, #-192]!
  .cfi_def_cfa_offset 192
  .cfi_offset x29, -192
  .cfi_offset x30, -184
  stp x0, x1, [sp, #16]     // The SavedCall.
  stp x2, x3, [sp, #32]
  stp x4, x5, [sp, #48]
  stp x0, x18, [sp, #64]
  stp x6, x7, [sp, #80]
  stp x8, x9, [sp, #96]
  stp x10, x11, [sp, #112]
  stp x12, x13, [sp, #128]
  stp x14, x15, [sp, #144]
  add x16, sp, #192
  stp x16, x29, [sp, #160]  // The Caller.
  str x30, [sp, #176]
  mov x29, sp
  add x0, sp, #16
  mov x1, x17
  add x2, sp, #160
  bl heapmon.call_at_entry
  ldr x1, [sp, #24]
  ldp x2, x3, [sp, #32]
  ldp x4, x5, [sp, #48]
  ldr x18, [sp, #72]
  ldp x6, x7, [sp, #80]
  ldp x8, x9, [sp, #96]
  ldp x10, x11, [sp, #112]
  ldp x12, x13, [sp, #128]
  ldp x14, x15, [sp, #144]
  ldp x29, x30, [sp], #192
  .cfi_restore x29
  .cfi_restore x30
  .cfi_def_cfa_offset 0
  ret
  .cfi_endproc
  .size heapmon.thunks, . - heapmon.thunks
  .popsection
)");

}  // namespace heapmon
