// SPDX-License-Identifier: GPL-3.0-or-later
// Redirects all but the plain loads and stores. This part is the same in every mode.
#ifndef ATHENA_LOWER_H
#define ATHENA_LOWER_H

#include "assembly.h"
#include "calls.h"

namespace athena {

inline tree temporary_for(tree reference) {
  tree type = TYPE_MAIN_VARIANT(TREE_TYPE(reference));
  return is_gimple_reg_type(type) ? make_ssa_name(type) : create_tmp_var(type, "passed");
}

// Lets the temporary share its stack slot with others.
inline void end_life(Code &code, tree temporary) {
  if (VAR_P(temporary))
    code.add(gimple_build_assign(temporary, build_clobber(TREE_TYPE(temporary))));
}

inline bool has_fixed_size(gimple *statement, tree reference) {
  if (TREE_CODE(reference) != WITH_SIZE_EXPR && extent_of(reference).size >= 0) return true;
  sorry_at(gimple_location(statement), "athena cannot pass a structure of variable size by value");
  return false;
}

// C++ passes an object that cannot be copied as bytes by its address, which the callee translates.
inline bool is_passed_off_chip(gimple *statement, tree operand) {
  tree object = TREE_CODE(operand) == WITH_SIZE_EXPR ? TREE_OPERAND(operand, 0) : operand;
  return may_be_off_chip(object) && !TREE_ADDRESSABLE(TREE_TYPE(object)) &&
         has_fixed_size(statement, operand);
}

// Structures that are passed or returned by value go through the stack, in assignments of their
// own.
inline void separate_operands(gimple *statement) {
  Code before(gimple_location(statement)), after(gimple_location(statement));
  gcall *call = dyn_cast<gcall *>(statement);
  auto load = [&](tree *operand) {
    if (!*operand || !is_passed_off_chip(statement, *operand)) return;
    tree temporary = temporary_for(*operand);
    before.add(gimple_build_assign(temporary, *operand));
    *operand = temporary;
    if (call) end_life(after, temporary);
  };
  if (greturn *exit = dyn_cast<greturn *>(statement)) {
    load(gimple_return_retval_ptr(exit));
  } else if (call) {
    for (unsigned i = 0; i < gimple_call_num_args(call); i++) load(gimple_call_arg_ptr(call, i));
    tree result = gimple_call_lhs(call);
    if (result && is_passed_off_chip(call, result)) {
      tree temporary = temporary_for(result);
      gimple_call_set_lhs(call, temporary);
      after.add(gimple_build_assign(result, temporary));
      end_life(after, temporary);
    }
  } else {
    return;
  }
  before.insert_before(statement);
  after.insert_after(statement);
  update_stmt(statement);
}

inline bool lives_in_memory(tree reference) {
  tree base = base_of(reference);
  if (TREE_CODE(base) == RESULT_DECL) return aggregate_value_p(base, current_function_decl);
  if (VAR_P(base)) return !DECL_HARD_REGISTER(base);
  return is_indirect(base) || TREE_CODE(base) == PARM_DECL || TREE_CODE(base) == STRING_CST;
}

inline void redirect_aggregate(gassign *statement) {
  tree to = gimple_assign_lhs(statement), from = gimple_assign_rhs1(statement);
  if (!has_fixed_size(statement, to)) return;
  Code code(gimple_location(statement));
  auto address = [](tree reference) {
    expose(reference);
    return as_pointer(extent_of(reference).address);
  };
  tree target = lives_in_memory(to) ? to : temporary_for(to);
  HOST_WIDE_INT size = extent_of(to).size, copied = size;
  if (TREE_CODE(from) == CONSTRUCTOR) {
    copied = 0;
  } else if (TREE_CODE(from) == STRING_CST) {
    copied = MIN(size, TREE_STRING_LENGTH(from));
  } else if (!lives_in_memory(from)) {
    tree temporary = temporary_for(from);
    code.add(gimple_build_assign(temporary, from));
    from = temporary;
  }
  if (copied)
    code.call("athena_copy", void_type_node, {address(target), address(from), word(copied)});
  if (copied < size) {
    tree rest = as_pointer(compute(PLUS_EXPR, address(target), word(copied)));
    code.call("athena_fill", void_type_node, {rest, word(0), word(size - copied)});
  }
  if (target != to) code.add(gimple_build_assign(to, target));
  code.replace(statement);
}

// A copy of a few words costs less as loads and stores than as a call.
inline void split_small_copy(gimple *statement) {
  constexpr HOST_WIDE_INT kMostWords = 4;
  if (!gimple_assign_single_p(statement) || gimple_clobber_p(statement)) return;
  tree to = gimple_assign_lhs(statement);
  tree from = gimple_assign_rhs1(statement);
  if (is_gimple_reg_type(TREE_TYPE(to)) || gimple_has_volatile_ops(statement)) return;
  if (!may_be_off_chip(to) && !may_be_off_chip(from)) return;
  for (tree side : {to, from}) {
    if (!lives_in_memory(side) || TREE_CODE(side) == STRING_CST) return;
    if (get_object_alignment(side) < 32 || !extent_of(side).is_plain) return;
  }
  HOST_WIDE_INT size = extent_of(to).size;
  if (size <= 0 || size % 4 || size > 4 * kMostWords) return;
  Code code(gimple_location(statement));
  auto word_of = [&](tree reference, HOST_WIDE_INT offset) {
    expose(reference);
    tree start = code.value(as_pointer(extent_of(reference).address));
    return memory_at(unsigned_type_node, start, offset);
  };
  std::vector<tree> words;
  for (HOST_WIDE_INT at = 0; at < size; at += 4) words.push_back(code.copy(word_of(from, at)));
  for (HOST_WIDE_INT at = 0; at < size; at += 4) {
    code.add(gimple_build_assign(word_of(to, at), words[at / 4]));
  }
  code.replace(statement);
}

// What comes before the statements' places are worked out, since it adds accesses.
inline void separate_accesses(function *body) {
  for (gimple *statement : statements_of(body)) separate_operands(statement);
  for (gimple *statement : statements_of(body)) split_small_copy(statement);
}

inline void redirect_assignment(gassign *statement) {
  if (!gimple_assign_single_p(statement) || gimple_clobber_p(statement)) return;
  tree to = gimple_assign_lhs(statement);
  if (!may_be_off_chip(to) && !may_be_off_chip(gimple_assign_rhs1(statement))) return;
  if (!is_gimple_reg_type(TREE_TYPE(to))) return redirect_aggregate(statement);
  Access access;
  if (find_access(statement, &access)) return;
  borrow_reference(statement, memory_operand(statement), gimple_store_p(statement));
}

inline void lower(function *body) {
  for (gimple *statement : statements_of(body)) {
    if (place_of(statement) == Place::kOnChip) continue;
    if (gassign *assignment = dyn_cast<gassign *>(statement)) {
      redirect_assignment(assignment);
    } else if (gasm *assembly = dyn_cast<gasm *>(statement)) {
      redirect_exclusive(assembly);
      check_guard_after(assembly);
    } else if (gcall *call = dyn_cast<gcall *>(statement)) {
      redirect_call(call);
    }
  }
}

}  // namespace athena

#endif
