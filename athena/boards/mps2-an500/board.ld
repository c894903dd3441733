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
    *(.text .text.*)
    KEEP(*(.init))
    KEEP(*(.fini))
    *(.rodata .rodata.*)
    *(.ARM.extab*)
    . = ALIGN(4);
    __measure_start = .;
    *(.measure.*)
    __measure_end = .;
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
    */arm-none-eabi/*.a:(.data .data.*)
    *crt?.o(.data .data.*) *crtbegin.o(.data .data.*)
    . = ALIGN(4);
    __data_end = .;
  } > RAM AT > FLASH
  __data_load = LOADADDR(.data);
  .bss (NOLOAD) : ALIGN(8) {
    __bss_start = .;
    *libathena.a:(.bss .bss.* COMMON)
    */arm-none-eabi/*.a:(.bss .bss.* COMMON)
    *crt?.o(.bss .bss.*) *crtbegin.o(.bss .bss.*)
    . = ALIGN(8);
    __bss_end = .;
  } > RAM AT > RAM
  end = .;
  __athena_libc_heap_end = ORIGIN(RAM) + LENGTH(RAM);

  .athena.data : ALIGN(8) {
    __athena_data_start = .;
    *(.data .data.*)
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

  __athena_arena_start = ORIGIN(ARENA);
  __athena_arena_size = LENGTH(ARENA);
  __flash_bytes = LOADADDR(.athena.data) + SIZEOF(.athena.data) - (__measure_end - __measure_start);
}

/* The linker would put such a section between these, where nothing initialises it. */
ASSERT(__bss_start - __data_end < ALIGNOF(.bss) &&
       ADDR(.athena.bss) - __athena_data_end < ALIGNOF(.athena.bss),
       "athena: a variable has a section that board.ld does not know");
