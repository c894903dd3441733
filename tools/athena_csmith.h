// Stands in for csmith.h, whose CRC table and unused functions would be most of a small program.
#pragma once
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define STATIC static inline
#define UNDEFINED(value) (value)
#define LOG_INDEX
#define LOG_EXEC
#define FUNC_NAME(name) (safe_##name)
#include <safe_math.h>

static uint32_t crc32_context;

#define platform_main_begin() (crc32_context = 0)
#define crc32_gentab()
#define platform_main_end(checksum, verbose) printf("checksum %lx\n", (unsigned long)(checksum))

static __attribute__((noinline)) void transparent_crc(uint64_t value, char *name, int verbose) {
  crc32_context = (crc32_context * 16777619u ^ value) * 16777619u ^ value >> 32;
}
