// SPDX-License-Identifier: GPL-3.0-or-later
// Inline assembly. Its accesses fault, and the runtime finishes them, unless they are exclusive.
#ifndef ATHENA_ASSEMBLY_H
#define ATHENA_ASSEMBLY_H

#include "borrow.h"

namespace athena {

// A fault would clear the core's monitor, so an exclusive access must not fault. "+m" is both an
// output and an input, so several operands may name the one variable.
inline void redirect_exclusive(gasm *statement) {
  if (gimple_asm_nlabels(statement) || !mentions(statement, {"ldrex", "strex"})) return;
  std::vector<tree *> operands;
  auto add = [&](tree operand) {
    tree *reference = &TREE_VALUE(operand);
    if (may_be_off_chip(*reference) && extent_of(*reference).size > 0)
      operands.push_back(reference);
  };
  for (unsigned i = 0; i < gimple_asm_noutputs(statement); i++) {
    add(gimple_asm_output_op(statement, i));
  }
  for (unsigned i = 0; i < gimple_asm_ninputs(statement); i++) {
    add(gimple_asm_input_op(statement, i));
  }
  auto is_same = [&](tree *other) {
    return operand_equal_p(*operands[0], *other, OEP_MATCH_SIDE_EFFECTS);
  };
  if (operands.empty() || !std::all_of(operands.begin(), operands.end(), is_same)) return;
  borrow_reference(statement, operands[0], mentions(statement, {"strex"}));
  for (tree *operand : operands) *operand = unshare_expr(*operands[0]);
  update_stmt(statement);
}

// A store through a register may have been to the MPU. A statement that declares nothing is left
// alone, since such ones often pass values to each other in registers that a call would change.
inline void check_guard_after(gasm *statement) {
  if (!gimple_asm_ninputs(statement) && !gimple_asm_nclobbers(statement)) return;
  if (!mentions(statement, {"str", "stm"}) || mentions(statement, {"strex"})) return;
  Code code(gimple_location(statement));
  code.call("athena_check_guard", void_type_node, {});
  code.insert_after(statement);
}

}  // namespace athena

#endif
