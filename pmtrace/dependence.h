// SPDX-License-Identifier: GPL-2.0-or-later
// Follows each value's source: the number of the latest recorded access that it was computed from,
// counted in instructions, or 0. It passes through arithmetic, flags, registers and recent stores.
#ifndef PMTRACE_DEPENDENCE_H
#define PMTRACE_DEPENDENCE_H

#include "block.h"

// Of a constant or a temporary.
IRExpr *source_of(const Block *block, const IRExpr *atom);
// Of a sum of two registers, either of which may be NO_REGISTER.
IRExpr *source_of_registers(Block *block, Int base, Int index);
// Comes after the statement's access is logged, which may make that access the source.
void pass_sources(Block *block, const IRStmt *statement);

#endif
