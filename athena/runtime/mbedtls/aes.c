// AES from Mbed TLS.
#include "athena.h"
#include "embedding.h"

#define mbedtls_aes_init athena_mbedtls_init
#define mbedtls_aes_free athena_mbedtls_free
#define mbedtls_aes_setkey_enc athena_mbedtls_setkey_enc
#define mbedtls_aes_crypt_ecb athena_mbedtls_crypt_ecb
#define mbedtls_internal_aes_encrypt athena_mbedtls_encrypt

#include "library/aes.c"

mbedtls_aes_context athena_aes_key;

// Weak, so that firmware can define its own.
__attribute__((weak)) void athena_aes_set_key(const uint8_t key[16]) {
  mbedtls_aes_init(&athena_aes_key);
  if (mbedtls_aes_setkey_enc(&athena_aes_key, key, 128) != 0) {
    athena_board_halt("Mbed TLS refused the key", 0, 0);
  }
}

__attribute__((weak)) void athena_aes_encrypt(const uint32_t input[4], uint32_t output[4]) {
  mbedtls_internal_aes_encrypt(&athena_aes_key, (const uint8_t *)input, (uint8_t *)output);
}
