// AES from Mbed TLS. Its source is compiled in here under private names, so that firmware can also
// link an Mbed TLS of its own, configured in any way.
#include <string.h>

#include "athena.h"

#undef MBEDTLS_CONFIG_FILE
#define MBEDTLS_CONFIG_FILE "mbedtls_aes_only.h"
#define mbedtls_aes_init athena_mbedtls_init
#define mbedtls_aes_free athena_mbedtls_free
#define mbedtls_aes_setkey_enc athena_mbedtls_setkey_enc
#define mbedtls_aes_crypt_ecb athena_mbedtls_crypt_ecb
#define mbedtls_internal_aes_encrypt athena_mbedtls_encrypt

// Mbed TLS wipes its round state after each block. Our stack is as trusted as the key itself, and
// without the wipe that state stays in registers.
static inline void mbedtls_platform_zeroize(void *buffer, size_t size) { (void)buffer, (void)size; }

// It reads words with memcpy, which -fno-builtin would leave as calls.
#define memcpy __builtin_memcpy

#include "library/aes.c"

mbedtls_aes_context athena_aes_key;

void athena_aes_set_key(const uint8_t key[16]) {
  mbedtls_aes_init(&athena_aes_key);
  if (mbedtls_aes_setkey_enc(&athena_aes_key, key, 128) != 0) {
    athena_board_halt("Mbed TLS refused the key", 0, 0);
  }
}

void athena_aes_encrypt(const uint32_t input[4], uint32_t output[4]) {
  mbedtls_internal_aes_encrypt(&athena_aes_key, (const uint8_t *)input, (uint8_t *)output);
}
