// DMA goes around both the plug-in and the MPU (section 6.2.7), so it uses on-chip buffers.
#include "../abi.h"
#include "../arena.h"
#include "athena.h"
#include "cpu.h"

#define CACHE_LINE 32u
#define CCR_DATA_CACHE (1u << 16)

static void maintain(volatile uint32_t *operation, const void *buffer, size_t size) {
  uintptr_t start = (uintptr_t)buffer;
  data_barrier();
  if (SCB_CCR & CCR_DATA_CACHE) {
    for (uintptr_t line = start; line < start + size; line += CACHE_LINE) *operation = line;
  }
  full_barrier();
}

static void check(const void *buffer) {
  uintptr_t start = (uintptr_t)buffer;
  if (start >= EXTERNAL_START || start % CACHE_LINE) {
    athena_board_halt("a DMA buffer must be on chip and aligned: declare it with ATHENA_DMA_BUFFER",
                      start, 0);
  }
}

void athena_dma_send(void *buffer, const void *source, size_t size) {
  check(buffer);
  athena_copy(buffer, source, size);
  maintain(&SCB_DCCMVAC, buffer, size);
}

// A dirty line could otherwise be evicted over what the DMA has written.
void athena_dma_expect(void *buffer, size_t size) {
  check(buffer);
  maintain(&SCB_DCIMVAC, buffer, size);
}

// The core may have read the lines again, speculatively, during the transfer.
void athena_dma_receive(void *destination, void *buffer, size_t size) {
  athena_dma_expect(buffer, size);
  athena_copy(destination, buffer, size);
}
