/* QEMU's mps2-an500. The program's variables go off chip, and the libraries' stay on it. */
ENTRY(reset_handler)

MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4M
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4M
  ARENA (rw) : ORIGIN = 0x60000000, LENGTH = 14M
  UNPROTECTED (rw) : ORIGIN = 0x60E00000, LENGTH = 2M
}

SECTIONS {
  .text : {
    KEEP(*(.vectors))
    __measure_start = .;
    *(.measure.* .text.audit_*)
    __measure_end = .;
    *(.text .text.*)
    KEEP(*(.init))
    KEEP(*(.fini))
    *(.rodata .rodata.*)
    *(.ARM.extab*)
    . = ALIGN(4);
    __preinit_array_start = .;
    KEEP(*(.preinit_array))
    __preinit_array_end = .;
    __init_array_start = .;
    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*) .init_array))
    __init_array_end = .;
    __fini_array_start = .;
    KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*) .fini_array))
    __fini_array_end = .;
  } > FLASH
  .ARM.exidx : {
    __exidx_start = .;
    *(.ARM.exidx*)
    __exidx_end = .;
  } > FLASH
  __athena_code_end = .;

  /* The stack is lowest, so that an overflow faults and corrupts nothing. */
  .stack (NOLOAD) : { . += 1M; } > RAM
  __athena_stack_top = .;

  .data : ALIGN(32) {
    __data_start = .;
    *(.athena.on_chip)
    *libathena.a:(.data .data.*)
    */arm-none-eabi/lib/thumb/*.a:(.data .data.*)
    */gcc/arm-none-eabi/*.a:(.data .data.*)
    */gcc/arm-none-eabi/*.o(.data .data.*)
    . = ALIGN(4);
    __data_end = .;
  } > RAM AT > FLASH
  __data_load = LOADADDR(.data);
  .bss (NOLOAD) : ALIGN(8) {
    __bss_start = .;
    *libathena.a:(.bss .bss.* COMMON)
    */arm-none-eabi/lib/thumb/*.a:(.bss .bss.* COMMON)
    */gcc/arm-none-eabi/*.a:(.bss .bss.* COMMON)
    */gcc/arm-none-eabi/*.o(.bss .bss.*)
    . = ALIGN(8);
    __bss_end = .;
  } > RAM AT > RAM
  /* On chip, because the arena's key does not survive a reset. */
  .noinit (NOLOAD) : { *(.noinit .noinit.*) } > RAM AT > RAM

  .athena.data : ALIGN(8) {
    __athena_data_start = .;
    *(.data .data.*)
    *(.athena.constants)
    . = ALIGN(4);
    __athena_data_end = .;
  } > ARENA AT > FLASH
  __athena_data_load = LOADADDR(.athena.data);
  .athena.bss (NOLOAD) : {
    *(.bss .bss.* COMMON)
    . = ALIGN(8);
    __athena_bss_end = .;
  } > ARENA AT > ARENA
  .athena.unprotected (NOLOAD) : { *(.athena.unprotected) } > UNPROTECTED

  /* Variables with any other section of their own. The first match wins, so this comes last. */
  .other : ALIGN(8) {
    INPUT_SECTION_FLAGS(SHF_ALLOC & SHF_WRITE) *(*)
    . = ALIGN(8);
  } > RAM AT > FLASH
  __other_start = ADDR(.other);
  __other_load = LOADADDR(.other);
  end = ADDR(.other) + SIZEOF(.other);
  __athena_libc_heap_end = ORIGIN(RAM) + LENGTH(RAM);

  __athena_arena_start = ORIGIN(ARENA);
  __athena_arena_size = LENGTH(ARENA);
  __flash_bytes = LOADADDR(.other) + SIZEOF(.other) - (__measure_end - __measure_start);
}
