// SPDX-License-Identifier: GPL-3.0-or-later
// The three ways to redirect a plain load or store. In each, a translated address is used by that
// access alone (section 6.2.3), and an access that straddles blocks goes to the runtime.
#ifndef ATHENA_REDIRECT_H
#define ATHENA_REDIRECT_H

#include "reference.h"
#include "settings.h"

namespace athena {

// An `athena_memo_entry` of runtime/abi.h.
class MemoEntry {
 public:
  explicit MemoEntry(int index)
      : table_(symbol_address("athena_mot_block" + std::to_string(settings.block_size) +
                                  "_entries" + std::to_string(settings.memo_entries),
                              8)),
        offset_(index * 16) {}

  tree address() const { return as_pointer(compute(PLUS_EXPR, table_, word(offset_))); }

  // Gives the path on which the entry does not cover `size` bytes at `address`. On `path`, it does,
  // and `*translated` is their plaintext.
  Path look_up(Path &path, tree address, HOST_WIDE_INT size, bool is_store,
               tree *translated) const {
    // The plaintext's address lies between the two bases, so that one LDRD gets either pair.
    tree pair_type = build_aligned_type(long_long_unsigned_type_node, 32);
    tree fields = memory_at(pair_type, table_, offset_ + (is_store ? 4 : 0));
    TREE_THIS_VOLATILE(fields) = 1;  // Or else GCC splits the load.
    tree pair = path.copy(fields);
    tree base = path.value(as_word(pair));
    tree plaintext = path.value(as_word(fold_build2(RSHIFT_EXPR, TREE_TYPE(pair), pair, word(32))));
    if (is_store) std::swap(base, plaintext);
    tree offset = path.value(compute(MINUS_EXPR, address, base));
    Path miss = path.branch(GT_EXPR, offset, word(settings.block_size - size), rarely());
    *translated = path.value(as_pointer(compute(PLUS_EXPR, plaintext, offset)));
    return miss;
  }

 private:
  tree table_;
  HOST_WIDE_INT offset_;
};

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
  if (!access.is_store) return code.copy(reference);
  code.add(gimple_build_assign(reference, unshare_expr(gimple_assign_rhs1(access.statement))));
  return NULL_TREE;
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
    gimple_stmt_iterator before = gsi_for_stmt(access.statement);
    gsi_prev(&before);
    edge cut = split_block(start_, gsi_end_p(before) ? nullptr : gsi_stmt(before));
    join_ = cut->dest;
    remove_edge(cut);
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

// Figure 6.7.
inline void redirect_by_memo(const Access &access, const MemoEntry &entry) {
  Fork fork(access);
  Path hit = fork.start();
  tree address = hit.value(access.extent.address), translated;
  Path miss = entry.look_up(hit, address, access.extent.size, access.is_store, &translated);
  fork.arrive(hit, access_directly(hit, access, translated));
  fork.arrive(miss, call_runtime(miss, access, address, entry.address()));
  fork.finish();
}

// Figure 6.9. Reading the block's record faults unless the block is mapped; see runtime/core/mst.c.
inline void redirect_by_mpu(const Access &access) {
  constexpr int kRecordSize = 32;
  Fork fork(access);
  Path path = fork.start();
  tree address = path.value(access.extent.address);
  tree offset = path.value(compute(MINUS_EXPR, address, symbol_address("__athena_arena_start")));
  Path direct = path.branch(GE_EXPR, offset, symbol_address("__athena_protected_size"),
                            profile_probability::even());
  fork.arrive(direct, access_directly(direct, access, address));
  if (access.extent.size > 1) {
    tree in_block = compute(BIT_AND_EXPR, address, word(settings.block_size - 1));
    Path straddle =
        path.branch(GT_EXPR, in_block, word(settings.block_size - access.extent.size), rarely());
    fork.arrive(straddle, call_runtime(straddle, access, address));
  }
  tree block = path.value(compute(RSHIFT_EXPR, offset, word(exact_log2(settings.block_size))));
  tree record = compute(PLUS_EXPR, symbol_address("__athena_directory"),
                        compute(MULT_EXPR, block, word(kRecordSize)));
  // The relocation adds no code. It fails the link if the runtime has another mode or block size.
  std::string mark = "athena_mst_block" + std::to_string(settings.block_size);
  tree distance = path.barrier(".reloc ., R_ARM_NONE, " + mark + "\n\tldr %0, [%1]", record);
  fork.arrive(path, access_directly(path, access, compute(PLUS_EXPR, address, distance)));
  fork.finish();
}

}  // namespace athena

#endif
