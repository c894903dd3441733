// SPDX-License-Identifier: GPL-3.0-or-later
// Any task or handler may evict a block, so interrupts are masked while a translated address is in
// use. This file has the instructions for that, and says what may run meanwhile.
#ifndef ATHENA_MASK_H
#define ATHENA_MASK_H

#include "reference.h"

namespace athena {

// The most instructions, roughly, to run with interrupts masked: as many as a step of the cipher.
constexpr int kLongestMasked = 800;

inline tree read_mask(Code &code) { return code.assembly("mrs %0, primask", {}, 1)[0]; }
inline void mask_interrupts(Code &code) { code.assembly("cpsid i"); }
inline void restore_mask(Code &code, tree mask) { code.assembly("msr primask, %0", {mask}); }

// Whether the statement might see or change the mask, wait for an interrupt, or enter the runtime.
inline bool needs_own_mask(gimple *statement) {
  if (gasm *assembly = dyn_cast<gasm *>(statement)) {
    if (gimple_vuse(assembly) || gimple_asm_nlabels(assembly)) return true;
    if (!gimple_asm_noutputs(assembly) || gimple_asm_clobbers_memory_p(assembly)) return true;
    return mentions(assembly, {"cps", "mrs", "msr", "svc", "bkpt", "wf", "bl", "ld", "st", ":"});
  }
  gcall *call = dyn_cast<gcall *>(statement);
  if (!call) return false;
  if (gimple_call_builtin_p(call, BUILT_IN_MD)) return false;
  bool is_known = gimple_call_internal_p(call) || gimple_call_builtin_p(call, BUILT_IN_NORMAL);
  return !is_known || !(gimple_call_flags(call) & ECF_CONST);
}

// An estimate, in which what may become a call of libgcc or libm counts for much more.
inline int instructions_in(gimple *statement) {
  constexpr int kLibraryCall = 100;
  if (gimple_call_builtin_p(statement, BUILT_IN_NORMAL)) {
    bool is_instruction = replacement_internal_fn(as_a<gcall *>(statement)) != IFN_LAST;
    return is_instruction || is_inexpensive_builtin(gimple_call_fndecl(statement)) ? 1
                                                                                   : kLongestMasked;
  }
  if (!is_gimple_assign(statement) || gimple_assign_single_p(statement)) return 1;
  for (tree operand : {gimple_assign_lhs(statement), gimple_assign_rhs1(statement)}) {
    machine_mode mode = TYPE_MODE(TREE_TYPE(operand));
    tree_code code = gimple_assign_rhs_code(statement);
    bool is_soft = mode == DFmode ? !TARGET_VFP_DOUBLE || !TARGET_HARD_FLOAT
                                  : mode == SFmode && !TARGET_HARD_FLOAT;
    bool is_hard = code == TRUNC_DIV_EXPR || code == TRUNC_MOD_EXPR || code == FLOAT_EXPR ||
                   code == FIX_TRUNC_EXPR;
    if (is_soft || (mode == DImode && is_hard)) return kLibraryCall;
  }
  return 1;
}

// The mask that each access must restore. It is read once before a loop that cannot change it.
class Masks {
 public:
  explicit Masks(function *body) {
    if (settings.mode == Mode::kCalls || !may_restructure(body)) return;
    loop_optimizer_init(LOOPS_NORMAL);
    for (class loop *loop : loops_list(body, LI_ONLY_INNERMOST)) {
      std::vector<gimple *> statements = statements_of(loop);
      if (std::any_of(statements.begin(), statements.end(), needs_own_mask)) continue;
      Code code(UNKNOWN_LOCATION);
      tree mask = NULL_TREE;
      Access access;
      for (gimple *statement : statements) {
        if (!find_access(statement, &access)) continue;
        if (!mask) mask = read_mask(code);
        known_[statement] = mask;
      }
      if (mask) code.append_to(split_edge(loop_preheader_edge(loop)));
    }
    loop_optimizer_finalize();
  }

  tree before(gimple *statement, Code &code) const {
    return known_.count(statement) ? known_.at(statement) : read_mask(code);
  }

 private:
  std::map<gimple *, tree> known_;
};

}  // namespace athena

#endif
