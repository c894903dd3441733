// Uses memory from the place that its argument names.
#include <athena.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SYSTICK ((volatile uint32_t *)0xE000E010)
#define MPU ((volatile uint32_t *)0xE000ED90)

int far[1000];
int near[64] ATHENA_ON_CHIP;
int frame[64] ATHENA_UNPROTECTED;
int *volatile handler_data ATHENA_ON_CHIP;
volatile int interrupts ATHENA_ON_CHIP;
uint64_t thread_stack[256] ATHENA_ON_CHIP;
ATHENA_DMA_BUFFER(bounce, 40);

__attribute__((noipa)) static int total(const int *values, int count) {
  int sum = 0;
  for (int i = 0; i < count; i++) sum += values[i];
  return sum;
}

__attribute__((noipa)) static int uninstrumented_load(const int *pointer) {
  int value;
  __asm volatile("ldr %0, [%1]" : "=r"(value) : "r"(pointer));
  return value;
}

__attribute__((noipa)) static int uninstrumented_exclusive(const int *pointer) {
  int value;
  __asm volatile("ldrex %0, [%1]" : "=r"(value) : "r"(pointer));
  return value;
}

void SysTick_Handler(void) { handler_data[interrupts++ % 64] = total(handler_data, 8); }

void NMI_Handler(void) { far[500]++; }

static void thread(void) { exit(total(far, 1000) == 0); }

int main(int argc, char **argv) {
  const char *place = argv[argc - 1];
  for (int i = 0; i < 1000; i++) far[i] = i;
  if (strncmp(place, "handler-", 8) == 0) {
    handler_data = place[8] == 'n' ? near : frame;
    SYSTICK[1] = 2003, SYSTICK[0] = 7;
    for (int i = 0; i < 1000; i++) far[i] += total(far + i / 2, 20) % 7;
    SYSTICK[0] = 0;
    printf("interrupted: %d\n", interrupts > 20);
  } else if (strcmp(place, "thread") == 0) {
    __asm volatile("msr psp, %0\n\tmsr control, %1\n\tisb\n\tbx %2" ::"r"(thread_stack + 256),
                   "r"(2), "r"(thread));
  } else if (strcmp(place, "stack-off-chip") == 0) {
    __asm volatile("msr psp, %0\n\tmsr control, %1\n\tisb\n\tpush {r0}" ::"r"(far + 500), "r"(2));
  } else if (strcmp(place, "unprivileged") == 0) {
    // The lowest regions give it the chip's own memory.
    MPU[2] = 1, MPU[3] = 0, MPU[4] = 3 << 24 | 30 << 1 | 1;
    __asm volatile("msr control, %0\n\tisb" ::"r"(1));
  } else if (strcmp(place, "nmi") == 0) {
    *(volatile uint32_t *)0xE000ED04 = 1u << 31;
  } else if (strcmp(place, "exclusive") == 0) {
    return uninstrumented_exclusive(far);
  } else if (strcmp(place, "masked") == 0) {
    __asm volatile("cpsid i");
  } else if (strcmp(place, "uninstrumented") == 0) {
    printf("%d\n", uninstrumented_load(far + 9));
  } else if (strcmp(place, "unprotected") == 0) {
    for (int i = 0; i < 64; i++) frame[i] = far[i];
    printf("%d\n", uninstrumented_load(&frame[7]));
  } else if (strcmp(place, "dma") == 0) {
    athena_dma_send(bounce, far + 5, 40);
    printf("%d\n", uninstrumented_load((int *)bounce));
    athena_dma_expect(bounce, 40);
    memset(bounce, 1, 40);
    athena_dma_receive(far + 60, bounce, 40);
  } else if (strcmp(place, "dma-off-chip") == 0) {
    athena_dma_send(far, near, 32);
  } else if (strcmp(place, "double-free") == 0) {
    void *volatile twice = malloc(10);
    free(twice), free(twice);
  }
  printf("%d\n", total(far, 1000));
}
