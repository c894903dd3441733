// Counts the calls into the library that count.flags sends here. report.c knows a counter's length.
  .syntax unified
  .thumb

  .macro counter name
  .section .measure.\name, "ax", %progbits
  .global __wrap_\name
  .thumb_func
__wrap_\name:
  ldr ip, =report_calls
  push {r0}
  ldr r0, [ip]
  adds r0, #1
  str r0, [ip]
  pop {r0}
  b.w __real_\name
  .ltorg
  .endm

  .irp size, 1, 2, 4, 8
  counter athena_load\size
  counter athena_store\size
  counter athena_memo_load\size
  counter athena_memo_store\size
  .endr
  counter athena_memo_lock
  counter athena_copy
  counter athena_fill
  counter athena_borrow
  counter athena_return
  counter athena_tlb_fill

// See audit.h. report.c knows this one's length too.
  .section .measure.athena_write_block, "ax", %progbits
  .global __wrap_athena_write_block
  .thumb_func
__wrap_athena_write_block:
  push {r0, r1, r2, lr}
  bl audit_write
  pop {r0, r1, r2, lr}
  b.w __real_athena_write_block
