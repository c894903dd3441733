// SPDX-License-Identifier: GPL-3.0-or-later
// Accesses that are left for the compiler to expand, such as bit-fields and atomics, work on bytes
// that are borrowed from the runtime. For an unprotected address those are the original, so a
// peripheral sees just the access that it would without ATHENA.
#ifndef ATHENA_BORROW_H
#define ATHENA_BORROW_H

#include "reference.h"

namespace athena {

// Surrounds a statement with the loan of `size` bytes. Gives the pointer to use for `address`.
inline tree borrow(gimple *statement, tree address, HOST_WIDE_INT size, bool is_written) {
  Code code(gimple_location(statement));
  address = code.value(as_pointer(address));
  tree borrowed =
      code.call("athena_borrow", ptr_type_node, {address, word(size), word(is_written)});
  code.insert_before(statement);
  code.call("athena_return", void_type_node, {address, borrowed, word(is_written)});
  code.insert_after(statement);
  return borrowed;
}

// Moves a reference's base as far as its bytes have moved, and keeps the rest of it.
inline void borrow_reference(gimple *statement, tree *reference, bool is_written) {
  expose(*reference);
  Extent extent = extent_of(*reference);
  tree borrowed = borrow(statement, extent.address, extent.size, is_written);
  tree distance = compute(MINUS_EXPR, borrowed, extent.address);
  *reference = unshare_expr(*reference);
  tree *base = reference;
  while (handled_component_p(*base)) base = &TREE_OPERAND(*base, 0);
  tree type = build_aligned_type(TREE_TYPE(*base), MIN(get_object_alignment(*base), 64));
  Code code(gimple_location(statement));
  tree start = code.value(as_pointer(compute(PLUS_EXPR, base_address(*base), distance)));
  code.insert_before(statement);
  tree moved = memory_at(type, start);
  TREE_THIS_VOLATILE(moved) = TREE_SIDE_EFFECTS(moved) = TREE_THIS_VOLATILE(*base);
  if (TREE_CODE(*base) == MEM_REF) {
    REF_REVERSE_STORAGE_ORDER(moved) = REF_REVERSE_STORAGE_ORDER(*base);
  }
  *base = moved;
  update_stmt(statement);
}

}  // namespace athena

#endif
