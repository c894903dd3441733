// SPDX-License-Identifier: GPL-3.0-or-later
// What a memory reference touches, and whether that may be off chip.
#ifndef ATHENA_REFERENCE_H
#define ATHENA_REFERENCE_H

#include "emit.h"
#include "settings.h"

namespace athena {

// In the Armv7-M memory map, external RAM and devices lie between these. athena.ld agrees.
constexpr unsigned HOST_WIDE_INT kExternalStart = 0x60000000, kExternalEnd = 0xE0000000;
// The MPU's registers count as off chip, so that the runtime sees each store to them.
constexpr unsigned HOST_WIDE_INT kMpuStart = 0xE000ED90;
constexpr unsigned HOST_WIDE_INT kMpuEnd = 0xE000EDBC;

// What is known of a statement's addresses. One that is on chip is left alone. Off chip is only
// likely, and spares the check for on chip.
enum class Place { kUnknown, kOnChip, kOffChip };

// For the function in hand.
inline std::map<gimple *, Place> places;

inline Place place_of(gimple *statement) {
  auto found = places.find(statement);
  return found == places.end() ? Place::kUnknown : found->second;
}

inline tree base_of(tree reference) {
  while (handled_component_p(reference)) reference = TREE_OPERAND(reference, 0);
  return reference;
}

inline bool is_indirect(tree base) {
  return TREE_CODE(base) == MEM_REF || TREE_CODE(base) == TARGET_MEM_REF;
}

inline bool is_in_flash(tree variable) {
  if (DECL_IN_CONSTANT_POOL(variable)) return true;
  varpool_node *node = varpool_node::get(variable);
  return node && !node->alias && TREE_READONLY(variable) && decl_readonly_section(variable, 0);
}

// ATHENA_PROTECTED, in athena.h.
inline bool is_protected_constant(tree variable) {
  const char *section = DECL_SECTION_NAME(variable);
  return section && startswith(section, ".athena.constants");
}

// Only the linker knows where a variable goes. Constants with no section of their own are taken to
// be in flash, unless the settings say that a linker rule may move them.
inline bool object_may_be_off_chip(tree object) {
  if (!VAR_P(object) || !is_global_var(object) || DECL_HARD_REGISTER(object)) return false;
  if (value_member(object, declared)) return false;
  if (const char *section = DECL_SECTION_NAME(object)) {
    if (startswith(section, ".athena.")) return is_protected_constant(object);
    if (lookup_attribute("section", DECL_ATTRIBUTES(object))) return true;
  }
  return settings.constants || DECL_EXTERNAL(object) || DECL_WEAK(object) || !is_in_flash(object);
}

inline bool may_be_off_chip(tree reference);

inline bool may_point_off_chip(tree pointer) {
  if (TREE_CODE(pointer) == ADDR_EXPR) return may_be_off_chip(TREE_OPERAND(pointer, 0));
  if (TREE_CODE(pointer) != INTEGER_CST) return true;
  unsigned HOST_WIDE_INT address = TREE_INT_CST_LOW(pointer);
  return (address >= kExternalStart && address < kExternalEnd) ||
         (address >= kMpuStart && address < kMpuEnd);
}

// For a member of a structure at a fixed address, which may begin far below the MPU.
inline bool may_be_in_mpu(tree reference, tree base) {
  constexpr unsigned HOST_WIDE_INT kSystemControlSpace = 0xE000E000;
  unsigned HOST_WIDE_INT start = TREE_INT_CST_LOW(base);
  if (start < kSystemControlSpace || start >= kMpuEnd) return false;
  poly_int64 position;
  poly_int64 size;
  poly_int64 widest;
  bool reversed;
  get_ref_base_and_extent(reference, &position, &size, &widest, &reversed);
  start += position.to_constant() / BITS_PER_UNIT;
  return start < kMpuEnd &&
         (!known_size_p(widest) || start + widest.to_constant() / BITS_PER_UNIT > kMpuStart);
}

inline bool may_be_off_chip(tree reference) {
  tree base = base_of(reference);
  if (!is_indirect(base)) return object_may_be_off_chip(base);
  tree pointer = TREE_OPERAND(base, 0);
  if (TREE_CODE(pointer) != INTEGER_CST) return may_point_off_chip(pointer);
  // An indexed reference may have a base of zero, and the real address in its index.
  if (TREE_CODE(base) == TARGET_MEM_REF) return true;
  tree address = fold_build_pointer_plus(pointer, TREE_OPERAND(base, 1));
  return may_point_off_chip(address) || may_be_in_mpu(reference, address);
}

inline tree base_address(tree base) {
  if (!is_indirect(base)) return as_word(build_fold_addr_expr(base));
  tree address = as_word(TREE_OPERAND(base, 0));
  if (TREE_CODE(base) == TARGET_MEM_REF) {
    if (tree index = TMR_INDEX(base)) {
      tree scaled = TMR_STEP(base) ? compute(MULT_EXPR, index, TMR_STEP(base)) : index;
      address = compute(PLUS_EXPR, address, scaled);
    }
    if (tree index = TMR_INDEX2(base)) address = compute(PLUS_EXPR, address, index);
  }
  return compute(PLUS_EXPR, address, word(TREE_INT_CST_LOW(TREE_OPERAND(base, 1))));
}

// The whole bytes that a reference covers.
struct Extent {
  tree address;
  HOST_WIDE_INT size;  // Negative if it varies.
  bool is_plain;       // Whole bytes, in the machine's own order.
};

inline bool is_bit_field(tree reference) {
  return TREE_CODE(reference) == BIT_FIELD_REF ||
         (TREE_CODE(reference) == COMPONENT_REF && DECL_BIT_FIELD_TYPE(TREE_OPERAND(reference, 1)));
}

inline Extent extent_of(tree reference) {
  poly_int64 bits, position;
  tree offset;
  machine_mode mode;
  int is_unsigned, reversed, is_volatile = 0;
  tree base = get_inner_reference(reference, &bits, &position, &offset, &mode, &is_unsigned,
                                  &reversed, &is_volatile);
  HOST_WIDE_INT first_bit = position.to_constant() & 7, count = bits.to_constant();
  tree address = compute(PLUS_EXPR, base_address(base), word(position.to_constant() >> 3));
  return {offset ? compute(PLUS_EXPR, address, offset) : address,
          count < 0 ? -1 : (first_bit + count + 7) / 8,
          !first_bit && !reversed && !is_bit_field(reference)};
}

// Since its address is about to be passed, later passes must know that a pointer can reach it.
inline void expose(tree reference) {
  tree object = get_base_address(reference);
  if (object && DECL_P(object)) TREE_ADDRESSABLE(object) = 1;
}

// A load or store of 1, 2, 4 or 8 bytes that may be off chip.
struct Access {
  gassign *statement;
  tree reference;
  bool is_store;
  Extent extent;

  // The same access, at another address.
  tree at(tree pointer, HOST_WIDE_INT offset = 0) const {
    unsigned alignment = MIN(get_object_alignment(reference), extent.size * BITS_PER_UNIT);
    tree moved = memory_at(build_aligned_type(TREE_TYPE(reference), alignment), pointer, offset);
    TREE_THIS_VOLATILE(moved) = TREE_SIDE_EFFECTS(moved) = gimple_has_volatile_ops(statement);
    return moved;
  }
};

// The operand of an assignment that is in memory, if just one is.
inline tree *memory_operand(gassign *statement) {
  return gimple_store_p(statement) ? gimple_assign_lhs_ptr(statement)
                                   : gimple_assign_rhs1_ptr(statement);
}

inline bool find_access(gimple *statement, Access *access) {
  if (!gimple_assign_single_p(statement) || gimple_clobber_p(statement)) return false;
  if (place_of(statement) == Place::kOnChip) return false;
  gassign *assignment = as_a<gassign *>(statement);
  tree reference = *memory_operand(assignment), type = TREE_TYPE(reference);
  if (!is_gimple_reg_type(type) || TREE_CODE(type) == COMPLEX_TYPE || !may_be_off_chip(reference)) {
    return false;
  }
  Extent extent = extent_of(reference);
  if (!extent.is_plain || extent.size > 8 || !pow2p_hwi(extent.size)) return false;
  // With -mno-unaligned-access, only the compiler knows how to split the access.
  if (!unaligned_access && get_object_alignment(reference) < extent.size * BITS_PER_UNIT) {
    return false;
  }
  expose(reference);
  *access = {assignment, reference, gimple_store_p(statement), extent};
  return true;
}

inline std::vector<gimple *> statements_of(basic_block block) {
  std::vector<gimple *> found;
  for (gimple_stmt_iterator at = gsi_start_bb(block); !gsi_end_p(at); gsi_next(&at)) {
    gimple *statement = gsi_stmt(at);
    if (!is_gimple_debug(statement) && !is_a<glabel *>(statement)) found.push_back(statement);
  }
  return found;
}

inline std::vector<gimple *> statements_of(function *body) {
  std::vector<gimple *> found;
  basic_block block;
  FOR_EACH_BB_FN(block, body) {
    for (gimple *statement : statements_of(block)) found.push_back(statement);
  }
  return found;
}

inline std::vector<basic_block> blocks_of(class loop *loop) {
  basic_block *blocks = get_loop_body_in_dom_order(loop);
  std::vector<basic_block> found(blocks, blocks + loop->num_nodes);
  free(blocks);
  return found;
}

inline std::vector<gimple *> statements_of(class loop *loop) {
  std::vector<gimple *> found;
  calculate_dominance_info(CDI_DOMINATORS);
  for (basic_block block : blocks_of(loop)) {
    for (gimple *statement : statements_of(block)) found.push_back(statement);
  }
  return found;
}

// Splitting a block moves all that follows the cut, so the last access goes first.
template <typename Redirect>
void for_each_access(const std::vector<gimple *> &statements, Redirect redirect) {
  Access access;
  for (auto at = statements.rbegin(); at != statements.rend(); ++at) {
    if (find_access(*at, &access)) redirect(access);
  }
}

// Whether to copy code for speed. The edges of setjmp and computed gotos cannot be split or copied.
inline bool may_restructure(function *body) {
  basic_block block;
  FOR_EACH_BB_FN(block, body) {
    if (bb_has_abnormal_pred(block)) return false;
  }
  return optimize;
}

inline bool mentions(gasm *statement, std::initializer_list<const char *> words) {
  std::string text = gimple_asm_string(statement);
  for (char &letter : text) letter = TOLOWER(letter);
  auto is_in_text = [&](const char *word) { return text.find(word) != text.npos; };
  return std::any_of(words.begin(), words.end(), is_in_text);
}

}  // namespace athena

#endif
