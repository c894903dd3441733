// SPDX-License-Identifier: GPL-3.0-or-later
// Writing GIMPLE: arithmetic on addresses, calls into the runtime, and new basic blocks.
#ifndef ATHENA_EMIT_H
#define ATHENA_EMIT_H

#include "gcc.h"

namespace athena {

// Addresses are computed as unsigned words.
inline tree word(HOST_WIDE_INT value) { return build_int_cst(unsigned_type_node, value); }
inline tree as_word(tree value) { return fold_convert(unsigned_type_node, value); }
inline tree as_pointer(tree value) { return fold_convert(ptr_type_node, value); }
inline tree compute(tree_code code, tree a, tree b) {
  return fold_build2(code, unsigned_type_node, as_word(a), as_word(b));
}

// The `type` at `offset` from `pointer`. It may alias anything, so later passes assume nothing.
inline tree memory_at(tree type, tree pointer, HOST_WIDE_INT offset = 0) {
  tree any = build_pointer_type_for_mode(char_type_node, ptr_mode, true);
  return build2(MEM_REF, type, pointer, build_int_cst(any, offset));
}

// The runtime's symbols that have been declared so far: a list that the collector must keep.
inline tree declared;

inline tree declare(const std::string &name, tree type) {
  tree identifier = get_identifier(name.c_str());
  if (tree known = purpose_member(identifier, declared)) return TREE_VALUE(known);
  bool is_function = TREE_CODE(type) == FUNCTION_TYPE;
  tree decl =
      build_decl(BUILTINS_LOCATION, is_function ? FUNCTION_DECL : VAR_DECL, identifier, type);
  TREE_PUBLIC(decl) = DECL_EXTERNAL(decl) = DECL_ARTIFICIAL(decl) = TREE_ADDRESSABLE(decl) = 1;
  SET_DECL_ASSEMBLER_NAME(decl, identifier);  // Or else C++ would mangle it.
  if (!is_function) varpool_node::get_create(decl);
  declared = tree_cons(identifier, decl, declared);
  return decl;
}

inline tree symbol_address(const std::string &name, unsigned alignment = 1) {
  tree decl = declare(name, build_array_type(char_type_node, NULL_TREE));
  SET_DECL_ALIGN(decl, alignment * BITS_PER_UNIT);
  return build_fold_addr_expr(decl);
}

// Statements to be placed later, each with the source location of the access that they serve.
class Code {
 public:
  explicit Code(location_t location) : location_(location) {}

  void add(gimple *statement) {
    gimple_set_location(statement, location_);
    gimple_seq_add_stmt_without_update(&statements_, statement);
  }

  // Evaluates an expression that reads no memory.
  tree value(tree expression) {
    gimple_seq steps = nullptr;
    tree result = force_gimple_operand(unshare_expr(expression), &steps, true, NULL_TREE);
    annotate_all_with_location(steps, location_);
    gimple_seq_add_seq_without_update(&statements_, steps);
    return result;
  }

  // A new name for a value, or for the contents of some memory.
  tree copy(tree source) {
    tree result = make_ssa_name(TYPE_MAIN_VARIANT(TREE_TYPE(source)));
    add(gimple_build_assign(result, source));
    return result;
  }

  // Calls a function of runtime/abi.h. The arguments' own types make its prototype.
  tree call(const std::string &name, tree result_type, std::initializer_list<tree> arguments) {
    auto_vec<tree> values, types;
    for (tree argument : arguments) {
      values.safe_push(value(argument));
      types.safe_push(TREE_TYPE(argument));
    }
    tree type = build_function_type_array(result_type, types.length(), types.address());
    gcall *call = gimple_build_call_vec(declare(name, type), values);
    gimple_call_set_nothrow(call, true);
    if (!VOID_TYPE_P(result_type)) gimple_call_set_lhs(call, make_ssa_name(result_type, call));
    add(call);
    return gimple_call_lhs(call);
  }

  // Inline assembly across which no memory access moves. It takes words, and gives `count` more.
  std::vector<tree> assembly(const std::string &text, std::initializer_list<tree> words = {},
                             size_t count = 0) {
    using Operands = vec<tree, va_gc> *;
    auto string = [](const char *text) { return build_string(strlen(text) + 1, text); };
    auto push = [&](Operands &operands, const char *constraint, tree value) {
      vec_safe_push(operands,
                    build_tree_list(build_tree_list(NULL_TREE, string(constraint)), value));
    };
    Operands inputs = nullptr;
    Operands outputs = nullptr;
    Operands clobbers = nullptr;
    for (tree input : words) push(inputs, "r", value(input));
    std::vector<tree> results(count);
    for (tree &result : results) push(outputs, "=r", result = make_ssa_name(unsigned_type_node));
    vec_safe_push(clobbers, build_tree_list(NULL_TREE, string("memory")));
    gasm *statement = gimple_build_asm_vec(text.c_str(), inputs, outputs, clobbers, nullptr);
    gimple_asm_set_volatile(statement, true);
    for (tree result : results) SSA_NAME_DEF_STMT(result) = statement;
    add(statement);
    return results;
  }

  gimple *last() const { return gimple_seq_last_stmt(statements_); }

  void insert_before(gimple *statement) {
    gimple_stmt_iterator at = gsi_for_stmt(statement);
    gsi_insert_seq_before(&at, take(), GSI_SAME_STMT);
  }

  void insert_after(gimple *statement) {
    if (!statements_) return;
    if (gcall *call = dyn_cast<gcall *>(statement)) gimple_call_set_tail(call, false);
    if (!stmt_ends_bb_p(statement)) {
      gimple_stmt_iterator at = gsi_for_stmt(statement);
      gsi_insert_seq_after(&at, take(), GSI_NEW_STMT);
    } else if (edge onward = find_fallthru_edge(gimple_bb(statement)->succs)) {
      gsi_insert_seq_on_edge_immediate(onward, take());
    }
  }

  void replace(gimple *statement) {
    insert_before(statement);
    gimple_stmt_iterator at = gsi_for_stmt(statement);
    gsi_remove(&at, true);
  }

  void append_to(basic_block block) {
    gimple_stmt_iterator at = gsi_last_bb(block);
    gsi_insert_seq_after(&at, take(), GSI_NEW_STMT);
  }

 protected:
  location_t location_;

 private:
  gimple_seq take() {
    gimple_seq taken = statements_;
    statements_ = nullptr;
    return taken;
  }

  gimple_seq statements_ = nullptr;
};

// Code that is written onto the end of a block with no successor yet.
class Path : public Code {
 public:
  Path(basic_block block, location_t location) : Code(location), block_(block) {}

  // Gives the path that is taken if `a code b`. This one goes on as the other.
  Path branch(tree_code code, tree a, tree b, profile_probability chance) {
    a = value(as_word(a));
    b = value(as_word(b));
    add(gimple_build_cond(code, a, b, NULL_TREE, NULL_TREE));
    append_to(block_);
    Path taken(follow(EDGE_TRUE_VALUE, chance), location_);
    block_ = follow(EDGE_FALSE_VALUE, chance.invert());
    return taken;
  }

  edge jump(basic_block target) {
    append_to(block_);
    return make_single_succ_edge(block_, target, EDGE_FALLTHRU);
  }

  // Goes on in a new block, which other paths may join.
  basic_block meet(edge *own) {
    append_to(block_);
    block_ = follow(EDGE_FALLTHRU, profile_probability::always());
    *own = single_pred_edge(block_);
    return block_;
  }

 private:
  basic_block follow(int flags, profile_probability chance) {
    basic_block next = create_empty_bb(block_);
    add_bb_to_loop(next, block_->loop_father);
    make_edge(block_, next, flags)->probability = chance;
    next->count = block_->count.apply_probability(chance);
    return next;
  }

  basic_block block_;
};

// The value in `block` that depends on the edge by which it was reached.
inline tree merge(basic_block block, const std::vector<std::pair<edge, tree>> &values) {
  gphi *phi = create_phi_node(make_ssa_name(TREE_TYPE(values[0].second)), block);
  for (auto [from, value] : values) add_phi_arg(phi, value, from, UNKNOWN_LOCATION);
  return gimple_phi_result(phi);
}

inline profile_probability rarely() {
  return profile_probability::guessed_always().apply_scale(1, 64);
}

}  // namespace athena

#endif
