// SPDX-License-Identifier: GPL-2.0-or-later
#include "instrument.h"

#include "dependence.h"
#include "libvex_guest_amd64.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_mallocfree.h"

#define GUEST(field) offsetof(VexGuestAMD64State, guest_##field)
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
static IRExpr *misses_filter(Block *block, Record kind, IRExpr *address, Int size) {
  const Addr *table = kind == RECORD_STORE ? recently_written : recently_read;
  IRExpr *held = load_word(block, within(block, table, line_offset(block, address)));
  IRExpr *last = binary(block, Iop_Add64, address, word(size - 1));
  return binary(block, Iop_CmpNE64, held, shift(block, Iop_Shr64, last, LINE_SHIFT));
}

static void add_access(Block *block, Record kind, IRExpr *address, Int size, IRExpr *guard) {
  IRExpr *ahead = word(block->ahead);
  if (block->current.kind == RECORD_STREAM_BYTES) {
    // VEX gives a masked store a load that the processor does not make.
    if (kind == RECORD_LOAD) return;
    call(block, CALL(log_stream, mkIRExprVec_3(address, word(size), ahead)));
    return;
  }
  IRExpr *source = source_of(block, address);
  IRDirty *dirty = CALL(log_access, mkIRExprVec_5(word(kind), address, word(size), ahead, source));
  dirty->guard = guard ? guard : misses_filter(block, kind, address, size);
  call(block, dirty);
}

static void add_fence(Block *block) {
  call(block, CALL(log_event, mkIRExprVec_2(word(RECORD_FENCE), word(block->ahead))));
}

static void add_accesses(Block *block, const IRStmt *statement) {
  const IRTypeEnv *types = block->out->tyenv;
  if (statement->tag == Ist_WrTmp && statement->Ist.WrTmp.data->tag == Iex_Load) {
    const IRExpr *load = statement->Ist.WrTmp.data;
    add_access(block, RECORD_LOAD, load->Iex.Load.addr, sizeofIRType(load->Iex.Load.ty), NULL);
  } else if (statement->tag == Ist_Store) {
    Int size = sizeofIRType(typeOfIRExpr(types, statement->Ist.Store.data));
    add_access(block, RECORD_STORE, statement->Ist.Store.addr, size, NULL);
  } else if (statement->tag == Ist_StoreG) {
    const IRStoreG *store = statement->Ist.StoreG.details;
    Int size = sizeofIRType(typeOfIRExpr(types, store->data));
    add_access(block, RECORD_STORE, store->addr, size, store->guard);
  } else if (statement->tag == Ist_LoadG) {
    const IRLoadG *load = statement->Ist.LoadG.details;
    add_access(block, RECORD_LOAD, load->addr, 1, load->guard);
  } else if (statement->tag == Ist_CAS) {
    const IRCAS *swap = statement->Ist.CAS.details;
    Int size = sizeofIRType(typeOfIRExpr(types, swap->dataLo)) * (swap->dataHi ? 2 : 1);
    add_access(block, RECORD_STORE, swap->addr, size, NULL);
    if (block->current.locks) add_fence(block);
  } else if (statement->tag == Ist_Dirty && statement->Ist.Dirty.details->mFx != Ifx_None) {
    const IRDirty *dirty = statement->Ist.Dirty.details;
    Record kind = dirty->mFx == Ifx_Read ? RECORD_LOAD : RECORD_STORE;
    add_access(block, kind, dirty->mAddr, dirty->mSize, dirty->guard);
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

// A flush always ends its block, so the guest's registers are up to date. VEX cannot decode two of
// the three, and rounds the address of the other down to 256 bytes.
static void add_flush(Block *block) {
  const Decoded *flush = &block->current;
  IRExpr *address = word(flush->displacement);
  if (flush->base != NO_REGISTER) {
    address = binary(block, Iop_Add64, address, guest(block, GUEST(RAX) + 8 * flush->base));
  }
  if (flush->index != NO_REGISTER) {
    IRExpr *index = guest(block, GUEST(RAX) + 8 * flush->index);
    address = binary(block, Iop_Add64, address, shift(block, Iop_Shl64, index, flush->scale));
  }
  if (flush->address_32) address = binary(block, Iop_And64, address, word(0xFFFFFFFF));
  if (flush->segment_prefix) {
    Int segment = flush->segment_prefix == 0x64 ? GUEST(FS_CONST) : GUEST(GS_CONST);
    address = binary(block, Iop_Add64, address, guest(block, segment));
  }
  call(block, CALL(log_flush, mkIRExprVec_2(word(flush->kind), address)));
}

IRSB *instrument_block(const IRSB *in, Int state_size, void (*on_request)(const UWord *arguments)) {
  Block block = {.out = deepCopyIRSBExceptStmts(in), .shadow = state_size};
  block.sources = VG_(calloc)("sources", in->tyenv->types_used + 1, sizeof *block.sources);
  Addr at = 0;
  for (Int i = 0; i < in->stmts_used; i++) {
    IRStmt *statement = in->stmts[i];
    if (statement->tag == Ist_IMark) {
      at = statement->Ist.IMark.addr;
      block.current = decode(at);
      block.ahead++;
      if (block.current.kind == RECORD_FENCE) add_fence(&block);
    } else if (statement->tag == Ist_Exit) {
      count_instructions(&block);
    } else if (at) {
      add_accesses(&block, statement);
      pass_sources(&block, statement);
    }
    if (is_cpuid(statement)) {
      add_cpuid(&block, statement);
    } else {
      addStmtToIRSB(block.out, statement);
    }
  }
  count_instructions(&block);
  if (block.current.length) {
    if (block.current.kind != RECORD_FENCE) add_flush(&block);
    block.out->next = word(at + block.current.length);
    block.out->jumpkind = Ijk_Boring;
  } else if (in->jumpkind == Ijk_ClientReq) {
    // PMDK takes other paths when Valgrind answers its requests.
    call(&block, CALL(on_request, mkIRExprVec_1(guest(&block, GUEST(RAX)))));
    block.out->jumpkind = Ijk_Boring;
  }
  VG_(free)(block.sources);
  return block.out;
}
