// SPDX-License-Identifier: GPL-3.0-or-later
// Checks a pointer once, and not at each access. A function or an innermost loop gets a second
// version, which runs when the pointers that it starts with are on chip and leaves their accesses
// alone. This goes beyond the paper.
#ifndef ATHENA_VERSION_H
#define ATHENA_VERSION_H

#include "edit.h"
#include "origin.h"

namespace athena {

// In statements.
constexpr size_t kLargestVersionedFunction = 3000;
constexpr size_t kLargestVersionedLoop = 400;

// Statements with the same roots.
struct Family {
  Roots roots;
  Roots checked;  // If these are on chip, so are the statements' addresses.
  std::vector<gimple *> statements;
};

struct Version {
  edge entry;
  Blocks blocks;
  std::vector<Family> families;

  void add(gimple *statement, const Roots &roots, const Roots &checked) {
    auto family = std::find_if(families.begin(), families.end(), [&](const Family &other) {
      return std::is_permutation(roots.begin(), roots.end(), other.roots.begin(),
                                 other.roots.end());
    });
    if (family == families.end()) family = families.insert(family, {roots, {}, {}});
    for (tree root : checked) add_root(family->checked, root);
    family->statements.push_back(statement);
  }

  void build() {
    basic_block start = split_edge(entry);
    blocks.push_back(start);
    Path path = cut(single_pred_edge(start), UNKNOWN_LOCATION);
    Copy on_chip(blocks, profile_probability::even());
    Roots checked;
    for (const Family &family : families) {
      for (tree root : family.checked) add_root(checked, root);
      for (gimple *statement : family.statements) {
        places[on_chip.of(statement)] = Place::kOnChip;
        if (families.size() == 1) places[statement] = Place::kOffChip;
      }
    }
    // One test serves for all. It fails for a peripheral beside RAM, which only costs time.
    tree any = word(0);
    for (tree root : checked) {
      any = compute(BIT_IOR_EXPR, any, DECL_P(root) ? build_fold_addr_expr(root) : root);
    }
    path.branch(LT_EXPR, any, word(kExternalStart), profile_probability::even())
        .jump(on_chip.of(start));
    path.jump(start);
  }
};

// Whether the roots are all known on entry to `block`, or to the function, and may be on chip.
inline bool can_check(const Roots &roots, basic_block block = nullptr) {
  return !roots.empty() && std::all_of(roots.begin(), roots.end(), [&](tree root) {
    if (TREE_CODE(root) != SSA_NAME) return VAR_P(root) && !is_writable_variable(root);
    if (SSA_NAME_IS_DEFAULT_DEF(root)) return SSA_NAME_VAR(root) && !VAR_P(SSA_NAME_VAR(root));
    basic_block own = gimple_bb(SSA_NAME_DEF_STMT(root));
    return block && own != block && dominated_by_p(CDI_DOMINATORS, block, own);
  });
}

inline void version_function(function *body) {
  std::vector<gimple *> statements = statements_of(body);
  if (!optimize_function_for_speed_p(body) || statements.size() > kLargestVersionedFunction) return;
  Version version = {single_succ_edge(ENTRY_BLOCK_PTR_FOR_FN(body)), {}, {}};
  basic_block block;
  FOR_EACH_BB_FN(block, body) {
    if (!can_copy(block)) return;
    version.blocks.push_back(block);
  }
  for (gimple *statement : statements) {
    Roots roots = Origin(statement).roots;
    if (can_check(roots)) version.add(statement, roots, roots);
  }
  if (!version.families.empty()) edit(body, [&] { version.build(); });
}

inline Version plan_version(class loop *loop) {
  Version version = {loop_preheader_edge(loop), blocks_of(loop), {}};
  std::vector<gimple *> statements = statements_of(loop);
  if (!optimize_loop_for_speed_p(loop) || statements.size() > kLargestVersionedLoop ||
      !std::all_of(version.blocks.begin(), version.blocks.end(), can_copy)) {
    return version;
  }
  for (gimple *statement : statements) {
    if (place_of(statement) != Place::kUnknown) continue;
    Roots roots = Origin(statement).roots;
    Roots checked = can_check(roots, loop->header) ? roots : Origin(statement, loop).roots;
    if (can_check(checked, loop->header)) version.add(statement, roots, checked);
  }
  return version;
}

// `choose` may narrow a loop's families, to none if it is to stay as it is.
template <typename Choose>
void version_loops(function *body, Choose choose) {
  loop_optimizer_init(LOOPS_NORMAL);
  calculate_dominance_info(CDI_DOMINATORS);
  std::vector<Version> versions;
  for (class loop *loop : loops_list(body, LI_ONLY_INNERMOST)) {
    Version version = plan_version(loop);
    choose(version.families);
    if (!version.families.empty()) versions.push_back(version);
  }
  loop_optimizer_finalize();
  if (versions.empty()) return;
  edit(body, [&] {
    for (Version &version : versions) version.build();
  });
}

// A loop often reads one array on chip and one off it. Hoisting checks each once for a strip. With
// no hoisting, a loop with two families gets a version for each of the four cases.
inline void make_versions(function *body, bool will_hoist) {
  version_function(body);
  version_loops(body, [&](std::vector<Family> &families) {
    if (!will_hoist && families.size() == 2) families.pop_back();
  });
  if (will_hoist) return;
  version_loops(body, [](std::vector<Family> &families) {
    if (families.size() > 1) families.clear();
  });
}

}  // namespace athena

#endif
