// The calls that the plug-in emits. Each takes any address, protected or not.
#ifndef ATHENA_ABI_H
#define ATHENA_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Expands `each(size, type)` for every width of a single load or store.
#define ATHENA_WIDTHS(each) each(1, uint8_t) each(2, uint16_t) each(4, uint32_t) each(8, uint64_t)

// An entry of the translation memoisation table, or of the TLB. The plug-in knows this layout. It
// masks interrupts from reading an entry until the last use of the address that it gave.
typedef struct {
  uintptr_t read_base;   // The block that loads may use.
  uintptr_t plaintext;   // Where that block's bytes are.
  uintptr_t write_base;  // The same block, but only once it is marked dirty.
  struct athena_slot *slot;
} athena_translation;

#define ATHENA_TLB_ENTRIES 256

#define ATHENA_DECLARE(size, type)                                            \
  type athena_load##size(const void *pointer);                                \
  void athena_store##size(void *pointer, type value);                         \
  type athena_memo_load##size(const void *pointer, athena_translation *memo); \
  void athena_memo_store##size(void *pointer, athena_translation *memo, type value);
ATHENA_WIDTHS(ATHENA_DECLARE)

void athena_tlb_fill(const void *pointer, bool write);

// A strip calls these three with interrupts masked. `primask` is what the mask was before it.
// The first translates some bytes and locks their block in `memo`. `span` is twice their number,
// plus 1 if they are to be written. It gives NULL if they straddle two blocks or may be the MPU's,
// or if the strip's other entries may have changed.
void *athena_memo_lock(void *pointer, athena_translation *memo, uint32_t span, uint32_t primask);
// Between these two, interrupts are let in and all entries stay as they are.
void athena_leave_strip(uint32_t primask);
void athena_resume_strip(void);

// As memmove and memset.
void athena_copy(void *destination, const void *source, size_t size);
void athena_fill(void *destination, int byte, size_t size);

// Gives the plaintext of protected bytes within one block, and masks interrupts until
// `athena_return`. For any others it gives `pointer` itself, whose use the fault handler finishes.
void *athena_borrow(void *pointer, size_t size, bool write);
void athena_return(void *pointer, const void *borrowed, bool write);

// Halts if the MPU no longer guards the arena.
void athena_check_guard(void);
// Halts if the variables of an instrumented file are in external memory, and not in the arena.
void athena_check_placement(const void *initialised, const void *zeroed);

// Instrumented code allocates from the off-chip heap. Precompiled code keeps the C library's.
void *athena_malloc(size_t size);
void *athena_calloc(size_t count, size_t size);
void *athena_realloc(void *pointer, size_t size);
void *athena_reallocarray(void *pointer, size_t count, size_t size);
void *athena_reallocf(void *pointer, size_t size);
void *athena_aligned_alloc(size_t alignment, size_t size);
void *athena_memalign(size_t alignment, size_t size);
int athena_posix_memalign(void **result, size_t alignment, size_t size);
void *athena_valloc(size_t size);
void *athena_pvalloc(size_t size);
char *athena_strdup(const char *text);
char *athena_strndup(const char *text, size_t limit);
wchar_t *athena_wcsdup(const wchar_t *text);

#endif
