// SPDX-License-Identifier: GPL-3.0-or-later
// Calls that touch the caller's memory with no load or store that the pass could see.
#ifndef ATHENA_CALLS_H
#define ATHENA_CALLS_H

#include "borrow.h"

namespace athena {

inline std::string callee_name(gcall *call) {
  tree callee = gimple_call_fndecl(call);
  if (!callee || !DECL_EXTERNAL(callee)) return "";
  std::string name = IDENTIFIER_POINTER(DECL_ASSEMBLER_NAME(callee));
  if (name[0] == '*') name.erase(0, 1);
  return startswith(name.c_str(), "__builtin_") ? name.substr(strlen("__builtin_")) : name;
}

// The new callee is no built-in, so GCC will neither expand it inline nor assume what it touches.
inline void retarget(gcall *call, const std::string &name) {
  gimple_call_set_nothrow(call, gimple_call_nothrow_p(call));
  gimple_call_set_fndecl(call, declare(name, gimple_call_fntype(call)));
  gimple_call_reset_alias_info(call);
  update_stmt(call);
}

inline bool passes_off_chip_pointer(gcall *call) {
  for (unsigned i = 0; i < gimple_call_num_args(call); i++) {
    tree argument = gimple_call_arg(call, i);
    if (POINTER_TYPE_P(TREE_TYPE(argument)) && may_point_off_chip(argument)) return true;
  }
  return false;
}

inline bool is_string_builtin(gcall *call) {
  if (!gimple_call_builtin_p(call, BUILT_IN_NORMAL)) return false;
  for (const char *prefix : {"mem", "str", "stp", "bzero", "bcmp", "bcopy", "index", "rindex"}) {
    if (startswith(callee_name(call).c_str(), prefix)) return true;
  }
  return false;
}

// The bytes of an atomic built-in's variable, or 0 for any other call. One that is wider than a
// word is a call of the firmware's own function, which makes its own accesses.
inline HOST_WIDE_INT atomic_width(gcall *call, const std::string &name) {
  HOST_WIDE_INT width = 0;
  if (gimple_call_internal_p(call, IFN_ATOMIC_COMPARE_EXCHANGE)) {
    width = tree_to_shwi(gimple_call_arg(call, 3)) & 255;
  } else if (!gimple_call_builtin_p(call, BUILT_IN_NORMAL)) {
    return 0;
  } else if (name == "__atomic_test_and_set" || name == "__atomic_clear") {
    width = 1;
  } else if (startswith(name.c_str(), "__atomic_") || startswith(name.c_str(), "__sync_")) {
    width = atoi(name.substr(name.rfind('_') + 1).c_str());
  }
  return width <= 4 ? width : 0;
}

// A fault during the loan could evict the borrowed block, so the expected value goes through the
// stack. It is written back only if the exchange fails.
inline void separate_expected(gcall *call, HOST_WIDE_INT width) {
  tree expected = gimple_call_arg(call, 1);
  if (!may_point_off_chip(expected)) return;
  tree copy = create_tmp_var(unsigned_type_node, "expected");
  TREE_ADDRESSABLE(copy) = 1;
  tree on_chip = build_fold_addr_expr(copy);
  if (!gimple_call_lhs(call)) gimple_call_set_lhs(call, make_ssa_name(boolean_type_node, call));
  Code code(gimple_location(call));
  code.call("athena_copy", void_type_node,
            {as_pointer(on_chip), as_pointer(expected), word(width)});
  code.insert_before(call);
  gimple_call_set_arg(call, 1, on_chip);
  tree size = compute(MULT_EXPR, compute(MINUS_EXPR, word(1), gimple_call_lhs(call)), word(width));
  code.call("athena_copy", void_type_node, {as_pointer(expected), as_pointer(on_chip), size});
  code.insert_after(call);
}

// Whatever any other built-in touches is left to the fault handler.
inline void redirect_call(gcall *call) {
  std::string name = callee_name(call);
  if (!passes_off_chip_pointer(call)) return;
  // GCC has its own forms, such as memcmp_eq, of comparisons that are only tested for zero.
  if (is_string_builtin(call)) return retarget(call, name.substr(0, name.rfind("_eq")));
  HOST_WIDE_INT width = atomic_width(call, name);
  if (!width || !may_point_off_chip(gimple_call_arg(call, 0))) return;
  if (startswith(name.c_str(), "__atomic_compare_exchange")) separate_expected(call, width);
  bool is_written = !startswith(name.c_str(), "__atomic_load");
  gimple_call_set_arg(call, 0, borrow(call, gimple_call_arg(call, 0), width, is_written));
  gimple_call_reset_alias_info(call);
  update_stmt(call);
}

}  // namespace athena

#endif
