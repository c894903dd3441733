// Marks the region of interest of a persistent-memory program. Outside sealsim the marks do
// nothing.
#ifndef SEALSIM_ROI_H
#define SEALSIM_ROI_H

#include <valgrind/valgrind.h>

#define SEALSIM_MARK_(n) \
  VALGRIND_DO_CLIENT_REQUEST_STMT(VG_USERREQ_TOOL_BASE('S', 'E') + (n), 0, 0, 0, 0, 0)

// Leaves all that came before out of the trace, such as the creation of a pool.
#define SEALSIM_TRACE_BEGIN() SEALSIM_MARK_(0)
// Only what lies between these two is measured. The rest warms the machine.
#define SEALSIM_ROI_BEGIN() SEALSIM_MARK_(1)
#define SEALSIM_ROI_END() SEALSIM_MARK_(2)

#endif
