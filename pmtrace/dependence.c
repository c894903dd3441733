// SPDX-License-Identifier: GPL-2.0-or-later
#include "dependence.h"

#include "pub_tool_libcbase.h"

// Each 8 bytes of the registers have one source.
enum { SLOT = 8 };

static IRExpr *known_source(const Block *block, const IRExpr *atom) {
  return atom->tag == Iex_RdTmp ? block->sources[atom->Iex.RdTmp.tmp] : NULL;
}

IRExpr *source_of(const Block *block, const IRExpr *atom) {
  IRExpr *source = known_source(block, atom);
  return source ? source : word(0);
}

static IRExpr *later(Block *block, IRExpr *a, IRExpr *b) {
  if (!a || !b || a == b) return a ? a : b;
  return bind(block, IRExpr_ITE(binary(block, Iop_CmpLT64U, a, b), b, a));
}

static IRExpr *latest(Block *block, IRExpr *const *atoms) {
  IRExpr *source = NULL;
  for (; *atoms; atoms++) source = later(block, source, known_source(block, *atoms));
  return source;
}
#define LATEST(...) latest(block, (IRExpr *[]){__VA_ARGS__, NULL})

static IRExpr *store_offset(Block *block, IRExpr *address) {
  IRExpr *scaled = shift(block, Iop_Shl64, address, 1);
  return binary(block, Iop_And64, scaled, word((RECENT_STORES - 1) * sizeof(Addr)));
}

// A load takes its value from a recent store to the same address, or else waits for its line.
static IRExpr *loaded_source(Block *block, IRExpr *address) {
  IRExpr *offset = store_offset(block, address);
  IRExpr *stored_at = load_word(block, within(block, stored_address, offset));
  IRExpr *stored = load_word(block, within(block, stored_source, offset));
  IRExpr *fetched = load_word(block, within(block, fetched_by, line_offset(block, address)));
  IRExpr *is_forwarded = binary(block, Iop_CmpEQ64, stored_at, address);
  IRExpr *value = bind(block, IRExpr_ITE(is_forwarded, stored, fetched));
  return later(block, value, known_source(block, address));
}

static IRExpr *computed_source(Block *block, const IRExpr *value) {
  switch (value->tag) {
    case Iex_Get:
      return guest(block, block->shadow + VG_ROUNDDN(value->Iex.Get.offset, SLOT));
    case Iex_Load:
      return loaded_source(block, value->Iex.Load.addr);
    case Iex_RdTmp:
      return known_source(block, value);
    case Iex_Unop:
      return known_source(block, value->Iex.Unop.arg);
    case Iex_Binop:
      return LATEST(value->Iex.Binop.arg1, value->Iex.Binop.arg2);
    case Iex_Triop: {
      const IRTriop *op = value->Iex.Triop.details;
      return LATEST(op->arg1, op->arg2, op->arg3);
    }
    case Iex_Qop: {
      const IRQop *op = value->Iex.Qop.details;
      return LATEST(op->arg1, op->arg2, op->arg3, op->arg4);
    }
    case Iex_ITE:
      return LATEST(value->Iex.ITE.cond, value->Iex.ITE.iftrue, value->Iex.ITE.iffalse);
    case Iex_CCall:
      return latest(block, value->Iex.CCall.args);
    default:
      return NULL;
  }
}

static void put_source(Block *block, Int offset, const IRExpr *value) {
  if (offset == GUEST(RIP)) return;
  Int end = offset + sizeofIRType(typeOfIRExpr(block->out->tyenv, value));
  for (Int at = VG_ROUNDDN(offset, SLOT); at < end; at += SLOT) {
    addStmtToIRSB(block->out, IRStmt_Put(block->shadow + at, source_of(block, value)));
  }
}

IRExpr *source_of_registers(Block *block, Int base, Int index) {
  IRExpr *source = NULL;
  if (base != NO_REGISTER) source = guest(block, block->shadow + register_offset(base));
  if (index != NO_REGISTER) {
    source = later(block, source, guest(block, block->shadow + register_offset(index)));
  }
  return source ? source : word(0);
}

void pass_sources(Block *block, const IRStmt *statement) {
  if (statement->tag == Ist_WrTmp) {
    block->sources[statement->Ist.WrTmp.tmp] = computed_source(block, statement->Ist.WrTmp.data);
  } else if (statement->tag == Ist_Put) {
    put_source(block, statement->Ist.Put.offset, statement->Ist.Put.data);
  } else if (statement->tag == Ist_CAS) {
    const IRCAS *swap = statement->Ist.CAS.details;
    block->sources[swap->oldLo] = loaded_source(block, swap->addr);
  } else if (statement->tag == Ist_Store) {
    IRExpr *address = statement->Ist.Store.addr, *offset = store_offset(block, address);
    IRExpr *source = source_of(block, statement->Ist.Store.data);
    store_word(block, within(block, stored_address, offset), address);
    store_word(block, within(block, stored_source, offset), source);
  }
}
