// Configures Mbed TLS 3.6 for ChaCha20, and for AES-128 encryption with its tables in flash.
#define MBEDTLS_CHACHA20_C
#define MBEDTLS_AES_C
#define MBEDTLS_AES_ROM_TABLES
#define MBEDTLS_AES_ONLY_128_BIT_KEY_LENGTH
#define MBEDTLS_BLOCK_CIPHER_NO_DECRYPT
