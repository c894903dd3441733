// SPDX-License-Identifier: GPL-3.0-or-later
// Hoists translation out of a strided loop, by running it in strips that stay within one block of
// each stream. This goes beyond the paper.
//
//   strip:  mask interrupts, translate each stream, and lock its block in a memo entry
//           if a stream straddles two blocks: unmask, run one iteration through the runtime; goto
//           strip run the loop on the translated pointers, until one would leave its block unmask;
//           if iterations remain: goto strip
#ifndef ATHENA_HOIST_H
#define ATHENA_HOIST_H

#include "redirect.h"
#include "streams.h"

namespace athena {

// A strip that starts below this address cannot reach external memory. It may start outside its
// array, if the access is conditional.
constexpr HOST_WIDE_INT kSurelyOnChip = kExternalStart - 0x10000000;

class Strips {
 public:
  // Copies the loop. The copy will be the single iteration.
  explicit Strips(const StridedLoop &found) : found_(found) {
    class loop *loop = found.loop;
    initialize_original_copy_tables();
    class loop *copy = loop_version(loop, boolean_true_node, &entry_, rarely().invert(), rarely(),
                                    rarely().invert(), rarely(), true);
    free_original_copy_tables();
    gcc_assert(copy);
    update_ssa(TODO_update_ssa);
    whole_ = statements_of(loop);
    single_ = statements_of(copy);
    for (auto [side, from] : {std::pair{&fast_, loop}, std::pair{&slow_, copy}}) {
      *side = {from->header, from->latch, split_edge(loop_preheader_edge(from))};
    }
  }

  // Within an `edit`.
  void build() {
    Path path = cut_entry();
    mask_ = read_mask(path);
    edge first;
    basic_block strip = path.meet(&first);
    strip->count = strip->count.apply_scale(3, 2);
    gphi *done_phi = create_phi_node(make_ssa_name(unsigned_type_node), strip);
    done_ = gimple_phi_result(done_phi);
    add_phi_arg(done_phi, word(0), first, UNKNOWN_LOCATION);
    resume_variables(strip, first);

    tree remaining = path.value(compute(MINUS_EXPR, found_.last, done_));
    tree extra = path.value(compute(MIN_EXPR, remaining, word(kLongestMasked / found_.length)));
    mask_interrupts(path);
    std::vector<tree> pointers;
    for (const Stream &stream : found_.streams) pointers.push_back(translate(path, stream, &extra));
    tree count = path.value(compute(PLUS_EXPR, extra, word(1)));
    tree length = compute(MULT_EXPR, count, word(found_.streams[0].step));
    tree end = path.value(as_pointer(compute(PLUS_EXPR, pointers[0], length)));
    tree done_after = path.value(compute(PLUS_EXPR, done_, count));
    path.jump(fast_.entry);

    edge exit = walk_pointers(pointers, end);
    basic_block after = split_edge(exit), out = split_edge(single_succ_edge(after));
    remove_edge(single_succ_edge(after));
    Path onward(after, UNKNOWN_LOCATION);
    restore_mask(onward, mask_);
    Path again = onward.branch(NE_EXPR, done_after, compute(PLUS_EXPR, found_.last, word(1)),
                               profile_probability::even().apply_scale(2, 3));
    onward.jump(out);
    close_cycle(again.jump(strip), fast_, done_phi, done_after);

    edge old_latch = single_succ_edge(slow_.latch);
    Path single(slow_.latch, UNKNOWN_LOCATION);
    tree next = single.value(compute(PLUS_EXPR, done_, word(1)));
    close_cycle(single.jump(strip), slow_, done_phi, next);
    remove_edge(old_latch);

    for_each_access(whole_, [&](const Access &access) { redirect_in_strip(access, mask_); });
    for_each_access(single_, redirect_by_call);
  }

 private:
  struct Side {
    basic_block header, latch, entry;
  };

  // A variable that is no induction variable, and so is carried from strip to strip.
  struct Carried {
    gphi *in_strip, *in_fast, *in_slow;
  };

  Path cut_entry() {
    gimple_stmt_iterator test = gsi_last_bb(entry_);
    gsi_remove(&test, true);
    for (basic_block block : {fast_.entry, slow_.entry}) {
      while (block != entry_) {
        edge into = single_pred_edge(block);
        basic_block above = into->src;
        remove_edge(into);
        if (block != fast_.entry && block != slow_.entry) delete_basic_block(block);
        block = above;
      }
    }
    return Path(entry_, UNKNOWN_LOCATION);
  }

  // Induction variables are worked out afresh for each strip, so that those which served only as
  // addresses drop out of the fast loop.
  void resume_variables(basic_block strip, edge first) {
    edge into_fast = single_succ_edge(fast_.entry), into_slow = single_succ_edge(slow_.entry);
    Code for_fast(UNKNOWN_LOCATION), for_slow(UNKNOWN_LOCATION);
    gphi_iterator fast = gsi_start_nonvirtual_phis(fast_.header);
    gphi_iterator slow = gsi_start_nonvirtual_phis(slow_.header);
    for (; !gsi_end_p(fast); gsi_next_nonvirtual_phi(&fast), gsi_next_nonvirtual_phi(&slow)) {
      tree variable = gimple_phi_result(fast.phi()), type = TREE_TYPE(variable);
      tree start = PHI_ARG_DEF_FROM_EDGE(fast.phi(), into_fast), in_fast, in_slow;
      if (found_.steps.count(variable)) {
        tree moved = compute(MULT_EXPR, done_, found_.steps.at(variable));
        tree now = fold_convert(type, compute(PLUS_EXPR, start, moved));
        in_fast = for_fast.value(now);
        in_slow = for_slow.value(now);
      } else {
        gphi *phi = create_phi_node(make_ssa_name(type), strip);
        add_phi_arg(phi, start, first, UNKNOWN_LOCATION);
        carried_.push_back({phi, fast.phi(), slow.phi()});
        in_fast = in_slow = gimple_phi_result(phi);
      }
      SET_PHI_ARG_DEF(fast.phi(), into_fast->dest_idx, in_fast);
      SET_PHI_ARG_DEF(slow.phi(), into_slow->dest_idx, in_slow);
    }
    for_fast.append_to(fast_.entry);
    for_slow.append_to(slow_.entry);
  }

  // Gives the stream's pointer for this strip. Lowers `*extra`, the number of iterations after the
  // first, to what its block has room for.
  tree translate(Path &path, const Stream &stream, tree *extra) {
    Translation entry = Translation::next_memo_entry();
    const Span &span = stream.span;
    tree first = compute(PLUS_EXPR, stream.base, word(span.low));
    tree address =
        path.value(compute(PLUS_EXPR, first, compute(MULT_EXPR, done_, word(stream.step))));
    tree untranslated = path.value(as_pointer(address)), found;
    Path hit = path.branch(GE_EXPR, address, word(kSurelyOnChip), profile_probability::even());
    Path miss = entry.look_up(hit, address, span.size(), span.is_written, &found);
    tree locked =
        miss.call("athena_memo_lock", ptr_type_node,
                  {untranslated, entry.address(), word(2 * span.size() + span.is_written), mask_});
    Path refused = miss.branch(EQ_EXPR, locked, word(0), rarely());
    restore_mask(refused, mask_);
    refused.jump(slow_.entry);
    edge from_hit, on_chip;
    basic_block translated = hit.meet(&from_hit);
    tree pointer = merge(translated, {{from_hit, found}, {miss.jump(translated), locked}});

    tree limited = *extra;
    if (stream.step) {
      tree behind = compute(BIT_AND_EXPR, address, word(settings.block_size - 1));
      tree ahead = compute(MINUS_EXPR, word(settings.block_size - span.size()), behind);
      tree room =
          compute(TRUNC_DIV_EXPR, stream.step > 0 ? ahead : behind, word(abs_hwi(stream.step)));
      limited = hit.value(compute(MIN_EXPR, *extra, room));
    }
    basic_block joined = path.meet(&on_chip);
    edge off_chip = hit.jump(joined);
    joined->count += off_chip->count();
    *extra = merge(joined, {{on_chip, *extra}, {off_chip, limited}});
    return merge(joined, {{on_chip, untranslated}, {off_chip, pointer}});
  }

  // Makes the fast loop use the translated pointers, and stop at `end`. Gives its exit.
  edge walk_pointers(const std::vector<tree> &pointers, tree end) {
    edge onward = single_pred_edge(fast_.latch);
    edge exit = EDGE_SUCC(onward->src, EDGE_SUCC(onward->src, 0) == onward);
    gcond *test = as_a<gcond *>(gsi_stmt(gsi_last_bb(onward->src)));
    for (size_t i = 0; i < pointers.size(); i++) {
      const Stream &stream = found_.streams[i];
      tree pointer = pointers[i];
      if (stream.step) {
        gphi *phi = create_phi_node(make_ssa_name(ptr_type_node), fast_.header);
        pointer = gimple_phi_result(phi);
        Code code(gimple_location(test));
        tree next = code.value(fold_build_pointer_plus_hwi(pointer, stream.step));
        code.insert_before(test);
        add_phi_arg(phi, pointers[i], single_succ_edge(fast_.entry), UNKNOWN_LOCATION);
        add_phi_arg(phi, next, single_succ_edge(fast_.latch), UNKNOWN_LOCATION);
        tree_code ends = exit->flags & EDGE_TRUE_VALUE ? EQ_EXPR : NE_EXPR;
        if (i == 0) gimple_cond_set_condition(test, ends, next, end);
      }
      stream.span.move_to(pointer);
    }
    update_stmt(test);
    return exit;
  }

  void close_cycle(edge back, const Side &side, gphi *done_phi, tree done) {
    edge latch = find_edge(side.latch, side.header);
    add_phi_arg(done_phi, done, back, UNKNOWN_LOCATION);
    for (const Carried &variable : carried_) {
      gphi *own = &side == &fast_ ? variable.in_fast : variable.in_slow;
      add_phi_arg(variable.in_strip, PHI_ARG_DEF_FROM_EDGE(own, latch), back, UNKNOWN_LOCATION);
    }
  }

  StridedLoop found_;
  basic_block entry_;
  Side fast_, slow_;
  std::vector<gimple *> whole_;
  std::vector<gimple *> single_;
  std::vector<Carried> carried_;
  tree mask_;
  tree done_;  // The iterations before this strip.
};

inline void hoist_loops(function *body) {
  loop_optimizer_init(LOOPS_NORMAL | LOOPS_HAVE_RECORDED_EXITS);
  calculate_dominance_info(CDI_DOMINATORS);
  scev_initialize();
  std::vector<StridedLoop> loops = find_strided_loops(body);
  scev_finalize();
  if (!loops.empty()) rewrite_into_loop_closed_ssa(nullptr, TODO_update_ssa);
  std::vector<Strips> all(loops.begin(), loops.end());
  loop_optimizer_finalize();
  edit(body, [&] {
    for (Strips &strips : all) strips.build();
  });
}

}  // namespace athena

#endif
