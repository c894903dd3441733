/* Give this to the linker with -T, after the board's script. It lays out the arena, and fails the
   link if the layout is unsafe. README.md lists what the board's script defines. */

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
ASSERT(ABSOLUTE(__athena_data_start) == __athena_arena_start,
       "athena: the protected variables must begin at the arena's start");
ASSERT(__athena_bss_end <= __athena_arena_start + __athena_protected_size,
       "athena: the off-chip variables do not fit in the arena beside their counters");

/* The plug-in gives each file a zeroed variable, so these hold even for a program with none. */
ASSERT(!__athena_protects || DEFINED(__athena_instrumented),
       "athena: nothing is protected: no file was compiled with the plug-in");
ASSERT(!__athena_protects || ABSOLUTE(__athena_bss_end) > __athena_arena_start,
       "athena: nothing is protected: no object's name matches the linker script's patterns for the arena (CMake's end in .obj)");

SECTIONS {
  /* The linker would find these some place, where nothing initialises them or a heap grows. */
  .athena.unplaced : { *(.athena.constants) INPUT_SECTION_FLAGS(SHF_ALLOC & SHF_WRITE) *(*) }
  /* Makes the linker refuse any section that overlaps the heap or the counters. It starts a byte
     late, because the linker takes two sections with one start for overlays, and allows them. */
  .athena.heap ABSOLUTE(__athena_bss_end) + 1 (NOLOAD) : {
    . = MAX(ABSOLUTE(.), ABSOLUTE(__athena_arena_start + __athena_arena_size));
  }
}
ASSERT(SIZEOF(.athena.unplaced) == 0,
       "athena: the linker script has no place for a variable's section; -Wl,-M lists it under .athena.unplaced");

ASSERT(__athena_stack_top <= __athena_external, "athena: the stack must be on chip");
ASSERT(__athena_code_end <= __athena_external && athena_init < __athena_external,
       "athena: code and constants must be on chip");
ASSERT(__athena_data_load < __athena_external,
       "athena: the image of the initialised data must be on chip");
ASSERT(__athena_libc_heap_end <= __athena_external, "athena: the C library's heap must be on chip");
ASSERT((DEFINED(athena_aes_key) ? ABSOLUTE(athena_aes_key) : 0) < __athena_external &&
       (DEFINED(athena_chacha20_key) ? ABSOLUTE(athena_chacha20_key) : 0) < __athena_external &&
       (DEFINED(athena_pad_cache) ? ABSOLUTE(athena_pad_cache) : 0) < __athena_external,
       "athena: keys must be on chip: keep the data of libathena.a in on-chip RAM");
ASSERT((DEFINED(athena_smr) ? ABSOLUTE(athena_smr) : 0) < __athena_external &&
       (DEFINED(athena_buffer) ? ABSOLUTE(athena_buffer) : 0) < __athena_external,
       "athena: the mapping region must be on chip: keep the data of libathena.a in on-chip RAM");
