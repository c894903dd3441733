// SPDX-License-Identifier: GPL-2.0-or-later
#include "shared.h"

#include "pub_tool_libcassert.h"
#include "pub_tool_libcfile.h"
#include "pub_tool_libcprint.h"
#include "pub_tool_vki.h"

// In Valgrind's core since 3.7. Its headers for tools have no way to share memory.
extern SysRes VG_(am_shared_mmap_file_float_valgrind)(SizeT size, UInt access, Int file, Off64T at);

volatile Shared *shared;

// The byte that gives the file its size lies past all that is shared.
static Bool map(const HChar *path) {
  Int file = VG_(fd_open)(path, VKI_O_RDWR | VKI_O_CREAT, 0600);
  if (file < 0) return False;
  VG_(lseek)(file, sizeof(Shared), VKI_SEEK_SET);
  if (VG_(write)(file, "", 1) != 1) return False;
  UInt access = VKI_PROT_READ | VKI_PROT_WRITE;
  SysRes mapped = VG_(am_shared_mmap_file_float_valgrind)(sizeof(Shared), access, file, 0);
  VG_(close)(file);
  shared = (Shared *)sr_Res(mapped);
  return !sr_isError(mapped);
}

void shared_start(const HChar *folder) {
  HChar path[VKI_PATH_MAX];
  VG_(snprintf)(path, sizeof path, "%s/shared", folder);
  if (map(path)) return;
  VG_(umsg)("cannot write %s: has the recording ended, or is the disk full?\n", path);
  VG_(exit)(1);
}

ULong shared_next_number(void) { return __sync_add_and_fetch(&shared->numbers, 1); }
