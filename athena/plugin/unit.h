// SPDX-License-Identifier: GPL-3.0-or-later
// What is added to the end of each file's assembly.
#ifndef ATHENA_UNIT_H
#define ATHENA_UNIT_H

#include "gcc.h"

namespace athena {

inline bool is_defined_here(tree name) {
  symtab_node *node = symtab_node::get_for_asmname(name);
  return node && !DECL_EXTERNAL(node->decl);
}

// Renaming the symbol covers calls, pointers in tables, and the calls that GCC itself makes up.
inline void redirect_allocators() {
  for (const char *name :
       {"malloc", "calloc", "realloc", "reallocarray", "reallocf", "aligned_alloc", "memalign",
        "posix_memalign", "valloc", "pvalloc", "strdup", "strndup", "wcsdup"}) {
    tree symbol = maybe_get_identifier(name);
    if (symbol && TREE_SYMBOL_REFERENCED(symbol) && !is_defined_here(symbol)) {
      fprintf(asm_out_file, "\t.set %s, athena_%s\n", name, name);
    }
  }
}

// The C++ library allocates for its containers. This makes the linker take the runtime's `new`
// before it comes to that library's.
inline void require_operator_new() {
  if (!lang_GNU_CXX()) return;
  symtab_node *node;
  FOR_EACH_SYMBOL(node) {
    if (!DECL_EXTERNAL(node->decl) || !DECL_ASSEMBLER_NAME_SET_P(node->decl)) continue;
    for (const char *prefix : {"_Zn", "_ZSt", "_ZNSt", "_ZNKSt"}) {
      if (!startswith(node->asm_name(), prefix)) continue;
      fputs("\t.global athena_operator_new\n", asm_out_file);
      return;
    }
  }
}

// Only the linker script decides where a file's variables go, so a mark goes wherever they do.
// athena.ld fails the link if no mark is in the arena, and a constructor checks each one.
inline void mark_variables() {
  fputs(R"(
  .pushsection .data.athena_mark, "aw", %progbits
.Lathena_data:
  .popsection
  .pushsection .bss.athena_mark, "aw", %nobits
  .weak __athena_instrumented
__athena_instrumented:
.Lathena_bss:
  .space 1
  .popsection
  .pushsection .text.athena_mark, "ax", %progbits
  .syntax unified
  .balign 2
  .thumb_func
athena_check_file:
  movw r0, #:lower16:.Lathena_data
  movt r0, #:upper16:.Lathena_data
  movw r1, #:lower16:.Lathena_bss
  movt r1, #:upper16:.Lathena_bss
  b.w athena_check_placement
  .popsection
  .pushsection .init_array, "aw", %init_array
  .balign 4
  .word athena_check_file(target1)
  .popsection
)",
        asm_out_file);
}

inline void finish_unit(void *, void *) {
  if (!asm_out_file || flag_syntax_only) return;
  redirect_allocators();
  require_operator_new();
  mark_variables();
}

}  // namespace athena

#endif
