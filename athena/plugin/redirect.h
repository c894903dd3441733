// SPDX-License-Identifier: GPL-3.0-or-later
// The ways to redirect one plain load or store. In each, a translated address is used by that
// access alone (section 6.2.3), and an access that straddles blocks goes to the runtime.
#ifndef ATHENA_REDIRECT_H
#define ATHENA_REDIRECT_H

#include "edit.h"
#include "mask.h"
#include "span.h"

namespace athena {

// An `athena_translation` of runtime/abi.h.
class Translation {
 public:
  // Entries are dealt in turn through the whole file, so the accesses of one loop get different
  // ones.
  static Translation next_memo_entry() {
    static int dealt = 0;
    std::string name = "athena_mot_block" + std::to_string(settings.block_size) + "_entries" +
                       std::to_string(settings.memo_entries);
    return {symbol_address(name, 8), dealt++ % settings.memo_entries * kSize};
  }

  static Translation in_tlb(Code &code, tree address) {
    constexpr int kEntries = 256;
    tree table = symbol_address("athena_tlb_block" + std::to_string(settings.block_size), 8);
    // In two statements, which become a UBFX and an ADD. Folded into one, they would take three.
    tree block = code.value(compute(RSHIFT_EXPR, address, word(exact_log2(settings.block_size))));
    tree index = code.value(compute(BIT_AND_EXPR, block, word(kEntries - 1)));
    tree entry = compute(PLUS_EXPR, table, compute(MULT_EXPR, index, word(kSize)));
    return {code.value(as_pointer(entry)), 0};
  }

  tree address() const { return as_pointer(compute(PLUS_EXPR, table_, word(offset_))); }

  // Gives the path on which the entry does not cover `size` bytes at `address`. On `path`, it does,
  // and `*translated` is their plaintext. Interrupts must be masked.
  Path look_up(Path &path, tree address, HOST_WIDE_INT size, bool is_store,
               tree *translated) const {
    // The plaintext's address lies between the two bases, so that one LDRD gets either pair.
    HOST_WIDE_INT near = offset_ % kLongestOffset;
    std::string text = "ldrd %0, %1, [%2, #" + std::to_string(near + (is_store ? 4 : 0)) + "]";
    std::vector<tree> pair =
        path.assembly(text, {compute(PLUS_EXPR, table_, word(offset_ - near))}, 2);
    tree base = pair[is_store];
    tree plaintext = pair[!is_store];
    tree offset = path.value(compute(MINUS_EXPR, address, base));
    Path miss = path.branch(GT_EXPR, offset, word(settings.block_size - size), rarely());
    *translated = path.value(as_pointer(compute(PLUS_EXPR, plaintext, offset)));
    return miss;
  }

 private:
  static constexpr int kSize = 16;
  static constexpr int kLongestOffset = 1024;  // Of an LDRD, exclusive.

  Translation(tree table, HOST_WIDE_INT offset) : table_(table), offset_(offset) {}

  tree table_;
  HOST_WIDE_INT offset_;
};

inline void fill_tlb(Code &code, tree address, bool is_written) {
  code.call("athena_tlb_fill", void_type_node, {as_pointer(address), word(is_written)});
}

inline tree reinterpret(tree type, tree value) {
  auto is_number = [](tree type) { return INTEGRAL_TYPE_P(type) || POINTER_TYPE_P(type); };
  bool converts = is_number(type) && is_number(TREE_TYPE(value));
  return fold_build1(converts ? NOP_EXPR : VIEW_CONVERT_EXPR, type, value);
}

// Has the runtime make the access. Gives the value, if it is a load.
inline tree call_runtime(Code &code, const Access &access, tree address, tree entry = NULL_TREE) {
  std::string name = std::string("athena_") + (entry ? "memo_" : "") +
                     (access.is_store ? "store" : "load") + std::to_string(access.extent.size);
  tree bits = build_nonstandard_integer_type(access.extent.size * BITS_PER_UNIT, true);
  tree pointer = as_pointer(address);
  if (access.is_store) {
    tree value = reinterpret(bits, gimple_assign_rhs1(access.statement));
    return entry ? code.call(name, void_type_node, {pointer, entry, value})
                 : code.call(name, void_type_node, {pointer, value});
  }
  tree loaded = entry ? code.call(name, bits, {pointer, entry}) : code.call(name, bits, {pointer});
  return code.value(reinterpret(TYPE_MAIN_VARIANT(TREE_TYPE(access.reference)), loaded));
}

inline tree access_directly(Code &code, const Access &access, tree pointer) {
  tree reference = access.at(code.value(as_pointer(pointer)));
  tree loaded = access.is_store ? NULL_TREE : code.copy(reference);
  if (!loaded) {
    code.add(gimple_build_assign(reference, unshare_expr(gimple_assign_rhs1(access.statement))));
  }
  places[code.last()] = Place::kOnChip;
  return loaded;
}

// What is left of the statement once its access is made elsewhere.
inline void retire(const Access &access, tree loaded) {
  gimple_stmt_iterator at = gsi_for_stmt(access.statement);
  if (access.is_store) {
    gsi_remove(&at, true);
  } else {
    gimple_assign_set_rhs_from_tree(&at, loaded);
    update_stmt(gsi_stmt(at));
  }
}

// Cuts the block just before an access, for paths that each make the access in their own way.
class Fork {
 public:
  explicit Fork(const Access &access) : access_(access) {
    start_ = gimple_bb(access.statement);
    join_ = split_before(access.statement);
    remove_edge(single_pred_edge(join_));
  }

  Path start() const { return Path(start_, gimple_location(access_.statement)); }
  void arrive(Path &path, tree loaded) { values_.push_back({path.jump(join_), loaded}); }
  void finish() { retire(access_, access_.is_store ? NULL_TREE : merge(join_, values_)); }

 private:
  const Access &access_;
  basic_block start_, join_;
  std::vector<std::pair<edge, tree>> values_;
};

inline void redirect_by_call(const Access &access) {
  Code code(gimple_location(access.statement));
  tree loaded = call_runtime(code, access, access.extent.address);
  code.insert_before(access.statement);
  retire(access, loaded);
}

// Unless the access is likely to be off chip, sends it straight there if it is on chip.
inline void check_on_chip(Fork &fork, Path &path, const Access &access, tree address) {
  if (place_of(access.statement) == Place::kOffChip) return;
  Path direct = path.branch(LT_EXPR, address, word(kExternalStart), profile_probability::even());
  fork.arrive(direct, access_directly(direct, access, address));
}

inline void redirect_by_checked_call(const Access &access) {
  Fork fork(access);
  Path path = fork.start();
  tree address = path.value(access.extent.address);
  check_on_chip(fork, path, access, address);
  fork.arrive(path, call_runtime(path, access, address));
  fork.finish();
}

// Figure 6.7, with a `memo` entry. With none it is the same through the TLB, for a loop that is not
// worth copying.
inline void redirect_by_table(const Access &access, std::optional<Translation> memo,
                              const Masks &masks) {
  Fork fork(access);
  Path hit = fork.start();
  tree address = hit.value(access.extent.address), translated;
  if (!memo) check_on_chip(fork, hit, access, address);
  tree mask = masks.before(access.statement, hit);
  mask_interrupts(hit);
  Translation entry = memo ? *memo : Translation::in_tlb(hit, address);
  Path miss = entry.look_up(hit, address, access.extent.size, access.is_store, &translated);
  tree loaded = access_directly(hit, access, translated);
  restore_mask(hit, mask);
  fork.arrive(hit, loaded);
  restore_mask(miss, mask);
  if (!memo) fill_tlb(miss, address, access.is_store);
  fork.arrive(miss, call_runtime(miss, access, address, memo ? memo->address() : NULL_TREE));
  fork.finish();
}

// For an access within a strip that is in none of its streams. `mask` is what the strip restores.
inline void redirect_in_strip(const Access &access, tree mask) {
  Fork fork(access);
  Path hit = fork.start();
  tree address = hit.value(access.extent.address), translated;
  check_on_chip(fork, hit, access, address);
  Path miss = Translation::in_tlb(hit, address)
                  .look_up(hit, address, access.extent.size, access.is_store, &translated);
  fork.arrive(hit, access_directly(hit, access, translated));
  miss.call("athena_leave_strip", void_type_node, {mask});
  fill_tlb(miss, address, access.is_store);
  tree loaded = call_runtime(miss, access, address);
  miss.call("athena_resume_strip", void_type_node, {});
  fork.arrive(miss, loaded);
  fork.finish();
}

// Figure 6.9. Reading the block's record faults unless the block is mapped. runtime/core/fault.c
// knows the two instructions that do so.
inline void redirect_by_mpu(const Access &access, const Masks &masks) {
  constexpr int kRecordSize = 32;
  Fork fork(access);
  Path path = fork.start();
  tree address = path.value(access.extent.address);
  check_on_chip(fork, path, access, address);
  // The access's index in an array of its own type that fills the arena. Rotation makes that huge
  // if it is unaligned, so one comparison finds all that may straddle blocks or are unprotected.
  int shift = exact_log2(access.extent.size);
  auto in_elements = [&](const char *symbol) {
    return path.value(compute(RSHIFT_EXPR, symbol_address(symbol), word(shift)));
  };
  tree rotated = path.value(compute(RROTATE_EXPR, address, word(shift)));
  tree index = path.value(compute(MINUS_EXPR, rotated, in_elements("__athena_arena_start")));
  Path other = path.branch(GE_EXPR, index, in_elements("__athena_protected_size"), rarely());
  fork.arrive(other, call_runtime(other, access, address));
  tree block =
      path.value(compute(RSHIFT_EXPR, index, word(exact_log2(settings.block_size) - shift)));
  tree record = compute(PLUS_EXPR, symbol_address("__athena_directory"),
                        compute(MULT_EXPR, block, word(kRecordSize)));
  // The relocation adds no code. It fails the link if the runtime has another mode or block size.
  std::string text = ".reloc ., R_ARM_NONE, athena_mst_block" +
                     std::to_string(settings.block_size) +
                     "\n\tcpsid i\n\tldr %0, [%1, %2, lsl #2]";
  tree mask = masks.before(access.statement, path);
  tree distance = path.assembly(text, {record, mask}, 1)[0];
  tree loaded = access_directly(path, access, compute(PLUS_EXPR, address, distance));
  restore_mask(path, mask);
  fork.arrive(path, loaded);
  fork.finish();
}

}  // namespace athena

#endif
