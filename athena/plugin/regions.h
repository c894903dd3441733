// SPDX-License-Identifier: GPL-3.0-or-later
// Translates the accesses outside strips through the TLB, and lets neighbouring ones share a
// look-up. This goes beyond the paper.
//
// A region is a stretch of code with one entry, no cycle and no call, which runs with interrupts
// masked. A look-up that misses unmasks them, fills the TLB, and goes on from the same statement in
// a copy of the region whose accesses are calls. If all its addresses may be on chip, the region
// first runs as a third copy, which masks nothing, until it comes to one that is not.
#ifndef ATHENA_REGIONS_H
#define ATHENA_REGIONS_H

#include "redirect.h"

namespace athena {

// Accesses at constant distances from the first, which dominates the others.
struct Group {
  Access leader;
  Span span;
  std::vector<size_t> earlier;  // The groups whose leaders dominate this one's.
  // Once it is translated: the block that does so, and the result.
  basic_block start = nullptr;
  tree pointer = NULL_TREE;

  tree address() const { return compute(PLUS_EXPR, leader.extent.address, word(span.low)); }
  bool may_be_on_chip() const { return place_of(leader.statement) != Place::kOffChip; }
};

class Region {
 public:
  bool is_full() const { return groups_.size() >= kMostGroups; }
  void add_block(basic_block block) { blocks_.push_back(block); }

  void add_access(const Access &access) {
    std::vector<size_t> earlier;
    for (size_t i = 0; i < groups_.size(); i++) {
      const Access &leader = groups_[i].leader;
      if (!dominated_by_p(CDI_DOMINATORS, gimple_bb(access.statement),
                          gimple_bb(leader.statement))) {
        continue;
      }
      HOST_WIDE_INT offset;
      if (constant_distance(leader.extent.address, access.extent.address, &offset) &&
          groups_[i].span.add(access, offset, widest_group())) {
        return;
      }
      earlier.push_back(i);
    }
    groups_.push_back({access, Span(access), earlier});
  }

  // Drops the blocks that lead to no access.
  void trim() {
    std::set<basic_block> kept;
    for (const Group &group : groups_) {
      for (auto [statement, offset] : group.span.accesses) kept.insert(gimple_bb(statement));
    }
    for (auto at = blocks_.rbegin(); at != blocks_.rend(); ++at) {
      for (edge out : (*at)->succs) {
        if (kept.count(out->dest) && out->dest != blocks_[0]) kept.insert(*at);
      }
    }
    auto is_dropped = [&](basic_block block) { return !kept.count(block); };
    blocks_.erase(std::remove_if(blocks_.begin(), blocks_.end(), is_dropped), blocks_.end());
  }

  // Adds the copy's accesses to `slow`.
  void build(const Masks &masks, std::vector<gimple *> &slow) {
    Copy by_calls(blocks_, rarely());
    std::optional<Copy> on_chip;
    if (std::all_of(groups_.begin(), groups_.end(), std::mem_fn(&Group::may_be_on_chip))) {
      on_chip.emplace(blocks_, profile_probability::even());
    }
    edge entry = single_pred_edge(split_edge(single_pred_edge(blocks_[0])));
    keep_mask(masks);
    for (Group &group : groups_) {
      for (auto [statement, offset] : group.span.accesses) {
        slow.push_back(by_calls.of(statement));
        if (on_chip) places[on_chip->of(statement)] = Place::kOnChip;
      }
      bool is_first = &group == &groups_[0];
      translate(group, by_calls, group.may_be_on_chip() && !(on_chip && is_first));
      is_masked_ |= is_first && !group.may_be_on_chip();
    }
    if (on_chip) start_on_chip(entry, *on_chip, masks);
  }

 private:
  static constexpr size_t kMostGroups = 12;

  // A group that straddles two blocks always takes the slow copy.
  static HOST_WIDE_INT widest_group() { return settings.block_size / 8; }

  static Path branch_off_chip(Path &path, tree address) {
    return path.branch(GE_EXPR, address, word(kExternalStart), profile_probability::even());
  }

  // Reads the mask at the entry, and restores it at each exit.
  void keep_mask(const Masks &masks) {
    std::vector<edge> exits;
    for (basic_block block : blocks_) {
      for (edge out : block->succs) {
        if (!std::count(blocks_.begin(), blocks_.end(), out->dest)) exits.push_back(out);
      }
    }
    Code code(UNKNOWN_LOCATION);
    mask_ = masks.before(groups_[0].leader.statement, code);
    code.append_to(single_pred(blocks_[0]));
    for (edge out : exits) {
      restore_mask(code, mask_);
      code.append_to(split_edge(out));
    }
  }

  void translate(Group &group, const Copy &by_calls, bool checks_on_chip) {
    basic_block block = gimple_bb(group.leader.statement);
    group.start = split_edge(single_pred_edge(block));
    Path path = cut(single_pred_edge(block), gimple_location(group.leader.statement));
    tree address = path.value(group.address());
    if (checks_on_chip) {
      tree untranslated = path.value(as_pointer(address));
      Path off_chip = branch_off_chip(path, address);
      tree pointer = look_up(off_chip, group, address, by_calls.of(block));
      edge direct;
      basic_block joined = path.meet(&direct);
      group.pointer = merge(joined, {{direct, untranslated}, {off_chip.jump(joined), pointer}});
      joined->count = block->count;
    } else {
      group.pointer = look_up(path, group, address, by_calls.of(block));
    }
    path.jump(block);
    group.span.move_to(group.pointer);
  }

  void start_on_chip(edge entry, const Copy &on_chip, const Masks &masks) {
    for (const Group &group : groups_) {
      bool is_first = &group == &groups_[0];
      basic_block block = on_chip.of(gimple_bb(group.leader.statement));
      basic_block translated = is_first ? entry->dest : group.start;
      Path path = cut(is_first ? entry : single_pred_edge(block), UNKNOWN_LOCATION);
      Path leave = branch_off_chip(path, group.address());
      path.jump(block);
      if (!is_first) {
        tree mask = masks.before(groups_[0].leader.statement, leave);
        if (mask != mask_) redefine(leave, mask_, mask);
      }
      for (size_t i : group.earlier) {
        redefine(leave, groups_[i].pointer, as_pointer(groups_[i].address()));
      }
      leave.jump(translated);
    }
  }

  tree look_up(Path &path, const Group &group, tree address, basic_block slow) {
    if (!is_masked_) mask_interrupts(path);
    tree pointer;
    Path miss = Translation::in_tlb(path, address)
                    .look_up(path, address, group.span.size(), group.span.is_written, &pointer);
    restore_mask(miss, mask_);
    fill_tlb(miss, group.leader.extent.address, group.span.is_written);
    miss.jump(slow);
    return pointer;
  }

  Blocks blocks_;  // Each after its predecessors.
  std::vector<Group> groups_;
  tree mask_;
  bool is_masked_ = false;  // On every path from the first group on.
};

// A fault would evict a block that no look-up has locked, so whatever may fault ends a region. A
// constant may, if a linker rule has moved it.
inline bool may_fault(gimple *statement) {
  if (!gimple_assign_single_p(statement) || gimple_clobber_p(statement)) return false;
  for (tree operand : {gimple_assign_lhs(statement), gimple_assign_rhs1(statement)}) {
    tree base = base_of(operand);
    if (is_indirect(base)) base = get_base_address(base);
    bool is_constant = TREE_CODE(base) == STRING_CST ||
                       (VAR_P(base) && is_global_var(base) && TREE_READONLY(base));
    if (is_constant || may_be_off_chip(operand)) return true;
  }
  return false;
}

// Gives the instructions in a block with no access, or too many if it cannot be in a region.
inline int masked_length(basic_block block) {
  int length = 0;
  for (gimple *statement : statements_of(block)) {
    bool is_simple = is_gimple_assign(statement) || is_gimple_call(statement) ||
                     is_a<gcond *>(statement) || is_a<gasm *>(statement);
    if (!is_simple || needs_own_mask(statement) || may_fault(statement)) return kLongestMasked;
    length += instructions_in(statement);
  }
  return can_copy(block) ? length : kLongestMasked;
}

// Gives each access a block of its own, so that a region can begin or end at any.
inline std::map<basic_block, Access> isolate_accesses(function *body) {
  std::map<basic_block, Access> isolated;
  for_each_access(statements_of(body), [&](const Access &access) {
    if (!optimize_bb_for_speed_p(gimple_bb(access.statement))) return;
    split_block(gimple_bb(access.statement), access.statement);
    isolated[split_before(access.statement)] = access;
  });
  return isolated;
}

inline std::vector<Region> find_regions(function *body) {
  constexpr int kLookUp = 10;
  std::map<basic_block, Access> accesses = isolate_accesses(body);
  calculate_dominance_info(CDI_DOMINATORS);
  std::vector<int> order(n_basic_blocks_for_fn(body));
  order.resize(pre_and_rev_post_order_compute(nullptr, order.data(), false));
  std::vector<Region> regions;
  struct Member {
    size_t region;
    int length;  // Of the longest path from the region's entry to the block's end.
  };
  std::map<basic_block, Member> members;
  for (int index : order) {
    basic_block block = BASIC_BLOCK_FOR_FN(body, index);
    bool is_access = accesses.count(block);
    bool joins = members.count(EDGE_PRED(block, 0)->src);
    Member own = joins ? members[EDGE_PRED(block, 0)->src] : Member{};
    for (edge in : block->preds) {
      joins = joins && members.count(in->src) && members[in->src].region == own.region &&
              in->src->loop_father == block->loop_father;
      if (joins) own.length = MAX(own.length, members[in->src].length);
    }
    if (joins) own.length += is_access ? kLookUp : masked_length(block);
    if (!joins || own.length >= kLongestMasked / 2 || regions[own.region].is_full()) {
      if (!is_access) continue;
      own = {regions.size(), kLookUp};
      regions.emplace_back();
    }
    members[block] = own;
    regions[own.region].add_block(block);
    if (is_access) regions[own.region].add_access(accesses[block]);
  }
  free_dominance_info(CDI_DOMINATORS);
  return regions;
}

inline void translate_regions(function *body) {
  Masks masks(body);
  std::vector<gimple *> slow;
  edit(body, [&] {
    std::vector<Region> regions = find_regions(body);
    for (Region &region : regions) region.trim();
    for (Region &region : regions) region.build(masks, slow);
  });
  edit(body, [&] { for_each_access(slow, redirect_by_call); });
}

}  // namespace athena

#endif
