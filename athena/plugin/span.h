// SPDX-License-Identifier: GPL-3.0-or-later
// Neighbouring accesses that share one translation.
#ifndef ATHENA_SPAN_H
#define ATHENA_SPAN_H

#include "reference.h"

namespace athena {

struct Span {
  HOST_WIDE_INT low = 0;  // The bytes that they touch, relative to the first one's address.
  HOST_WIDE_INT high;
  bool is_written;
  std::vector<std::pair<gimple *, HOST_WIDE_INT>> accesses;

  explicit Span(const Access &first)
      : high(first.extent.size), is_written(first.is_store), accesses{{first.statement, 0}} {}

  HOST_WIDE_INT size() const { return high - low; }

  // Gives false, and changes nothing, if the span would exceed `widest`.
  bool add(const Access &access, HOST_WIDE_INT offset, HOST_WIDE_INT widest) {
    HOST_WIDE_INT new_low = MIN(low, offset);
    HOST_WIDE_INT new_high = MAX(high, offset + access.extent.size);
    if (new_high - new_low > MAX(widest, size())) return false;
    low = new_low;
    high = new_high;
    is_written |= access.is_store;
    accesses.push_back({access.statement, offset});
    return true;
  }

  // Makes the accesses use the translation of the span's lowest byte.
  void move_to(tree pointer) const {
    for (auto [statement, offset] : accesses) {
      Access access;
      bool is_access = find_access(statement, &access);
      gcc_assert(is_access);
      *memory_operand(access.statement) = access.at(pointer, offset - low);
      update_stmt(statement);
      places[statement] = Place::kOnChip;
    }
  }
};

inline bool constant_distance(tree from, tree to, HOST_WIDE_INT *distance) {
  aff_tree difference, subtrahend;
  hash_map<tree, name_expansion *> *cache = nullptr;
  tree_to_aff_combination_expand(to, unsigned_type_node, &difference, &cache);
  tree_to_aff_combination_expand(from, unsigned_type_node, &subtrahend, &cache);
  free_affine_expand_cache(&cache);
  aff_combination_scale(&subtrahend, -1);
  aff_combination_add(&difference, &subtrahend);
  if (difference.n != 0) return false;
  *distance = static_cast<int32_t>(difference.offset.coeffs[0].to_shwi());
  return true;
}

}  // namespace athena

#endif
