#include "core/arch/stack_switch.h"

// The loader's resolver for thread-local variables counts on all 32 vector registers. It does not count on their
// scalable parts, which any system call discards.
asm(R"(
  .pushsection .text
  .arch_extension simd
  .balign 4
  .globl heapmon.call_on_stack
  .hidden heapmon.call_on_stack
  .type heapmon.call_on_stack, %function
heapmon.call_on_stack:
  .cfi_startproc
  stp x29, x30, [sp, #-96]!
  .cfi_def_cfa_offset 96
  .cfi_offset x29, -96
  .cfi_offset x30, -88
  mov x29, sp
  .cfi_def_cfa_register x29
  stp x19, x20, [sp, #16]
  stp x21, x22, [sp, #32]
  stp x23, x24, [sp, #48]
  stp x25, x26, [sp, #64]
  stp x27, x28, [sp, #80]

  sub sp, x2, #528
  mov x9, sp
  .irp four, v0.16b-v3.16b, v4.16b-v7.16b, v8.16b-v11.16b, v12.16b-v15.16b, v16.16b-v19.16b, v20.16b-v23.16b, v24.16b-v27.16b, v28.16b-v31.16b
  st1 {\four}, [x9], #64
  .endr
  mrs x10, fpsr
  str x10, [x9]
  blr x1
  mov x9, sp
  .irp four, v0.16b-v3.16b, v4.16b-v7.16b, v8.16b-v11.16b, v12.16b-v15.16b, v16.16b-v19.16b, v20.16b-v23.16b, v24.16b-v27.16b, v28.16b-v31.16b
  ld1 {\four}, [x9], #64
  .endr
  ldr x10, [x9]
  msr fpsr, x10

  mov sp, x29
  .cfi_def_cfa_register sp
  ldp x29, x30, [sp], #96
  .cfi_restore x29
  .cfi_restore x30
  .cfi_def_cfa_offset 0
  ret
  .cfi_endproc
  .size heapmon.call_on_stack, . - heapmon.call_on_stack
  .popsection
)");
