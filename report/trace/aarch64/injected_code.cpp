// The code that is put into the target, on AArch64. It is position independent, and only ever copied.
//
// No instruction restores every register and jumps, so a thread that has no tracer goes back by rt_sigreturn. The
// signal's frame for that is too large for a small stack, so the code makes it in the mailbox, which stays if the
// tracer has gone. processor.cpp checks the numbers here against its structures.
asm(R"(
  .pushsection .rodata
  .balign 8
  .set FUNCTION, 8;  .set RESULT_TO, 64;  .set RESULT, 72;  .set DESCRIPTORS, 80;  .set MAILBOX_BYTES, 32768
  .set OWN_MASK, 24; .set WORKING_MASK, 32; .set MAILBOX, 40; .set ERROR, 48
  .set FIRST_ARGUMENT, 56; .set RESUMES_SLEEP, 64; .set RECORD_BYTES, 72; .set REGISTERS, 80
  .set FRAME_STACK_FLAGS, 152; .set FRAME_MASK, 168; .set FRAME_REGISTERS, 312; .set FRAME_BYTES, 1120
  .set STACK_BYTES, 0x40000
  .globl heapmon_code_begin, heapmon_code_checkpoint, heapmon_code_slept, heapmon_code_transferred, heapmon_code_end
  .hidden heapmon_code_begin, heapmon_code_checkpoint, heapmon_code_slept, heapmon_code_transferred, heapmon_code_end
  .macro system_call number
  mov x8, #\number
  svc #0
  .endm

heapmon_code_begin:
  mov x19, sp                           // The WayBack.
  mov x24, #0                           // The signal's frame.
  add x1, x19, #WORKING_MASK
  bl .Lset_mask
  mov x1, #MAILBOX_BYTES
  bl .Lmap
  tbnz x0, #63, .Lrecord_error
  mov x23, x0
  add x24, x0, #MAILBOX_BYTES / 2
  bl .Lmake_frame
  mov x1, #STACK_BYTES
  bl .Lmap
  tbnz x0, #63, .Lrecord_error
  add sp, x0, #STACK_BYTES
  ldr x9, [x19]
  blr x9                                // __errno_location
  mov x20, x0
  ldr w21, [x0]

  add x0, x19, #MAILBOX                 // Holds the pthread_t for a moment.
  ldp x9, x1, [x0]                      // See Departure::to_load.
  cmp x1, #0
  csel x0, x9, x0, ne
  adr x2, .Lhelper
  mov x3, x23
  ldr x9, [x19, #8]
  blr x9                                // pthread_create
  sxtw x22, w0
  cbnz x22, .Lrestore
  ldr x0, [x19, #MAILBOX]
  ldr x9, [x19, #16]
  blr x9                                // pthread_detach
  str x23, [x19, #MAILBOX]
.Lrestore:
  str w21, [x20]
  sub x0, sp, #STACK_BYTES
  mov sp, x19
  mov x1, #STACK_BYTES
  system_call 215                       // munmap
  neg x0, x22
.Lrecord_error:
  neg x0, x0
  str x0, [x19, #ERROR]
  ldr x0, [x19, #FIRST_ARGUMENT]
  ldr x7, [x19, #REGISTERS + 7 * 8]
  system_call 172                       // getpid
heapmon_code_checkpoint:
  cbnz x24, .Lgo_back
.Lgo_back_by_stack:
  ldr x0, [x19, #RECORD_BYTES]
  add x0, x0, #FRAME_BYTES
  sub sp, sp, x0
  mov x24, sp
  bl .Lmake_frame
.Lgo_back:
  ldr x9, [x19, #RESUMES_SLEEP]         // rt_sigreturn would make the kernel forget how much of it is left.
  cbz x9, .Lreturn_from_signal
  add x1, x19, #OWN_MASK
  bl .Lset_mask
  system_call 128                       // restart_syscall
heapmon_code_slept:
  str x0, [x24, #FRAME_REGISTERS]
.Lreturn_from_signal:
  mov sp, x24
  system_call 139                       // rt_sigreturn

.Lmake_frame:                           // At x24.
  mov x0, #3                            // The kernel refuses these flags, and keeps the thread's signal stack.
  str x0, [x24, #FRAME_STACK_FLAGS]
  ldr x0, [x19, #OWN_MASK]
  str x0, [x24, #FRAME_MASK]
  add x0, x19, #REGISTERS
  add x1, x24, #FRAME_REGISTERS
  mov x2, #36 * 8
  mov x9, x30
  bl .Lcopy
  mov x30, x9
  mrs x2, fpsr
  mrs x3, fpcr
  stp w2, w3, [x1], #8
  .irp four, v0.16b-v3.16b, v4.16b-v7.16b, v8.16b-v11.16b, v12.16b-v15.16b, v16.16b-v19.16b, v20.16b-v23.16b, v24.16b-v27.16b, v28.16b-v31.16b
  st1 {\four}, [x1], #64
  .endr
  ldr x2, [x19, #RECORD_BYTES]
.Lcopy:                                 // x2 bytes from x0 to x1.
  ldr x3, [x0], #8
  str x3, [x1], #8
  subs x2, x2, #8
  b.ne .Lcopy
  ret

.Lset_mask:                             // To the set at x1.
  mov x0, #2                            // SIG_SETMASK
  mov x2, #0
  mov x3, #8
  system_call 135                       // rt_sigprocmask
  ret

.Lmap:                                  // x1 bytes; the result is negative on failure.
  mov x0, #0
  mov x2, #3                            // PROT_READ | PROT_WRITE
  mov x3, #0x22                         // MAP_PRIVATE | MAP_ANONYMOUS
  mov x4, #-1
  mov x5, #0
  system_call 222                       // mmap
  ret

.Lhelper:
  hint #34                              // bti c
  stp x19, x30, [sp, #-32]!
  mov x19, x0
.Lidle:
  mov x9, #0                            // Naps, each 20 microseconds longer than the last: 3 s in all.
  mov x10, #550
  mov x11, #20000
.Lpoll:
  ldar x0, [x19]
  cmp x0, #1                            // asked
  b.eq .Lserve
  add x9, x9, x11
  stp xzr, x9, [sp, #16]
  mov x0, #1                            // CLOCK_MONOTONIC
  mov x1, #0
  add x2, sp, #16
  mov x3, #0
  system_call 115                       // clock_nanosleep
  subs x10, x10, #1
  b.ne .Lpoll
  b .Lleave                             // With no naps left, so the mailbox stays.
.Lserve:
  ldr x9, [x19, #FUNCTION]
  cbz x9, .Lleave
  ldp x0, x1, [x19, #FUNCTION + 8]
  ldp x2, x3, [x19, #FUNCTION + 24]
  ldp x4, x5, [x19, #FUNCTION + 40]
  blr x9
  str x0, [x19, #RESULT]
  ldr x1, [x19, #RESULT_TO]
  cbz x1, .Lserved
  str w0, [x1]
.Lserved:
  stlr xzr, [x19]                       // idle
  b .Lidle
.Lleave:
  mov x9, #DESCRIPTORS + 22
.Lclose:
  ldrh w0, [x19, x9]
  cbz w0, .Lclosed
  ldr w0, [x19, x0]
  system_call 57                        // close
.Lclosed:
  sub x9, x9, #2
  cmp x9, #DESCRIPTORS
  b.hs .Lclose
  mov x0, #2                            // left
  stlr x0, [x19]
  mov x0, x19
  ldp x19, x30, [sp], #32
  cbz x10, .Lreturn
  mov x1, #MAILBOX_BYTES
  system_call 215                       // munmap
.Lreturn:
  ret

  svc #0                                // The rest of a transfer.
heapmon_code_transferred:
  mov x19, sp
  ldr x1, [x19, #REGISTERS]
  bic x0, x0, x0, asr #63               // An error adds nothing.
  add x0, x0, x1
  str x0, [x19, #REGISTERS]
  b .Lgo_back_by_stack
heapmon_code_end:
  .purgem system_call
  .popsection
)");
