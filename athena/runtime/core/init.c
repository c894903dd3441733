#include "access.h"
#include "athena.h"
#include "cipher.h"
#include "mpu.h"

// For athena.ld, which lays out the arena.
__asm(".global __athena_block_size, __athena_record_size, __athena_protects\n"
      ".set __athena_protects, " QUOTE(PROTECTS) "\n"
      ".set __athena_block_size, " QUOTE(BLOCK_SIZE) "\n"
      ".set __athena_record_size, " QUOTE(RECORD_SIZE));

static void check_place(const void *variables) {
  if ((uintptr_t)variables >= EXTERNAL_START && !is_protected(variables)) {
    athena_board_halt(
        "the linker script puts a file's variables in external memory outside the arena, as "
        "plaintext; put them in the arena or on chip, or mark them ATHENA_UNPROTECTED",
        (uintptr_t)variables, 0);
  }
}

void athena_check_placement(const void *initialised, const void *zeroed) {
  check_place(initialised);
  check_place(zeroed);
}

void athena_init(void) {
  if (MODE_IS(off)) {
    athena_fill(__athena_data_end, 0, __athena_bss_end - __athena_data_end);
  } else {
    uintptr_t stack = (uintptr_t)__builtin_frame_address(0);
    if (stack >= EXTERNAL_START) athena_board_halt("the stack is off chip", stack, 0);
    if (athena_guard.is_set) athena_board_halt("athena_init was called twice", 0, 0);
    athena_cipher_init();
    athena_mpu_init();
  }
  athena_copy(__athena_data_start, __athena_data_load, __athena_data_end - __athena_data_start);
  athena_flush();
}
