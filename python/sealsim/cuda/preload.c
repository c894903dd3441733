// Preloaded into a program that is being recorded.
//
// The runtime sees the host touch managed memory by keeping it protected, and Linux fails a system
// call on protected memory instead of faulting. These wrappers move such data through an ordinary
// buffer, so that the program's own thread touches exactly the bytes that are transferred. They
// cannot live in the runtime, whose symbols all carry NVIDIA's version. Nor can those that let it
// seal the trace when the program leaves without running its exit handlers.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#undef fread_unlocked
#undef fwrite_unlocked

// As in crates/device/src/arena.rs.
#define MANAGED_START 0x202000000000
#define MANAGED_BYTES (128ull << 30)
#define PIECE_BYTES (1 << 20)

// The C library's own function.
#define REAL(name)                                                      \
  __extension__({                                                       \
    static __typeof__(name) *real;                                      \
    real ? real : (real = (__typeof__(name) *)dlsym(RTLD_NEXT, #name)); \
  })

// Moves `bytes` bytes of `data`, and gives how many moved, or -1. `call` moves `size` bytes of
// `piece`, after `done` bytes.
#define BOUNCE(inward, data, bytes, call)                                        \
  __extension__({                                                                \
    char *piece = malloc(PIECE_BYTES);                                           \
    size_t done = 0;                                                             \
    ssize_t moved = piece ? PIECE_BYTES : -1;                                    \
    while (moved == PIECE_BYTES && done < (bytes)) {                             \
      size_t size = (bytes) - done < PIECE_BYTES ? (bytes) - done : PIECE_BYTES; \
      if (!(inward)) memcpy(piece, (const char *)(data) + done, size);           \
      moved = (call);                                                            \
      if ((inward) && moved > 0) memcpy((char *)(data) + done, piece, moved);    \
      done += moved > 0 ? moved : 0;                                             \
    }                                                                            \
    free(piece);                                                                 \
    moved < 0 && done == 0 ? -1 : (ssize_t)done;                                 \
  })

static int managed(const void *data) { return (uintptr_t)data - MANAGED_START < MANAGED_BYTES; }

#define PLAIN(name, inward, Data)                                                     \
  ssize_t name(int file, Data data, size_t bytes) {                                   \
    return managed(data) ? BOUNCE(inward, data, bytes, REAL(name)(file, piece, size)) \
                         : REAL(name)(file, data, bytes);                             \
  }

// `step` is 1 if the last argument is an offset, and 0 if it is flags.
#define WITH_LAST(name, inward, Data, Last, step)                                               \
  ssize_t name(int file, Data data, size_t bytes, Last last) {                                  \
    return managed(data)                                                                        \
               ? BOUNCE(inward, data, bytes, REAL(name)(file, piece, size, last + step * done)) \
               : REAL(name)(file, data, bytes, last);                                           \
  }

#define STREAM(name, inward, Data)                                                        \
  size_t name(Data data, size_t item, size_t count, FILE *file) {                         \
    if (!managed(data) || item == 0) return REAL(name)(data, item, count, file);          \
    ssize_t bytes = BOUNCE(inward, data, item * count, REAL(name)(piece, 1, size, file)); \
    return bytes < 0 ? 0 : bytes / item;                                                  \
  }

// C++'s file streams write with `writev`.
#define SCATTERED(name, single)                                          \
  ssize_t name(int file, const struct iovec *parts, int count) {         \
    int any = 0;                                                         \
    for (int i = 0; i < count; i++) any |= managed(parts[i].iov_base);   \
    if (!any) return REAL(name)(file, parts, count);                     \
    ssize_t total = 0;                                                   \
    for (int i = 0; i < count; i++) {                                    \
      ssize_t moved = single(file, parts[i].iov_base, parts[i].iov_len); \
      if (moved < 0) return total ? total : -1;                          \
      total += moved;                                                    \
      if ((size_t)moved < parts[i].iov_len) break;                       \
    }                                                                    \
    return total;                                                        \
  }

PLAIN(read, 1, void *)
PLAIN(write, 0, const void *)
WITH_LAST(pread, 1, void *, off_t, 1)
WITH_LAST(pread64, 1, void *, off64_t, 1)
WITH_LAST(pwrite, 0, const void *, off_t, 1)
WITH_LAST(pwrite64, 0, const void *, off64_t, 1)
WITH_LAST(recv, 1, void *, int, 0)
WITH_LAST(send, 0, const void *, int, 0)
STREAM(fread, 1, void *)
STREAM(fread_unlocked, 1, void *)
STREAM(fwrite, 0, const void *)
STREAM(fwrite_unlocked, 0, const void *)
SCATTERED(readv, read)
SCATTERED(writev, write)

// Null in a process that has no CUDA runtime.
extern void sealsimFinish(void) __attribute__((weak));

#define LEAVE(name)                     \
  void name(int status) {               \
    if (sealsimFinish) sealsimFinish(); \
    REAL(name)(status);                 \
    __builtin_unreachable();            \
  }

LEAVE(_exit)
LEAVE(_Exit)
LEAVE(quick_exit)
