// The few Armv7-M registers and instructions that the runtime uses.
#ifndef ATHENA_CPU_H
#define ATHENA_CPU_H

#include <stdbool.h>
#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define SCB_ICSR REGISTER(0xE000ED04)
#define SCB_CCR REGISTER(0xE000ED14)
#define SCB_SHCSR REGISTER(0xE000ED24)
#define SCB_CFSR REGISTER(0xE000ED28)
#define SCB_HFSR REGISTER(0xE000ED2C)
#define SCB_MMFAR REGISTER(0xE000ED34)
#define SCB_DCIMVAC REGISTER(0xE000EF5C)
#define SCB_DCCMVAC REGISTER(0xE000EF68)
#define MPU_TYPE REGISTER(0xE000ED90)
#define MPU_CTRL REGISTER(0xE000ED94)
#define MPU_RNR REGISTER(0xE000ED98)
#define MPU_RBAR REGISTER(0xE000ED9C)
#define MPU_RASR REGISTER(0xE000EDA0)

static inline void compiler_barrier(void) { __asm volatile("" ::: "memory"); }
static inline void data_barrier(void) { __asm volatile("dsb" ::: "memory"); }
static inline void full_barrier(void) { __asm volatile("dsb\n\tisb" ::: "memory"); }

// Gives the earlier mask, for `restore_interrupts`.
static inline uint32_t mask_interrupts(void) {
  uint32_t primask;
  __asm volatile("mrs %0, primask\n\tcpsid i" : "=r"(primask)::"memory");
  return primask;
}

static inline void restore_interrupts(uint32_t primask) {
  __asm volatile("msr primask, %0" ::"r"(primask) : "memory");
}

// Lets in, for a moment, the interrupts that `primask` allows.
static inline void admit_interrupts(uint32_t primask) {
  __asm volatile("msr primask, %0\n\tisb\n\tcpsid i" ::"r"(primask) : "memory");
}

// Whatever PRIMASK is.
static inline bool is_interrupt_pending(void) { return SCB_ICSR & 0x1FF000; }

// 0 outside any handler.
static inline uint32_t active_exception(void) {
  uint32_t ipsr;
  __asm volatile("mrs %0, ipsr" : "=r"(ipsr));
  return ipsr;
}

static inline bool are_threads_privileged(void) {
  uint32_t control;
  __asm volatile("mrs %0, control" : "=r"(control));
  return (control & 1) == 0;
}

static inline bool is_privileged(void) { return are_threads_privileged() || active_exception(); }

// The NMI comes whatever the mask is, and unprivileged code cannot set the mask.
static inline bool can_mask_interrupts(void) {
  enum { NMI = 2 };
  return active_exception() != NMI && is_privileged();
}

#endif
