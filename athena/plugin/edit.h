// SPDX-License-Identifier: GPL-3.0-or-later
// Changing a function's control flow.
#ifndef ATHENA_EDIT_H
#define ATHENA_EDIT_H

#include "reference.h"

namespace athena {

using Blocks = std::vector<basic_block>;

// While `change` runs, SSA form, the dominators and the tree of loops are not kept.
template <typename Edit>
void edit(function *body, Edit change) {
  free_dominance_info(CDI_DOMINATORS);
  free_dominance_info(CDI_POST_DOMINATORS);
  mark_virtual_operands_for_renaming(body);
  change();
  loops_state_set(LOOPS_NEED_FIXUP | LOOPS_MAY_HAVE_MULTIPLE_LATCHES);
  calculate_dominance_info(CDI_DOMINATORS);
  fix_loop_structure(nullptr);
  update_ssa(TODO_update_ssa);
}

// Gives the block that now begins with `statement`, and has one predecessor.
inline basic_block split_before(gimple *statement) {
  gimple_stmt_iterator before = gsi_for_stmt(statement);
  gsi_prev(&before);
  return split_block(gimple_bb(statement), gsi_end_p(before) ? nullptr : gsi_stmt(before))->dest;
}

// Opens a gap in an edge into a block with no PHIs, for a path that must then jump there.
inline Path cut(edge into, location_t location) {
  basic_block gap = split_edge(into);
  remove_edge(single_succ_edge(gap));
  return Path(gap, location);
}

// Gives an SSA name a second definition, within an `edit`. Uses get whichever reaches them.
inline void redefine(Code &code, tree name, tree value) {
  code.copy(code.value(value));
  create_new_def_for(name, code.last(), nullptr);
}

// Assembly that defines a label would define it twice.
inline bool can_copy(basic_block block) {
  for (edge out : block->succs) {
    if (out->flags & EDGE_COMPLEX) return false;
  }
  for (gimple *statement : statements_of(block)) {
    gasm *assembly = dyn_cast<gasm *>(statement);
    if (assembly && (gimple_asm_nlabels(assembly) || mentions(assembly, {":"}))) return false;
  }
  return can_duplicate_block_p(block);
}

// A copy of some blocks, within an `edit`. It leaves by the same exits, and nothing enters it yet.
class Copy {
 public:
  // `share` is the part of the original's executions that it takes over.
  Copy(const Blocks &originals, profile_probability share) {
    initialize_original_copy_tables();
    Blocks copies;
    for (basic_block original : originals) {
      basic_block copy = duplicate_block(original, nullptr, EXIT_BLOCK_PTR_FOR_FN(cfun)->prev_bb);
      copies.push_back(blocks_[original] = copy);
      copy->count = original->count.apply_probability(share);
      original->count -= copy->count;
      pair_statements(original, copy);
    }
    for (basic_block copy : copies) {
      std::vector<edge> edges;
      for (edge out : copy->succs) edges.push_back(out);
      for (edge out : edges) {
        if (blocks_.count(out->dest)) redirect_edge_and_branch_force(out, blocks_[out->dest]);
      }
    }
    add_phi_args_after_copy(copies.data(), copies.size(), nullptr);
    free_original_copy_tables();
  }

  basic_block of(basic_block original) const { return blocks_.at(original); }
  gimple *of(gimple *original) const { return statements_.at(original); }

 private:
  void pair_statements(basic_block original, basic_block copy) {
    std::vector<gimple *> from = statements_of(original);
    std::vector<gimple *> to = statements_of(copy);
    gcc_assert(from.size() == to.size());
    for (size_t i = 0; i < from.size(); i++) {
      statements_[from[i]] = to[i];
      places[to[i]] = place_of(from[i]);
    }
  }

  std::map<basic_block, basic_block> blocks_;
  std::map<gimple *, gimple *> statements_;
};

}  // namespace athena

#endif
