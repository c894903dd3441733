// SPDX-License-Identifier: GPL-3.0-or-later
// Follows each address back to the objects and pointers that it was computed from.
//
// This decides only speed. An access that is wrongly left alone faults, and the runtime finishes
// it.
#ifndef ATHENA_ORIGIN_H
#define ATHENA_ORIGIN_H

#include "calls.h"

namespace athena {

// Variables and SSA names, in the order in which they were found, so that builds are repeatable.
using Roots = std::vector<tree>;

inline void add_root(Roots &roots, tree root) {
  if (!std::count(roots.begin(), roots.end(), root)) roots.push_back(root);
}

inline bool is_writable_variable(tree root) {
  if (!VAR_P(root)) return false;
  return !TREE_READONLY(root) || is_protected_constant(root);
}

// The roots of a statement's addresses, apart from those that are on chip.
class Origin {
 public:
  // With a `loop`, whatever is computed before it is a root.
  explicit Origin(gimple *statement, class loop *loop = nullptr) : loop_(loop) {
    if (gcall *call = dyn_cast<gcall *>(statement)) {
      if (!is_string_builtin(call)) return;
      for (unsigned i = 0; i < gimple_call_num_args(call); i++) {
        tree argument = gimple_call_arg(call, i);
        if (POINTER_TYPE_P(TREE_TYPE(argument))) follow(argument);
      }
    } else if (gimple_assign_single_p(statement) && !gimple_clobber_p(statement)) {
      for (tree operand : {gimple_assign_lhs(statement), gimple_assign_rhs1(statement)}) {
        if (may_be_off_chip(operand)) follow_reference(operand);
      }
    }
  }

  Roots roots;
  bool has_on_chip = false;  // Whether any were left out.

 private:
  static constexpr size_t kMostSteps = 200;

  Origin() = default;

  bool found_any() const { return has_on_chip || !roots.empty(); }

  void follow_reference(tree reference) {
    tree base = base_of(reference);
    if (!is_indirect(base)) {
      object_may_be_off_chip(base) ? add_root(roots, base) : void(has_on_chip = true);
      return;
    }
    tree pointer = TREE_OPERAND(base, 0);
    if (TREE_CODE(pointer) == INTEGER_CST) return add_root(roots, error_mark_node);
    follow(pointer);
    if (TREE_CODE(base) != TARGET_MEM_REF) return;
    if (TMR_INDEX(base) && !TMR_STEP(base)) follow(TMR_INDEX(base));
    if (TMR_INDEX2(base)) follow(TMR_INDEX2(base));
  }

  // Loop optimisation turns pointers into integers, so those are followed too. One that comes from
  // no pointer is an offset, and has no root.
  void follow(tree value) {
    bool is_pointer = POINTER_TYPE_P(TREE_TYPE(value));
    if (TREE_CODE(value) == ADDR_EXPR) return follow_reference(TREE_OPERAND(value, 0));
    if (TREE_CODE(value) != SSA_NAME) {
      if (is_pointer && !integer_zerop(value)) add_root(roots, error_mark_node);
      return;
    }
    if (!seen_.insert(value).second) return;
    if (seen_.size() > kMostSteps) return add_root(roots, error_mark_node);
    gimple *definition = SSA_NAME_DEF_STMT(value);
    if (loop_ && !(gimple_bb(definition) && flow_bb_inside_loop_p(loop_, gimple_bb(definition)))) {
      if (is_pointer || holds_address(value)) add_root(roots, value);
    } else if (gphi *phi = dyn_cast<gphi *>(definition)) {
      for (unsigned i = 0; i < gimple_phi_num_args(phi); i++) follow(gimple_phi_arg_def(phi, i));
    } else if (gimple_alloca_call_p(definition)) {
      has_on_chip = true;
    } else if (!(is_gimple_assign(definition) && follow_operands(as_a<gassign *>(definition))) &&
               is_pointer) {
      add_root(roots, value);
    }
  }

  // Gives whether the result lies in the same object as an operand.
  bool follow_operands(gassign *statement) {
    tree first = gimple_assign_rhs1(statement);
    switch (gimple_assign_rhs_code(statement)) {
    CASE_CONVERT:
      if (POINTER_TYPE_P(TREE_TYPE(gimple_assign_lhs(statement))) &&
          !POINTER_TYPE_P(TREE_TYPE(first)) && !holds_address(first)) {
        return false;
      }
      break;
      case MINUS_EXPR:
        if (holds_address(gimple_assign_rhs2(statement))) return false;
        break;
      case PLUS_EXPR:
        follow(gimple_assign_rhs2(statement));
        break;
      case COND_EXPR:
        follow(gimple_assign_rhs2(statement));
        first = gimple_assign_rhs3(statement);
        break;
      case SSA_NAME:
      case ADDR_EXPR:
      case POINTER_PLUS_EXPR:
        break;
      default:
        return false;
    }
    follow(first);
    return true;
  }

  bool holds_address(tree integer) {
    if (depth_ > 2) return true;
    Origin other;
    other.depth_ = depth_ + 1;
    other.follow(integer);
    return other.found_any();
  }

  class loop *loop_ = nullptr;
  std::set<tree> seen_;
  int depth_ = 0;
};

// Sets the place of each statement whose origin tells it.
inline void find_places(function *body) {
  for (gimple *statement : statements_of(body)) {
    Origin origin(statement);
    if (origin.roots.empty()) {
      if (origin.has_on_chip) places[statement] = Place::kOnChip;
    } else if (!origin.has_on_chip &&
               std::all_of(origin.roots.begin(), origin.roots.end(), is_writable_variable)) {
      places[statement] = Place::kOffChip;
    }
  }
}

}  // namespace athena

#endif
