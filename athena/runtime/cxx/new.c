// C++'s `operator new`, off chip, by its mangled names. The library's other forms call these, and
// its `delete` calls `free`. They are weak, so that firmware may still define its own.
#include "../abi.h"
#include "../core/config.h"

// A plain build keeps the library's.
#if PROTECTS

typedef void new_handler(void);
new_handler *get_new_handler(void) __asm("_ZSt15get_new_handlerv");
__attribute__((noreturn)) void throw_bad_alloc(void) __asm("_ZSt17__throw_bad_allocv");

__attribute__((weak)) void *new_object(size_t size) __asm("_Znwj");
__attribute__((weak)) void *new_aligned(size_t size,
                                        size_t alignment) __asm("_ZnwjSt11align_val_t");

// Exceptions pass through these.
#pragma GCC optimize("exceptions")

// plugin/unit.h refers to this.
void *athena_operator_new(size_t size, size_t alignment) {
  for (;;) {
    void *pointer = athena_memalign(alignment, size);
    if (pointer) return pointer;
    new_handler *handler = get_new_handler();
    if (!handler) throw_bad_alloc();
    handler();
  }
}

void *new_object(size_t size) { return athena_operator_new(size, 8); }
void *new_aligned(size_t size, size_t alignment) { return athena_operator_new(size, alignment); }

#endif
