// SPDX-License-Identifier: GPL-3.0-or-later
// Finds the loops whose translations can be hoisted: innermost, counted, with no calls, and with
// accesses that move by a constant step.
#ifndef ATHENA_STREAMS_H
#define ATHENA_STREAMS_H

#include "mask.h"
#include "span.h"

namespace athena {

// Neighbouring accesses that move together, and so share one translation.
struct Stream {
  tree base;  // The address of its first access, in the first iteration.
  HOST_WIDE_INT step;
  Span span;
};

struct StridedLoop {
  class loop *loop;
  tree last;   // The number of the last iteration, counting from 0.
  int length;  // The instructions in an iteration, roughly.
  std::vector<Stream> streams;
  std::map<tree, tree> steps;  // Of the loop's own induction variables.
};

inline bool prevents_hoisting(gimple *statement) {
  bool is_volatile = is_gimple_assign(statement) && gimple_has_volatile_ops(statement);
  return needs_own_mask(statement) || (is_volatile && !gimple_clobber_p(statement));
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
    if (stream.step == step && constant_distance(stream.base, motion.base, &offset) &&
        stream.span.add(access, offset, widest_stream())) {
      return;
    }
  }
  // Each needs an entry of its own, to lock its block.
  if (found.streams.size() < static_cast<size_t>(settings.memo_entries)) {
    found.streams.push_back({motion.base, step, Span(access)});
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

inline std::vector<StridedLoop> find_strided_loops(function *body) {
  std::vector<StridedLoop> loops;
  for (class loop *loop : loops_list(body, LI_ONLY_INNERMOST)) {
    std::vector<gimple *> statements = statements_of(loop);
    if (!optimize_loop_for_speed_p(loop) || !can_duplicate_loop_p(loop) ||
        std::any_of(statements.begin(), statements.end(), prevents_hoisting)) {
      continue;
    }
    StridedLoop found = {loop, last_iteration(loop), 0, {}, {}};
    for (gimple *statement : statements) found.length += instructions_in(statement);
    if (!found.last || found.length > kLongestMasked / 2) continue;
    Access access;
    for (gimple *statement : statements) {
      if (find_access(statement, &access)) add_to_streams(found, access);
    }
    // The first stream's pointer will count the iterations, so it must move.
    auto moves = [](const Stream &stream) { return stream.step != 0; };
    std::stable_partition(found.streams.begin(), found.streams.end(), moves);
    if (found.streams.empty() || !moves(found.streams[0])) continue;
    constexpr int kLookUp = 8;
    for (gimple *statement : statements) found.length += kLookUp * find_access(statement, &access);
    for (const Stream &stream : found.streams)
      found.length -= kLookUp * stream.span.accesses.size();
    evaluate_on_entry(found);
    loops.push_back(found);
  }
  return loops;
}

}  // namespace athena

#endif
