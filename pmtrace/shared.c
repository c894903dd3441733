// SPDX-License-Identifier: GPL-2.0-or-later
#include "shared.h"

#include "pub_tool_libcassert.h"
#include "pub_tool_libcfile.h"
#include "pub_tool_libcprint.h"
#include "pub_tool_vki.h"

// In Valgrind's core since 3.7. Its headers for tools have no way to share memory.
extern SysRes VG_(am_shared_mmap_file_float_valgrind)(SizeT size, UInt access, Int file, Off64T at);

volatile Shared *shared;

void shared_fail(const HChar *path) {
  VG_(umsg)("cannot write %s: is the disk full?\n", path);
  VG_(exit)(1);
}

Int shared_open(const HChar *path, Int mode) {
  SysRes opened = VG_(open)(path, mode | VKI_O_CREAT, 0600);
  // An orphan finds the folder gone. Its run has been refused.
  if (sr_isError(opened)) sr_Err(opened) == VKI_ENOENT ? VG_(exit)(1) : shared_fail(path);
  return sr_Res(opened);
}

// The byte that gives the file its size lies past all that is shared.
void shared_start(const HChar *folder) {
  HChar path[VKI_PATH_MAX];
  VG_(snprintf)(path, sizeof path, "%s/shared", folder);
  Int file = shared_open(path, VKI_O_RDWR);
  VG_(lseek)(file, sizeof(Shared), VKI_SEEK_SET);
  if (VG_(write)(file, "", 1) != 1) shared_fail(path);
  UInt access = VKI_PROT_READ | VKI_PROT_WRITE;
  SysRes mapped = VG_(am_shared_mmap_file_float_valgrind)(sizeof(Shared), access, file, 0);
  if (sr_isError(mapped)) shared_fail(path);
  VG_(close)(file);
  shared = (Shared *)sr_Res(mapped);
}

ULong shared_next_number(void) { return __sync_add_and_fetch(&shared->numbers, 1); }
