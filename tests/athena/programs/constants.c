// Sums constants, and says where they lie.
#include <athena.h>
#include <stdint.h>
#include <stdio.h>

#ifndef WHERE
#define WHERE ATHENA_PROTECTED
#endif

WHERE static const int16_t weights[512] = {3, -1, 4, 1, -5, 9, 2, 6, [511] = 100};

int main(int argc, char **argv) {
  int sum = 0;
  for (int i = 0; i < 512; i++) sum += weights[i] * argc;
  printf("%d, %s chip\n", sum, (uintptr_t)weights >= 0x60000000 ? "off" : "on");
}
