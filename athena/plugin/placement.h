// SPDX-License-Identifier: GPL-3.0-or-later
// Where the plug-in, and not the linker script, decides a variable's place.
#ifndef ATHENA_PLACEMENT_H
#define ATHENA_PLACEMENT_H

#include "gcc.h"

namespace athena {

inline bool is_named(tree declaration, const char *name) {
  return declaration && DECL_P(declaration) && DECL_NAME(declaration) &&
         id_equal(DECL_NAME(declaration), name);
}

// FreeRTOS takes its tasks' stacks from `ucHeap`, or from arrays of `StackType_t`.
inline bool holds_stacks(tree variable) {
  tree type = TREE_TYPE(variable);
  if (TREE_CODE(type) != ARRAY_TYPE) return false;
  return is_named(variable, "ucHeap") ||
         is_named(TYPE_NAME(strip_array_types(type)), "StackType_t");
}

inline void place_variable(void *declaration, void *) {
  tree variable = static_cast<tree>(declaration);
  if (!VAR_P(variable) || !TREE_STATIC(variable) || DECL_EXTERNAL(variable)) return;
  if (holds_stacks(variable) && !DECL_SECTION_NAME(variable)) {
    DECL_COMMON(variable) = 0;
    set_decl_section_name(variable, ".athena.on_chip");
  }
}

}  // namespace athena

#endif
