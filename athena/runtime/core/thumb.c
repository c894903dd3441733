#include "thumb.h"

static inline unsigned bits(unsigned word, unsigned low, unsigned count) {
  return word >> low & ((1u << count) - 1);
}

static inline bool bit(unsigned word, unsigned index) { return bits(word, index, 1); }

// The P, U and W bits: whether the offset applies first, is added, and is written back.
static void index_by(thumb_access *access, uint32_t offset, bool before, bool up, bool write_back) {
  if (!up) offset = -offset;
  if (before) access->address = offset;
  if (write_back) access->write_back = offset;
}

static void list_registers(thumb_access *access, unsigned list, bool up, bool write_back) {
  access->kind = LISTED;
  access->list = list;
  for (access->count = 0; list; list &= list - 1) access->count++;
  bool loads_base = access->is_load && bit(access->list, access->base);
  index_by(access, 4 * access->count, !up, up, write_back && !loads_base);
}

static bool decode_narrow(unsigned code, const uint32_t *registers, thumb_access *access) {
  access->first = bits(code, 0, 3);
  access->base = bits(code, 3, 3);
  access->is_load = bit(code, 11);
  switch (code >> 12) {
    case 0x5: {  // STR, STRH, STRB, LDRSB, LDR, LDRH, LDRB and LDRSH, with a register's offset.
      static const uint8_t widths[] = {4, 2, 1, 1, 4, 2, 1, 2};
      unsigned operation = bits(code, 9, 3);
      access->width = widths[operation];
      access->is_load = operation >= 3;
      access->is_signed = operation % 4 == 3;
      access->address = registers[bits(code, 6, 3)];
      return true;
    }
    case 0x6 ... 0x8:  // A word, a byte or a halfword, with an immediate offset.
      access->width = code >> 12 == 0x6 ? 4 : (code >> 12) - 0x6;
      access->address = bits(code, 6, 5) * access->width;
      return true;
    case 0xC:
      access->base = bits(code, 8, 3);
      list_registers(access, bits(code, 0, 8), true, true);
      return true;
    default:
      return false;
  }
}

static bool decode_wide(unsigned high, unsigned low, const uint32_t *registers,
                        thumb_access *access) {
  bool before = bit(high, 8), up = bit(high, 7), write_back = bit(high, 5);
  access->base = bits(high, 0, 4);
  access->is_load = bit(high, 4);
  access->first = low >> 12;
  if (high >> 9 == 0x7C) {  // One register.
    access->width = 1 << bits(high, 5, 2);
    access->is_signed = bit(high, 8);
    if (bit(high, 7)) {
      access->address = bits(low, 0, 12);
    } else if (bit(low, 11)) {
      index_by(access, bits(low, 0, 8), bit(low, 10), bit(low, 9), bit(low, 8));
    } else {
      access->address = registers[bits(low, 0, 4)] << bits(low, 4, 2);
    }
    return access->first != SP;
  }
  if (high >> 9 == 0x74 && !bit(high, 6)) {  // LDM and STM.
    list_registers(access, low, up, write_back);
    return true;
  }
  if (high >> 9 == 0x74) {  // LDRD and STRD. With neither P nor W, it is an exclusive access.
    access->count = 2;
    access->second = bits(low, 8, 4);
    index_by(access, 4 * bits(low, 0, 8), before, up, write_back);
    return before || write_back;
  }
  if (high >> 9 == 0x76 && bits(low, 9, 3) == 5) {  // VLDR, VSTR, VLDM and VSTM.
    bool is_double = bit(low, 8);
    access->kind = FLOATING;
    access->first = 2 * access->first + (is_double ? 0 : bit(high, 6));
    access->count = before && !write_back ? 1u + is_double : bits(low, 0, 8) & ~(unsigned)is_double;
    index_by(access, 4 * bits(low, 0, 8), before, up, write_back);
    return true;
  }
  return false;
}

bool athena_decode(const uint16_t *code, const uint32_t registers[16], thumb_access *access) {
  access->length = code[0] >> 11 >= 0x1D ? 4 : 2;
  access->address = 0;
  access->width = 4;
  access->count = 1;
  access->is_signed = false;
  access->kind = NAMED;
  access->write_back = 0;
  bool is_known = access->length == 2 ? decode_narrow(code[0], registers, access)
                                      : decode_wide(code[0], code[1], registers, access);
  if (!is_known || access->base == SP || access->base == PC) return false;
  access->address += registers[access->base];
  return true;
}
