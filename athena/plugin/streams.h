// SPDX-License-Identifier: GPL-3.0-or-later
// Finds the loops whose translations can be hoisted: innermost, counted, with no calls, and with
// accesses that move by a constant step.
#ifndef ATHENA_STREAMS_H
#define ATHENA_STREAMS_H

#include "reference.h"
#include "settings.h"

namespace athena {

// Neighbouring accesses that move together, and so share one translation.
struct Stream {
  tree base;  // The address of its first access, in the first iteration.
  HOST_WIDE_INT step;
  HOST_WIDE_INT low, high;  // The bytes that an iteration touches, relative to `base`.
  bool is_written;
  std::vector<std::pair<gimple *, HOST_WIDE_INT>> accesses;

  HOST_WIDE_INT span() const { return high - low; }
};

struct StridedLoop {
  class loop *loop;
  tree last;  // The number of the last iteration, counting from 0.
  std::vector<Stream> streams;
  std::map<tree, tree> steps;  // Of the loop's own induction variables.
};

// Whether anything that the statement does might reuse a memo entry, or need its own timing.
inline bool prevents_hoisting(gimple *statement) {
  if (gasm *assembly = dyn_cast<gasm *>(statement)) {
    return gimple_asm_clobbers_memory_p(assembly) || gimple_asm_nlabels(assembly);
  }
  if (gcall *call = dyn_cast<gcall *>(statement)) {
    if (gimple_call_builtin_p(call, BUILT_IN_MD)) return false;
    bool is_known = gimple_call_internal_p(call) || gimple_call_builtin_p(call, BUILT_IN_NORMAL);
    return !is_known || !(gimple_call_flags(call) & ECF_CONST);
  }
  return gimple_has_volatile_ops(statement) && !gimple_clobber_p(statement);
}

// Gives null unless the loop's one exit ends its body, after a number of iterations known on entry.
inline tree last_iteration(class loop *loop) {
  edge exit = single_exit(loop);
  tree_niter_desc count;
  if (!exit || !empty_block_p(loop->latch) || !single_pred_p(loop->latch) ||
      single_pred(loop->latch) != exit->src ||
      !number_of_iterations_exit_assumptions(loop, exit, &count, nullptr) ||
      TYPE_PRECISION(TREE_TYPE(count.niter)) > 32) {
    return NULL_TREE;
  }
  if (!integer_nonzerop(count.assumptions)) {
    // By now most loops end on `pointer != end`. There, all that is assumed is that the loop does
    // end, which C11 allows (6.8.5).
    gcond *test = as_a<gcond *>(gsi_stmt(gsi_last_bb(exit->src)));
    affine_iv unused;
    if (gimple_cond_code(test) != (exit->flags & EDGE_TRUE_VALUE ? EQ_EXPR : NE_EXPR) ||
        !simple_iv(loop, loop, gimple_cond_lhs(test), &unused, false) ||
        !simple_iv(loop, loop, gimple_cond_rhs(test), &unused, false)) {
      return NULL_TREE;
    }
  }
  return fold_build3(COND_EXPR, unsigned_type_node, count.may_be_zero, word(0),
                     as_word(count.niter));
}

inline bool constant_distance(tree from, tree to, HOST_WIDE_INT *distance) {
  aff_tree difference, subtrahend;
  hash_map<tree, name_expansion *> *cache = nullptr;
  tree_to_aff_combination_expand(to, unsigned_type_node, &difference, &cache);
  tree_to_aff_combination_expand(from, unsigned_type_node, &subtrahend, &cache);
  free_affine_expand_cache(&cache);
  aff_combination_scale(&subtrahend, -1);
  aff_combination_add(&difference, &subtrahend);
  if (difference.n != 0) return false;
  *distance = static_cast<int32_t>(difference.offset.coeffs[0].to_shwi());
  return true;
}

// A stream that crossed a block every few iterations would gain nothing.
inline HOST_WIDE_INT widest_stream() { return settings.block_size / 4; }

inline void add_to_streams(StridedLoop &found, const Access &access) {
  Code code(gimple_location(access.statement));
  tree address = code.value(access.extent.address);
  code.insert_before(access.statement);
  affine_iv motion;
  if (!simple_iv(found.loop, loop_containing_stmt(access.statement), address, &motion, false))
    return;
  HOST_WIDE_INT step = static_cast<int32_t>(TREE_INT_CST_LOW(motion.step)), offset;
  if (abs_hwi(step) > widest_stream() || access.extent.size > widest_stream()) return;
  for (Stream &stream : found.streams) {
    if (stream.step != step || !constant_distance(stream.base, motion.base, &offset)) continue;
    HOST_WIDE_INT low = MIN(stream.low, offset),
                  high = MAX(stream.high, offset + access.extent.size);
    if (high - low > widest_stream()) continue;
    stream.low = low;
    stream.high = high;
    stream.is_written |= access.is_store;
    stream.accesses.push_back({access.statement, offset});
    return;
  }
  if (found.streams.size() < static_cast<size_t>(settings.memo_entries)) {
    found.streams.push_back(
        {motion.base, step, 0, access.extent.size, access.is_store, {{access.statement, 0}}});
  }
}

// Evaluates all that the strips need before the loop, under names that copying a loop won't change.
inline void evaluate_on_entry(StridedLoop &found) {
  Code code(UNKNOWN_LOCATION);
  auto evaluate = [&](tree expression) {
    return code.copy(code.value(as_word(rewrite_to_non_trapping_overflow(expression))));
  };
  if (TREE_CODE(found.last) != INTEGER_CST) found.last = evaluate(found.last);
  for (Stream &stream : found.streams) stream.base = evaluate(stream.base);
  for (gphi_iterator at = gsi_start_phis(found.loop->header); !gsi_end_p(at); gsi_next(&at)) {
    tree variable = gimple_phi_result(at.phi()), type = TREE_TYPE(variable);
    affine_iv motion;
    if (!virtual_operand_p(variable) && (INTEGRAL_TYPE_P(type) || POINTER_TYPE_P(type)) &&
        TYPE_PRECISION(type) == 32 && simple_iv(found.loop, found.loop, variable, &motion, true)) {
      bool is_constant = TREE_CODE(motion.step) == INTEGER_CST;
      found.steps[variable] = is_constant ? motion.step : evaluate(motion.step);
    }
  }
  code.append_to(split_edge(loop_preheader_edge(found.loop)));
}

inline std::vector<gimple *> statements_of(class loop *loop) {
  std::vector<gimple *> found;
  basic_block *blocks = get_loop_body_in_dom_order(loop);
  for (unsigned i = 0; i < loop->num_nodes; i++) {
    for (gimple *statement : statements_of(blocks[i])) found.push_back(statement);
  }
  free(blocks);
  return found;
}

inline std::vector<StridedLoop> find_strided_loops(function *body) {
  std::vector<StridedLoop> loops;
  basic_block block;
  FOR_EACH_BB_FN(block, body) {
    if (bb_has_abnormal_pred(block)) return loops;
  }
  for (class loop *loop : loops_list(body, LI_ONLY_INNERMOST)) {
    std::vector<gimple *> statements = statements_of(loop);
    if (!optimize_loop_for_speed_p(loop) || !can_duplicate_loop_p(loop) ||
        std::any_of(statements.begin(), statements.end(), prevents_hoisting)) {
      continue;
    }
    StridedLoop found = {loop, last_iteration(loop), {}, {}};
    if (!found.last) continue;
    Access access;
    for (gimple *statement : statements) {
      if (find_access(statement, &access)) add_to_streams(found, access);
    }
    // The first stream's pointer will count the iterations, so it must move.
    auto moves = [](const Stream &stream) { return stream.step != 0; };
    std::stable_partition(found.streams.begin(), found.streams.end(), moves);
    if (found.streams.empty() || !moves(found.streams[0])) continue;
    evaluate_on_entry(found);
    loops.push_back(found);
  }
  return loops;
}

}  // namespace athena

#endif
