// The registers that this port uses: the STM32H743's (ST's RM0433), and then the Cortex-M7's.
#ifndef BOARD_REGISTERS_H
#define BOARD_REGISTERS_H

#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))

// After reset the core and all the buses run from the internal oscillator. This port leaves it so.
#define CLOCK_HZ 64000000u

#define RCC_CR REGISTER(0x58024400)
#define RCC_AHB3ENR REGISTER(0x580244D4)
#define RCC_AHB2ENR REGISTER(0x580244DC)
#define RCC_AHB4ENR REGISTER(0x580244E0)
#define RCC_APB2ENR REGISTER(0x580244F0)

#define GPIO(port, offset) REGISTER(0x58020000 + 0x400 * ((port) - 'A') + (offset))
#define GPIO_MODER(port) GPIO(port, 0x00)
#define GPIO_OSPEEDR(port) GPIO(port, 0x08)
#define GPIO_AFR(port, half) GPIO(port, 0x20 + 4 * (half))

#define FMC_BCR1 REGISTER(0x52004000)
#define FMC_SDCR1 REGISTER(0x52004140)
#define FMC_SDCR2 REGISTER(0x52004144)
#define FMC_SDTR1 REGISTER(0x52004148)
#define FMC_SDTR2 REGISTER(0x5200414C)
#define FMC_SDCMR REGISTER(0x52004150)
#define FMC_SDRTR REGISTER(0x52004154)

#define RNG_CR REGISTER(0x48021800)
#define RNG_SR REGISTER(0x48021804)
#define RNG_DR REGISTER(0x48021808)

#define USART1_CR1 REGISTER(0x40011000)
#define USART1_BRR REGISTER(0x4001100C)
#define USART1_ISR REGISTER(0x4001101C)
#define USART1_TDR REGISTER(0x40011028)

#define DWT_CTRL REGISTER(0xE0001000)
#define DWT_CYCCNT REGISTER(0xE0001004)
#define DWT_LAR REGISTER(0xE0001FB0)
#define SCB_VTOR REGISTER(0xE000ED08)
#define SCB_CCR REGISTER(0xE000ED14)
#define SCB_CSSELR REGISTER(0xE000ED84)
#define SCB_CPACR REGISTER(0xE000ED88)
#define MPU_RBAR REGISTER(0xE000ED9C)
#define MPU_RASR REGISTER(0xE000EDA0)
#define MPU_CTRL REGISTER(0xE000ED94)
#define SCB_DEMCR REGISTER(0xE000EDFC)
#define SCB_ICIALLU REGISTER(0xE000EF50)
#define SCB_DCISW REGISTER(0xE000EF60)

static inline void full_barrier(void) { __asm volatile("dsb\n\tisb" ::: "memory"); }

// Reading the register back gives the clock time to start.
static inline void enable_clock(volatile uint32_t *enable, unsigned bit) {
  *enable |= 1u << bit;
  (void)*enable;
}

#endif
