// ChaCha20 from Mbed TLS.
#include "embedding.h"
#include "keystream.h"

#define mbedtls_chacha20_init athena_mbedtls_chacha20_init
#define mbedtls_chacha20_free athena_mbedtls_chacha20_free
#define mbedtls_chacha20_setkey athena_mbedtls_chacha20_setkey
#define mbedtls_chacha20_starts athena_mbedtls_chacha20_starts
#define mbedtls_chacha20_update athena_mbedtls_chacha20_update
#define mbedtls_chacha20_crypt athena_mbedtls_chacha20_crypt

#include "library/chacha20.c"

mbedtls_chacha20_context athena_chacha20_key;

void athena_chacha20_set_key(const uint8_t key[32]) {
  mbedtls_chacha20_setkey(&athena_chacha20_key, key);
}

__attribute__((flatten)) void athena_chacha20_block(const uint32_t input[4], uint32_t output[16]) {
  memcpy(&athena_chacha20_key.state[CHACHA20_CTR_INDEX], input, 4 * sizeof *input);
  chacha20_block(athena_chacha20_key.state, (unsigned char *)output);
}
