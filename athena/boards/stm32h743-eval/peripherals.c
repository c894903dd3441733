// The cycle counter, the console, the SDRAM and the random number generator. The pins and the
// SDRAM's geometry are those in ST's support package for the STM32H743I-EVAL.
#include "peripherals.h"

#include <stdlib.h>
#include <string.h>

#include "athena.h"
#include "athena_measure.h"
#include "registers.h"

#define BAUD 115200
#define RNG_ATTEMPTS 1000000

static uint32_t first_cycle;

void board_start_cycle_counter(void) {
  SCB_DEMCR |= 1u << 24;  // TRCENA
  DWT_LAR = 0xC5ACCE55;
  DWT_CTRL |= 1;
}

static void wait_microseconds(uint32_t count) {
  for (uint32_t start = DWT_CYCCNT; DWT_CYCCNT - start < count * (CLOCK_HZ / 1000000);) continue;
}

static void connect_pins(char port, uint16_t pins, uint32_t function) {
  enable_clock(&RCC_AHB4ENR, port - 'A');
  for (unsigned pin = 0; pin < 16; pin++) {
    if (!(pins >> pin & 1)) continue;
    unsigned field = 4 * (pin % 8);
    GPIO_AFR(port, pin / 8) = (GPIO_AFR(port, pin / 8) & ~(15u << field)) | function << field;
    GPIO_OSPEEDR(port) |= 3u << 2 * pin;
    GPIO_MODER(port) = (GPIO_MODER(port) & ~(3u << 2 * pin)) | 2u << 2 * pin;
  }
}

void board_start_console(void) {
  enable_clock(&RCC_APB2ENR, 4);
  connect_pins('B', 1 << 14, 4);
  USART1_BRR = (CLOCK_HZ + BAUD / 2) / BAUD;
  USART1_CR1 = 1u << 3 | 1;  // TE, UE
}

static void print(const char *bytes, size_t size) {
  for (size_t i = 0; i < size; i++) {
    while (!(USART1_ISR & 1u << 7)) continue;  // TXE
    USART1_TDR = bytes[i];
  }
}

static void print_field(const char *label, uint32_t value, int base) {
  char digits[12];
  print(label, strlen(label));
  utoa(value, digits, base);
  print(digits, strlen(digits));
}

int _write(int file, const char *bytes, size_t size) {
  (void)file;
  print(bytes, size);
  return size;
}

void athena_board_halt(const char *message, uintptr_t address, uintptr_t pc) {
  __asm volatile("cpsid i");
  print("athena: ", 8);
  print(message, strlen(message));
  if (address) print_field("; address 0x", address, 16);
  if (pc) print_field("; pc 0x", pc, 16);
  print("\n", 1);
  for (;;) continue;
}

void athena_measure_begin(void) { first_cycle = DWT_CYCCNT; }

// The counter wraps after 67 seconds.
void athena_measure_end(void) {
  print_field("cycles: ", DWT_CYCCNT - first_cycle, 10);
  print("\n", 1);
}

static void command_sdram(uint32_t command) {
  FMC_SDCMR = command | 1u << 3;  // CTB2
  wait_microseconds(200);         // The first needs 100, and the others far less.
}

// An IS42S32800G on the second bank, at half the bus clock. The fields that both banks share are in
// the first bank's registers.
void board_start_sdram(void) {
  static const uint16_t pins[] = {0xC703, 0xFF83, 0xF83F, 0x813F, 0xFFE0, 0x06FF};
  for (char port = 'D'; port <= 'I'; port++) connect_pins(port, pins[port - 'D'], 12);
  enable_clock(&RCC_AHB3ENR, 12);
  FMC_SDCR1 = 1u << 12 | 2u << 10;  // RBURST, SDCLK
  // A CAS latency of 3, four banks, 32 bits, 12 row bits and 9 column bits.
  FMC_SDCR2 = 3u << 7 | 1u << 6 | 2u << 4 | 1u << 2 | 1;
  // Each is a number of cycles less one, and is enough for 100 MHz.
  FMC_SDTR1 = 1u << 20 | 6u << 12;                           // TRP, TRC
  FMC_SDTR2 = 1u << 24 | 2u << 16 | 4u << 8 | 6u << 4 | 1u;  // TRCD, TWR, TRAS, TXSR, TMRD
  FMC_BCR1 |= 1u << 31;                                      // FMCEN
  command_sdram(1);                                          // Start the clock.
  command_sdram(2);                                          // Precharge all.
  command_sdram(3 | 7u << 5);                                // Refresh eight times.
  command_sdram(4 | 0x230u << 9);  // The mode: single writes, and a CAS latency of 3.
  // 4,096 rows in 64 ms, less the margin of 20 cycles that the controller needs.
  FMC_SDRTR = (CLOCK_HZ / 2 / 1000 * 64 / 4096 - 20) << 1;
}

// A zero, or an error flag once the word has been read, means that the noise source failed.
static uint32_t random_word(void) {
  enum { READY = 1, ERRORS = 0x66 };
  for (unsigned attempt = 0; attempt < RNG_ATTEMPTS; attempt++) {
    if (!(RNG_SR & READY)) continue;
    uint32_t word = RNG_DR;
    if (word && !(RNG_SR & ERRORS)) return word;
    break;
  }
  athena_board_halt("the random number generator failed", 0, 0);
}

void athena_board_key(uint8_t key[16]) {
  RCC_CR |= 1u << 12;  // HSI48, the generator's clock after reset.
  while (!(RCC_CR & 1u << 13)) continue;
  enable_clock(&RCC_AHB2ENR, 6);
  RNG_CR = 1u << 2;  // RNGEN
  for (unsigned at = 0; at < 16; at += 4) {
    uint32_t word = random_word();
    memcpy(key + at, &word, 4);
  }
}
