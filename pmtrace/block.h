// SPDX-License-Identifier: GPL-2.0-or-later
// A block of code that is being instrumented, and shorthands that add to it.
#ifndef PMTRACE_BLOCK_H
#define PMTRACE_BLOCK_H

#include "decode.h"
#include "filter.h"
#include "libvex_guest_amd64.h"
#include "pages.h"
#include "pub_tool_tooliface.h"

#define GUEST(field) offsetof(VexGuestAMD64State, guest_##field)

typedef struct {
  IRSB *out;
  Decoded current;
  // Instructions that `instructions` does not include yet.
  UWord ahead;
  // For each of the program's temporaries, its source (dependence.h) or NULL.
  IRExpr **sources;
  // From a register to its shadow, in the guest's state.
  Int shadow;
} Block;

static inline IRExpr *word(UWord value) { return mkIRExpr_HWord(value); }

static inline IRExpr *bind(Block *block, IRExpr *value) {
  IRTemp temp = newIRTemp(block->out->tyenv, typeOfIRExpr(block->out->tyenv, value));
  addStmtToIRSB(block->out, IRStmt_WrTmp(temp, value));
  return IRExpr_RdTmp(temp);
}

static inline IRExpr *binary(Block *block, IROp op, IRExpr *left, IRExpr *right) {
  return bind(block, IRExpr_Binop(op, left, right));
}

static inline IRExpr *shift(Block *block, IROp op, IRExpr *value, UChar bits) {
  return binary(block, op, value, IRExpr_Const(IRConst_U8(bits)));
}

static inline Int register_offset(Int number) { return GUEST(RAX) + 8 * number; }

static inline IRExpr *guest(Block *block, Int offset) {
  return bind(block, IRExpr_Get(offset, Ity_I64));
}

static inline IRExpr *load_word(Block *block, IRExpr *address) {
  return bind(block, IRExpr_Load(Iend_LE, Ity_I64, address));
}

static inline void store_word(Block *block, IRExpr *address, IRExpr *value) {
  addStmtToIRSB(block->out, IRStmt_Store(Iend_LE, address, value));
}

// Where an address's line is, in one of the filter's lists of SHORTCUTS words.
static inline IRExpr *line_offset(Block *block, IRExpr *address) {
  IRExpr *scaled = shift(block, Iop_Shr64, address, LINE_SHIFT - 3);
  return binary(block, Iop_And64, scaled, word((SHORTCUTS - 1) * sizeof(Addr)));
}

static inline IRExpr *within(Block *block, const void *table, IRExpr *offset) {
  return binary(block, Iop_Add64, word((UWord)table), offset);
}

#endif
