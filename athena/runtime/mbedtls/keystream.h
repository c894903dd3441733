#ifndef ATHENA_KEYSTREAM_H
#define ATHENA_KEYSTREAM_H

#include <stdint.h>

void athena_chacha20_set_key(const uint8_t key[32]);

// The block function of RFC 8439, section 2.3. `input` is its block counter and then its nonce.
void athena_chacha20_block(const uint32_t input[4], uint32_t output[16]);

#endif
