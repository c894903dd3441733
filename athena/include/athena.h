// ATHENA's interface for start-up code and drivers. Applications need none of it.
#ifndef ATHENA_H
#define ATHENA_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Keeps a variable in on-chip RAM, as a task's stack must be.
#define ATHENA_ON_CHIP __attribute__((section(".athena.on_chip")))
// Puts a `const` variable in protected memory, and not in flash. Start-up code encrypts it there.
#define ATHENA_PROTECTED __attribute__((section(".athena.constants")))
// Keeps a variable in external RAM as plaintext, as for a frame buffer. It is not initialised.
#define ATHENA_UNPROTECTED __attribute__((section(".athena.unprotected")))
// A buffer for the DMA calls: on chip, and sharing no cache line with anything else.
#define ATHENA_DMA_BUFFER(name, size) \
  uint8_t name[((size) + 31) / 32 * 32] ATHENA_ON_CHIP __attribute__((aligned(32)))

// Takes a key, closes the arena and encrypts the initialised data into it. Start-up code calls it
// once, when external RAM works and on-chip data is ready, and before any constructor.
void athena_init(void);

// Encrypts and writes back all that has changed, and empties the secure mapping region.
void athena_flush(void);

// Copies `source` to `buffer`, and cleans the data cache so that a DMA read of `buffer` sees it.
void athena_dma_send(void *buffer, const void *source, size_t size);
// Call this before a DMA write to `buffer` starts.
void athena_dma_expect(void *buffer, size_t size);
// Call this after the DMA write has ended. It copies `buffer` to `destination`.
void athena_dma_receive(void *destination, void *buffer, size_t size);

// The vector for both MemManage and HardFault.
void athena_fault_handler(void);

// The board supplies these two.
// Fills `key` from a true random source. A key that repeats across boots repeats pads.
void athena_board_key(uint8_t key[16]);
// Reports a misuse and stops. `address` and `pc` are 0 where they don't apply.
__attribute__((noreturn)) void athena_board_halt(const char *message, uintptr_t address,
                                                 uintptr_t pc);

// AES-128, for ATHENA_CIPHER=aes. Define both to use a hardware engine in place of Mbed TLS. Blocks
// are word-aligned, and interrupts are masked.
void athena_aes_set_key(const uint8_t key[16]);
void athena_aes_encrypt(const uint32_t input[4], uint32_t output[4]);

#ifdef __cplusplus
}
#endif
#endif
