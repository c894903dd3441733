// SPDX-License-Identifier: GPL-2.0-or-later
#include "decode.h"

#include "pub_tool_libcbase.h"

enum { REX_B = 1, REX_X = 2, RSP = 4, RBP = 5 };

// MOVNTPS and MOVNTPD, MOVNTQ and MOVNTDQ, MOVNTI, and MASKMOVQ and MASKMOVDQU.
static Bool is_non_temporal(UChar opcode) {
  return opcode == 0x2B || opcode == 0xE7 || opcode == 0xC3 || opcode == 0xF7;
}

// PREFETCHNTA to PREFETCHT2, and PREFETCH and PREFETCHW.
static Bool is_prefetch(const UChar *opcode) {
  UInt hints = *opcode == 0x18 ? 4 : *opcode == 0x0D ? 2 : 0;
  return hints && opcode[1] >> 6 != 3 && (opcode[1] >> 3 & 7U) < hints;
}

// Reads the ModRM byte at `code` and what follows it, and gives the instruction's end.
static Addr decode_operand(Decoded *found, const UChar *code, UChar rex) {
  UInt mod = *code >> 6, base = *code & 7;
  Bool has_sib = base == RSP;
  code++;
  if (has_sib) {
    Int index = (*code >> 3 & 7) | (rex & REX_X ? 8 : 0);
    found->index = index == RSP ? NO_REGISTER : index;
    found->scale = *code >> 6;
    base = *code++ & 7;
  }
  Bool has_base = mod != 0 || base != RBP;
  if (has_base) found->base = base | (rex & REX_B ? 8 : 0);
  if (mod == 1) {
    found->displacement = (Char)*code++;
  } else if (mod == 2 || !has_base) {
    Int wide;
    VG_(memcpy)(&wide, code, sizeof wide);
    found->displacement = wide;
    code += sizeof wide;
  }
  if (!has_base && !has_sib) found->displacement += (Addr)code;
  return (Addr)code;
}

Decoded decode(Addr address) {
  Decoded found = {.kind = RECORD_COMPUTE, .base = NO_REGISTER, .index = NO_REGISTER};
  const UChar *code = (const UChar *)address;
  Bool operand_16 = False;
  Bool repeats = False;
  for (;; code++) {
    if (*code == 0x66) {
      operand_16 = True;
    } else if (*code == 0xF0) {
      found.locks = True;
    } else if (*code == 0xF2 || *code == 0xF3) {
      repeats = True;
    } else if (*code == 0x67) {
      found.address_32 = True;
    } else if (*code == 0x64 || *code == 0x65) {
      found.segment_prefix = *code;
    } else if (*code != 0x2E && *code != 0x3E && *code != 0x26 && *code != 0x36) {
      break;
    }
  }
  UChar rex = (*code & 0xF0) == 0x40 ? *code++ : 0;
  found.locks |= *code == 0x86 || *code == 0x87;
  found.pauses = repeats && *code == 0x90;
  // The 0F opcode map, reached directly or through either form of VEX prefix.
  UInt escape = *code == 0x0F                          ? 1
                : *code == 0xC5                        ? 2
                : *code == 0xC4 && (code[1] & 31) == 1 ? 3
                                                       : 0;
  if (escape && is_non_temporal(code[escape])) found.kind = RECORD_STREAM_BYTES;
  if (escape != 1 || repeats) return found;

  // CPUID and SERIALIZE are the serialising instructions that a program can use.
  if (code[1] == 0xA2) found.kind = RECORD_FENCE;
  if (code[1] == 0x01 && code[2] == 0xE8) {
    found.kind = RECORD_FENCE;
    found.length = (Addr)code + 3 - address;
  }
  if (is_prefetch(code + 1)) {
    found.kind = RECORD_PREFETCH;
    decode_operand(&found, code + 2, rex);
  }
  if (code[1] != 0xAE) return found;

  UInt operation = code[2] >> 3 & 7;
  if (code[2] >> 6 == 3) {
    if (operation >= 6 && !operand_16) found.kind = RECORD_FENCE;
  } else if (operation == 7 || (operation == 6 && operand_16)) {
    found.kind = operation == 6 ? RECORD_CLWB : operand_16 ? RECORD_CLFLUSHOPT : RECORD_CLFLUSH;
    found.length = decode_operand(&found, code + 2, rex) - address;
  }
  return found;
}
