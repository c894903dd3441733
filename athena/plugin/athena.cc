// SPDX-License-Identifier: GPL-3.0-or-later
// ATHENA's secure memory pass (section 6.2.3), as a GCC plug-in. It runs after all the GIMPLE
// optimisations, so it sees only the accesses that survive them.
//
// The parts are headers of this one file because GCC's own headers take seconds to compile.
#include "hoist.h"
#include "lower.h"
#include "placement.h"
#include "regions.h"
#include "unit.h"
#include "version.h"

int plugin_is_GPL_compatible;

namespace athena {
namespace {

// Redirects each access that is left by itself.
void redirect_singly(function *body) {
  Masks masks(body);
  std::set<gimple *> in_loops;
  loop_optimizer_init(AVOID_CFG_MODIFICATIONS);
  for (gimple *statement : statements_of(body)) {
    if (bb_loop_depth(gimple_bb(statement))) in_loops.insert(statement);
  }
  loop_optimizer_finalize();
  edit(body, [&] {
    for_each_access(statements_of(body), [&](const Access &access) {
      if (settings.mode == Mode::kMot && in_loops.count(access.statement)) {
        std::optional<Translation> memo;
        if (!settings.hoist) memo = Translation::next_memo_entry();
        redirect_by_table(access, memo, masks);
      } else if (settings.mode == Mode::kMst && !access.is_store) {
        redirect_by_mpu(access, masks);
      } else if (settings.mode != Mode::kCalls && optimize &&
                 optimize_bb_for_speed_p(gimple_bb(access.statement))) {
        redirect_by_checked_call(access);
      } else {
        redirect_by_call(access);
      }
    });
  });
}

unsigned instrument(function *body) {
  bool restructures = settings.mode != Mode::kCalls && may_restructure(body);
  bool hoists = restructures && settings.mode == Mode::kMot && settings.hoist;
  if (restructures) cleanup_tree_cfg();
  places.clear();
  edit(body, [&] { separate_accesses(body); });
  find_places(body);
  if (restructures) make_versions(body, hoists);
  edit(body, [&] { lower(body); });
  if (hoists) {
    hoist_loops(body);
    translate_regions(body);
  }
  redirect_singly(body);
  static gimple_opt_pass *dead_code = make_pass_dce(g);
  return hoists ? dead_code->execute(body) : 0;
}

const pass_data kPassData = {
    GIMPLE_PASS, "athena", OPTGROUP_NONE, TV_NONE, PROP_ssa | PROP_cfg, 0, 0, 0, 0};

struct SecureMemoryPass : gimple_opt_pass {
  SecureMemoryPass() : gimple_opt_pass(kPassData, g) {}

  bool gate(function *body) override {
    return !lookup_attribute("naked", DECL_ATTRIBUTES(body->decl));
  }

  unsigned execute(function *body) override {
    unsigned todo = instrument(body);
    // A released GCC skips these checks, and would turn a mistake of ours into wrong code.
    verify_flow_info();
    verify_gimple_in_cfg(body, true);
    verify_ssa(true, true);
    return todo | TODO_cleanup_cfg;
  }
};

void refuse_options(void *, void *) {
  if (flag_lto || in_lto_p) {
    error("athena does not support link-time optimisation; remove %<-flto%>");
  }
  if (flag_non_call_exceptions) error("athena does not support %<-fnon-call-exceptions%>");
  if (flag_pic) error("athena does not support position-independent code");
}

const ggc_root_tab kRoots[] = {
    {&declared, 1, sizeof declared, gt_ggc_mx_tree_node, gt_pch_nx_tree_node}, LAST_GGC_ROOT_TAB};

}  // namespace
}  // namespace athena

int plugin_init(plugin_name_args *plugin, plugin_gcc_version *version) {
  using namespace athena;
  if (!plugin_default_version_check(version, &gcc_version)) {
    error("athena was built for GCC %s; build it again for this compiler", gcc_version.basever);
    return 1;
  }
  for (int i = 0; i < plugin->argc; i++) {
    const char *key = plugin->argv[i].key,
               *value = plugin->argv[i].value ? plugin->argv[i].value : "";
    if (const char *expected = read_setting(key, value)) {
      error("athena: %<%s=%s%>: expected %s", key, value, expected);
      return 1;
    }
  }
  // Or else GCC moves a variable that is never written to flash, out of the arena.
  flag_ipa_reference_addressable = 0;
  register_pass_info pass = {new SecureMemoryPass, "optimized", 1, PASS_POS_INSERT_BEFORE};
  register_callback(plugin->base_name, PLUGIN_PASS_MANAGER_SETUP, nullptr, &pass);
  register_callback(plugin->base_name, PLUGIN_START_UNIT, refuse_options, nullptr);
  register_callback(plugin->base_name, PLUGIN_FINISH_DECL, place_variable, nullptr);
  register_callback(plugin->base_name, PLUGIN_FINISH_UNIT, finish_unit, nullptr);
  register_callback(plugin->base_name, PLUGIN_REGISTER_GGC_ROOTS, nullptr,
                    const_cast<ggc_root_tab *>(kRoots));
  return 0;
}
