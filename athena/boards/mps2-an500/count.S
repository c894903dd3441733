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
