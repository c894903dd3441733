/* ST's STM32H743I-EVAL. The program's variables go to the SDRAM, and the libraries' stay on chip. */
ENTRY(reset_handler)

MEMORY {
  FLASH (rx) : ORIGIN = 0x08000000, LENGTH = 2M
  DTCM (rw) : ORIGIN = 0x20000000, LENGTH = 128K
  RAM (rw) : ORIGIN = 0x24000000, LENGTH = 512K
  ARENA (rw) : ORIGIN = 0xD0000000, LENGTH = 28M
  UNPROTECTED (rw) : ORIGIN = 0xD1C00000, LENGTH = 4M
}

SECTIONS {
  .text : {
    __vectors = .;
    KEEP(*(.vectors))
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

  __athena_stack_top = ORIGIN(DTCM) + LENGTH(DTCM);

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
  .noinit (NOLOAD) : { *(.noinit .noinit.*) . = ALIGN(8); end = .; } > RAM AT > RAM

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

  __athena_libc_heap_end = ORIGIN(RAM) + LENGTH(RAM);

  __athena_arena_start = ORIGIN(ARENA);
  __athena_arena_size = LENGTH(ARENA);
}
