/* Give this to the linker beside the board's script. It lays out the arena, and fails the link if
   anything that must be trusted is off chip. README.md lists what the board's script defines. */

__athena_external = 0x60000000;
EXTERN(athena_init)

/* A multiple of 16 blocks keeps MST's directory aligned to its MPU regions. */
__athena_blocks = __athena_arena_size / (__athena_block_size + __athena_record_size + 8) & ~15;
__athena_protected_size = __athena_blocks * __athena_block_size;
__athena_directory = __athena_arena_start + __athena_protected_size;
__athena_counters = __athena_directory + __athena_blocks * __athena_record_size;

__athena_guard_size = 1 << LOG2CEIL(__athena_arena_size);
ASSERT(__athena_arena_start >= __athena_external && __athena_arena_start < 0xE0000000,
       "athena: the arena must lie in external memory, from 0x60000000 to 0xDFFFFFFF");
ASSERT(__athena_arena_size >= 0x10000 && __athena_arena_start % __athena_guard_size == 0 &&
       __athena_arena_size % (__athena_guard_size / 8) == 0,
       "athena: the arena must be 5 to 8 eighths of an aligned power of two, and 64 KiB or more");
ASSERT(__athena_data_start >= __athena_arena_start &&
       __athena_bss_end <= __athena_arena_start + __athena_protected_size,
       "athena: the off-chip variables do not fit in the arena beside their counters");

ASSERT(__athena_stack_top <= __athena_external, "athena: the stack must be on chip");
ASSERT(__athena_code_end <= __athena_external && athena_init < __athena_external,
       "athena: code and constants must be on chip");
ASSERT(__athena_data_load < __athena_external,
       "athena: the image of the initialised data must be on chip");
ASSERT(__athena_libc_heap_end <= __athena_external, "athena: the C library's heap must be on chip");
ASSERT((DEFINED(athena_aes_key) ? ABSOLUTE(athena_aes_key) : 0) < __athena_external &&
       (DEFINED(athena_pad_cache) ? ABSOLUTE(athena_pad_cache) : 0) < __athena_external,
       "athena: keys must be on chip: keep the data of libathena.a in on-chip RAM");
ASSERT((DEFINED(athena_smr) ? ABSOLUTE(athena_smr) : 0) < __athena_external &&
       (DEFINED(athena_buffer) ? ABSOLUTE(athena_buffer) : 0) < __athena_external,
       "athena: the mapping region must be on chip: keep the data of libathena.a in on-chip RAM");
