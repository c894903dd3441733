// SPDX-License-Identifier: GPL-2.0-or-later
// The system calls through which threads order each other without sharing memory. A futex needs
// none, since its users read its word again.
#ifndef PMTRACE_MESSAGES_H
#define PMTRACE_MESSAGES_H

#include "pub_tool_basics.h"

Bool call_sends(UInt call, const UWord *arguments);
Bool call_receives(UInt call, const UWord *arguments);

#endif
