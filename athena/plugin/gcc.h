// SPDX-License-Identifier: GPL-3.0-or-later
// GCC's headers. They include none of each other, so their order matters.
#ifndef ATHENA_GCC_H
#define ATHENA_GCC_H

#define INCLUDE_ALGORITHM
#define INCLUDE_FUNCTIONAL
#define INCLUDE_MAP
#define INCLUDE_SET
#define INCLUDE_STRING
#define INCLUDE_VECTOR

#include <optional>

// clang-format off
#include "gcc-plugin.h"
#include "plugin-version.h"
#include "backend.h"
#include "rtl.h"
#include "tree.h"
#include "gimple.h"
#include "tree-pass.h"
#include "context.h"
#include "ssa.h"
#include "cgraph.h"
#include "diagnostic-core.h"
#include "fold-const.h"
#include "stor-layout.h"
#include "attribs.h"
#include "output.h"
#include "langhooks.h"
#include "predict.h"
#include "memmodel.h"
#include "tm_p.h"
#include <calls.h>  // Not our own.
#include "varasm.h"
#include "cfganal.h"
#include "cfghooks.h"
#include "cfgloop.h"
#include "gimple-iterator.h"
#include "gimplify.h"
#include "gimplify-me.h"
#include "tree-cfg.h"
#include "tree-cfgcleanup.h"
#include "tree-dfa.h"
#include "tree-eh.h"
#include "tree-into-ssa.h"
#include "tree-ssa.h"
#include "tree-ssa-loop.h"
#include "tree-ssa-loop-manip.h"
#include "tree-ssa-loop-niter.h"
#include "tree-scalar-evolution.h"
#include "tree-affine.h"
// clang-format on

// From builtins.h, which would need the headers of MPC too.
unsigned get_object_alignment(tree);
bool is_inexpensive_builtin(tree);
internal_fn replacement_internal_fn(gcall *);

#endif
