// Comes before a source file of Mbed TLS. Those are compiled in under private names, so that
// firmware can also link an Mbed TLS of its own, configured in any way.
#ifndef ATHENA_EMBEDDING_H
#define ATHENA_EMBEDDING_H

#include <string.h>

#undef MBEDTLS_CONFIG_FILE
#define MBEDTLS_CONFIG_FILE "athena_mbedtls_config.h"

// Mbed TLS wipes its round state after each block. Our stack is as trusted as the key itself, and
// without the wipe that state stays in registers.
static inline void mbedtls_platform_zeroize(void *buffer, size_t size) { (void)buffer, (void)size; }

// It reads words with memcpy, which -fno-builtin would leave as calls.
#define memcpy __builtin_memcpy

#endif
