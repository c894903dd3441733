// SPDX-License-Identifier: GPL-2.0-or-later
#include "instrument.h"

#include "accesses.h"
#include "dependence.h"
#include "marks.h"
#include "pacing.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_mallocfree.h"
#include "pub_tool_options.h"

// In Valgrind's core, which calls it after munmap. The form for tools works only in a request.
extern void VG_(discard_translations)(Addr start, ULong size, const HChar *who);

#define CALL(function, arguments) unsafeIRDirty_0_N(0, #function, (void *)function, arguments)

// In EBX of CPUID's leaf 7. Valgrind hides the first two, and PMDK then drops its fences. With the
// third, the C library would copy with `rep movsb`, which counts as an instruction for each byte.
enum { CLFLUSHOPT = 1 << 23, CLWB = 1 << 24, ERMS = 1 << 9 };

static void call(Block *block, IRDirty *dirty) { addStmtToIRSB(block->out, IRStmt_Dirty(dirty)); }

static void count_instructions(Block *block) {
  if (!block->ahead) return;
  IRExpr *counter = word((UWord)&instructions);
  store_word(block, counter,
             binary(block, Iop_Add64, load_word(block, counter), word(block->ahead)));
  block->ahead = 0;
}

// An access that crosses into a second line never matches, since it looks in its first line's
// place.
static IRExpr *misses_filter(Block *block, Use use, IRExpr *address, Int size) {
  const Addr *table = use & WRITES ? recently_written : recently_read;
  IRExpr *held = load_word(block, within(block, table, line_offset(block, address)));
  IRExpr *last = binary(block, Iop_Add64, address, word(size - 1));
  return binary(block, Iop_CmpNE64, held, shift(block, Iop_Shr64, last, LINE_SHIFT));
}

static void add_access(Block *block, Use use, IRExpr *address, Int size, IRExpr *guard) {
  IRExpr *ahead = word(block->ahead);
  if (block->current.kind == RECORD_STREAM_BYTES) {
    // VEX gives a masked store a load that the processor does not make.
    if (use == READS) return;
    call(block, CALL(access_stream, mkIRExprVec_3(address, word(size), ahead)));
    return;
  }
  IRExpr *source = source_of(block, address);
  IRDirty *dirty =
      CALL(access_memory, mkIRExprVec_5(word(use), address, word(size), ahead, source));
  dirty->guard = guard ? guard : misses_filter(block, use, address, size);
  call(block, dirty);
}

static void add_fence(Block *block) {
  call(block, CALL(access_fence, mkIRExprVec_1(word(block->ahead))));
}

static void add_accesses(Block *block, const IRStmt *statement) {
  const IRTypeEnv *types = block->out->tyenv;
  if (statement->tag == Ist_WrTmp && statement->Ist.WrTmp.data->tag == Iex_Load) {
    const IRExpr *load = statement->Ist.WrTmp.data;
    add_access(block, READS, load->Iex.Load.addr, sizeofIRType(load->Iex.Load.ty), NULL);
  } else if (statement->tag == Ist_Store) {
    Int size = sizeofIRType(typeOfIRExpr(types, statement->Ist.Store.data));
    add_access(block, WRITES, statement->Ist.Store.addr, size, NULL);
  } else if (statement->tag == Ist_StoreG) {
    const IRStoreG *store = statement->Ist.StoreG.details;
    Int size = sizeofIRType(typeOfIRExpr(types, store->data));
    add_access(block, WRITES, store->addr, size, store->guard);
  } else if (statement->tag == Ist_LoadG) {
    const IRLoadG *load = statement->Ist.LoadG.details;
    add_access(block, READS, load->addr, 1, load->guard);
  } else if (statement->tag == Ist_CAS) {
    const IRCAS *swap = statement->Ist.CAS.details;
    Int size = sizeofIRType(typeOfIRExpr(types, swap->dataLo)) * (swap->dataHi ? 2 : 1);
    add_access(block, ATOMIC, swap->addr, size, NULL);
    if (block->current.locks) add_fence(block);
  } else if (statement->tag == Ist_Dirty && statement->Ist.Dirty.details->mFx != Ifx_None) {
    const IRDirty *dirty = statement->Ist.Dirty.details;
    Use use = dirty->mFx == Ifx_Read ? READS : WRITES;
    add_access(block, use, dirty->mAddr, dirty->mSize, dirty->guard);
  }
}

static Bool is_cpuid(const IRStmt *statement) {
  return statement->tag == Ist_Dirty &&
         VG_(strstr)(statement->Ist.Dirty.details->cee->name, "dirtyhelper_CPUID");
}

static UWord amend_features(UWord leaf, UWord ebx) {
  return (UInt)leaf == 7 && ebx ? (ebx | CLFLUSHOPT | CLWB) & ~(UWord)ERMS : ebx;
}

static void add_cpuid(Block *block, IRStmt *cpuid) {
  IRExpr *leaf = guest(block, GUEST(RAX));
  addStmtToIRSB(block->out, cpuid);
  IRTemp amended = newIRTemp(block->out->tyenv, Ity_I64);
  IRExpr **arguments = mkIRExprVec_2(leaf, guest(block, GUEST(RBX)));
  call(block, unsafeIRDirty_1_N(amended, 0, "amend_features", (void *)amend_features, arguments));
  addStmtToIRSB(block->out, IRStmt_Put(GUEST(RBX), IRExpr_RdTmp(amended)));
}

static IRExpr *operand_address(Block *block) {
  const Decoded *operand = &block->current;
  IRExpr *address = word(operand->displacement);
  if (operand->base != NO_REGISTER) {
    address = binary(block, Iop_Add64, address, guest(block, register_offset(operand->base)));
  }
  if (operand->index != NO_REGISTER) {
    IRExpr *index = guest(block, register_offset(operand->index));
    address = binary(block, Iop_Add64, address, shift(block, Iop_Shl64, index, operand->scale));
  }
  if (operand->address_32) address = binary(block, Iop_And64, address, word(0xFFFFFFFF));
  if (operand->segment_prefix) {
    Int segment = operand->segment_prefix == 0x64 ? GUEST(FS_CONST) : GUEST(GS_CONST);
    address = binary(block, Iop_Add64, address, guest(block, segment));
  }
  return address;
}

// VEX cannot decode two of the three, and rounds the address of the other down to 256 bytes.
static void add_flush(Block *block) {
  call(block, CALL(access_flush, mkIRExprVec_2(word(block->current.kind), operand_address(block))));
}

// VEX drops the instruction.
static void add_prefetch(Block *block) {
  IRExpr *source = source_of_registers(block, block->current.base, block->current.index);
  IRExpr *address = operand_address(block);
  call(block, CALL(access_prefetch, mkIRExprVec_3(address, word(block->ahead), source)));
}

static void add_function_start(Block *block, Addr address) {
  Int role = marks_role_at(address);
  if (role == NO_ROLE) return;
  IRExpr *stack = guest(block, GUEST(RSP));
  call(block, CALL(marks_call, mkIRExprVec_3(word(role), stack, word(block->ahead))));
}

static void add_return(Block *block) {
  IRExpr *stack = guest(block, GUEST(RSP));
  IRDirty *dirty = CALL(marks_return, mkIRExprVec_1(stack));
  dirty->guard = binary(block, Iop_CmpLT64U, load_word(block, word((UWord)&lowest_frame)), stack);
  call(block, dirty);
}

static Bool synchronises(Decoded instruction) { return instruction.locks || instruction.pauses; }

static Bool prefetches(Decoded instruction) { return instruction.kind == RECORD_PREFETCH; }

static Bool has_instruction(const IRSB *in, Bool (*fits)(Decoded instruction)) {
  for (Int i = 0; i < in->stmts_used; i++) {
    if (in->stmts[i]->tag == Ist_IMark && fits(decode(in->stmts[i]->Ist.IMark.addr))) return True;
  }
  return False;
}

// A prefetch's operand is read from the registers in the middle of a block. Keeping them exact
// there slows recording by a third, so that starts only now, with this block translated again.
static IRSB *start_exact_registers(Addr start) {
  VG_(clo_px_file_backed) = VexRegUpdAllregsAtEachInsn;
  IRSB *out = emptyIRSB();
  addStmtToIRSB(out, IRStmt_Put(GUEST(CMSTART), word(start)));
  addStmtToIRSB(out, IRStmt_Put(GUEST(CMLEN), word(1)));
  out->next = word(start);
  out->jumpkind = Ijk_InvalICache;
  out->offsIP = GUEST(RIP);
  return out;
}

// A thread that must wait comes back to the start of the block.
static void add_pacing(Block *block, Addr start, Bool is_strict) {
  IRTemp answer = newIRTemp(block->out->tyenv, Ity_I64);
  IRExpr **arguments = mkIRExprVec_2(IRExpr_GSPTR(), word(is_strict));
  IRDirty *dirty = unsafeIRDirty_1_N(answer, 0, "pacing", (void *)pacing_must_wait, arguments);
  dirty->nFxState = 1;
  VG_(memset)(dirty->fxState, 0, sizeof *dirty->fxState);
  dirty->fxState[0].fx = Ifx_Write;
  dirty->fxState[0].offset = offsetof(VexGuestAMD64State, host_EvC_COUNTER);
  dirty->fxState[0].size = sizeof(UInt);
  IRExpr *end = load_word(block, word((UWord)&turn_ends[is_strict]));
  dirty->guard = binary(block, Iop_CmpLE64U, end, load_word(block, word((UWord)&instructions)));
  call(block, dirty);
  IRExpr *waits = binary(block, Iop_CmpEQ64, IRExpr_RdTmp(answer), word(1));
  addStmtToIRSB(block->out, IRStmt_Exit(waits, Ijk_Boring, IRConst_U64(start), GUEST(RIP)));
}

static void start_instruction(Block *block, Addr address) {
  add_function_start(block, address);
  block->current = decode(address);
  block->ahead++;
  if (block->current.kind == RECORD_FENCE) add_fence(block);
  if (block->current.kind == RECORD_PREFETCH) add_prefetch(block);
}

// A load is recorded after it is made and a store before, so that a load in another process cannot
// get the value without finding the record.
static void add_statement(Block *block, IRStmt *statement) {
  Bool is_load = statement->tag == Ist_WrTmp && statement->Ist.WrTmp.data->tag == Iex_Load;
  if (is_load) addStmtToIRSB(block->out, statement);
  add_accesses(block, statement);
  pass_sources(block, statement);
  if (is_cpuid(statement)) return add_cpuid(block, statement);
  if (!is_load) addStmtToIRSB(block->out, statement);
}

// Only the setting for code from files can be changed later.
void instrument_start(void) {
  VG_(clo_px_file_backed) = VG_(clo_vex_control).iropt_register_updates_default;
  VG_(clo_vex_control).iropt_register_updates_default = VexRegUpdAllregsAtEachInsn;
}

void instrument_for_faults(void) {
  static Bool is_done;
  if (is_done) return;
  is_done = True;
  VG_(clo_px_file_backed) = VexRegUpdAllregsAtEachInsn;
  VG_(discard_translations)(1, ~0ULL >> 1, "pmtrace");
}

IRSB *instrument_block(const IRSB *in, Addr start, Int state_size) {
  Bool is_exact = VG_(clo_px_file_backed) == VexRegUpdAllregsAtEachInsn;
  if (!is_exact && has_instruction(in, prefetches)) return start_exact_registers(start);
  Block block = {.out = deepCopyIRSBExceptStmts(in), .shadow = state_size};
  block.sources = VG_(calloc)("sources", in->tyenv->types_used + 1, sizeof *block.sources);
  Addr at = 0;
  for (Int i = 0; i < in->stmts_used; i++) {
    IRStmt *statement = in->stmts[i];
    if (statement->tag == Ist_IMark) {
      if (!at) add_pacing(&block, start, has_instruction(in, synchronises));
      start_instruction(&block, at = statement->Ist.IMark.addr);
    }
    if (statement->tag == Ist_Exit) count_instructions(&block);
    at ? add_statement(&block, statement) : addStmtToIRSB(block.out, statement);
  }
  count_instructions(&block);
  if (block.current.length) {
    if (block.current.kind != RECORD_FENCE) add_flush(&block);
    block.out->next = word(at + block.current.length);
    block.out->jumpkind = Ijk_Boring;
  } else if (in->jumpkind == Ijk_ClientReq) {
    // PMDK takes other paths when Valgrind answers its requests.
    call(&block, CALL(marks_request, mkIRExprVec_1(guest(&block, GUEST(RAX)))));
    block.out->jumpkind = Ijk_Boring;
  } else if (in->jumpkind == Ijk_Ret) {
    add_return(&block);
  }
  VG_(free)(block.sources);
  return block.out;
}
