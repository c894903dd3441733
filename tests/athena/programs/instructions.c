// Each form of load and store, from assembly that the plug-in leaves alone, and across blocks.
#include <stdint.h>
#include <stdio.h>

_Alignas(32) uint32_t memory[64];

// Runs `text` with r0 and r8 pointing into `memory`, r1 and r9 small, and every other register
// distinct. Prints a hash of the registers and of the memory afterwards.
#define TRY(text)                                                                                 \
  do {                                                                                            \
    prepare(state);                                                                               \
    __asm volatile(                                                                               \
        "ldr lr, %0\n push {lr}\n vldm lr!, {s0-s31}\n ldm lr, {r0-r12}\n mov lr, #77\n"          \
        "cmp r1, r1\n" text                                                                       \
        "\n str lr, [sp, #-8]!\n ldr lr, [sp, #8]\n vstm lr!, {s0-s31}\n stm lr!, {r0-r12}\n"     \
        "ldr r0, [sp], #12\n str r0, [lr]" ::"m"(place)                                           \
        : "r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12", "lr",  \
          "d0", "d1", "d2", "d3", "d4", "d5", "d6", "d7", "d8", "d9", "d10", "d11", "d12", "d13", \
          "d14", "d15", "cc", "memory");                                                          \
    show(text, state);                                                                            \
  } while (0)

enum { R0 = 32, STATE_WORDS = R0 + 14 };

__attribute__((noipa)) static void prepare(uint32_t *state) {
  for (int i = 0; i < 64; i++) memory[i] = 0x80FE8182 + 0x01030507u * i;
  for (int i = 0; i < STATE_WORDS; i++) state[i] = 0x11111111u * i + 0x98;
  state[R0] = state[R0 + 8] = (uintptr_t)&memory[30];
  state[R0 + 1] = state[R0 + 9] = 6;
}

__attribute__((noipa)) static void show(const char *text, uint32_t *state) {
  uint32_t hash = 0;
  for (int i = 0; i < STATE_WORDS; i++) {
    uint32_t offset = state[i] - (uintptr_t)memory;
    hash = (hash ^ (offset <= sizeof memory ? offset : state[i])) * 16777619u;
  }
  for (int i = 0; i < 64; i++) hash = (hash ^ memory[i]) * 16777619u;
  printf("%08lx %s\n", hash, text);
}

#define ADDRESSING(operation)        \
  TRY(operation " r2, [r0, r1]");    \
  TRY(operation " r3, [r0, #8]");    \
  TRY(operation " r10, [r8, #7]");   \
  TRY(operation " r12, [r0, #-9]");  \
  TRY(operation " lr, [r8, #-12]!"); \
  TRY(operation " r4, [r0], #5");    \
  TRY(operation " r11, [r8, r9, lsl #2]")

int main(void) {
  uint32_t state[STATE_WORDS], *volatile place = state;
  ADDRESSING("ldr");
  ADDRESSING("ldrh");
  ADDRESSING("ldrsh");
  ADDRESSING("ldrb");
  ADDRESSING("ldrsb");
  ADDRESSING("str");
  ADDRESSING("strh");
  ADDRESSING("strb");
  TRY("ldr r0, [r0, #4]");
  TRY("ldrd r2, r7, [r0, #4]");
  TRY("ldrd r0, r1, [r0]");
  TRY("ldrd r5, r4, [r8, #-8]!");
  TRY("strd r2, lr, [r0], #-16");
  TRY("ldm r0!, {r2, r3, r6}");
  TRY("ldm r0, {r0, r3, r6}");
  TRY("stm r0!, {r1-r7}");
  TRY("ldmdb r8!, {r0-r7, r9-r12, lr}");
  TRY("stmdb r8, {r1, r12, lr}");
  TRY("adr r2, 1f + 1\n str r2, [r0]\n ldr pc, [r0]\n mov r3, #0\n .p2align 2\n1: mov r2, #0\n str "
      "r2, [r0]");
  TRY("vldr s1, [r0, #4]");
  TRY("vldr s19, [r0, #-8]");
  TRY("vldr d9, [r8, #4]");
  TRY("vstr s30, [r0]");
  TRY("vstr d2, [r0, #4]");
  TRY("vldm r0!, {s11-s20}");
  TRY("vldmdb r0!, {d6-d9}");
  TRY("vstm r8, {d0-d15}");
  TRY("itete eq\n ldreq r2, [r0]\n movne r3, #0\n streq r4, [r0, #4]\n movne r5, #0\n adds r6, #1");
  TRY("ittt eq\n moveq r3, #1\n ldreq r2, [r0]\n moveq r4, #0\n it ne\n movne r5, #0");
  TRY("cpsid i\n ldr r2, [r0]\n mrs r3, primask\n cpsie i");
}
