// Writes known secrets in rounds, and after each waits for the host to dump the off-chip RAM.
#include <athena.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SIZE 2048

char initialised[] = "a secret that the image puts in initialised data";
_Alignas(256) uint8_t secret[SIZE];

static void wait_for_dump(void) {
  char key;
  printf("%p\n", secret);
  fflush(stdout);
  read(0, &key, 1);
}

int main(void) {
  volatile uint8_t *heap = malloc(SIZE);
  for (uint32_t round = 1; round <= 4; round++) {
    uint32_t state = round;
    for (int i = 0; i < SIZE; i++) secret[i] = (state = state * 1103515245 + 12345) >> 24;
    for (int i = 0; i < SIZE; i++) heap[i] = ~secret[i];
    wait_for_dump();
    athena_flush();
    wait_for_dump();
  }
  return ((volatile char *)initialised)[0] != 'a';
}
