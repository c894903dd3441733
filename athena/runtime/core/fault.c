// The fault handler. It serves MST's misses, and finishes any access that uninstrumented code makes
// to protected memory. With interrupts masked, a MemManage fault arrives as a HardFault.
//
// A handler cannot let in interrupts of lower priority. So if one is pending during a miss, it
// returns with the miss half done, and the instruction faults again.
#include "access.h"
#include "athena.h"
#include "mst.h"
#include "statistics.h"
#include "thumb.h"

#define CFSR_MEMMANAGE 0xFFu
#define CFSR_DATA_ACCESS 0x82u  // DACCVIOL, with a valid MMFAR.
#define CFSR_STACKING 0x38u
#define HFSR_FORCED (1u << 30)
#define CPSID_I 0xB672
#define XPSR_EXCEPTION 0x1FFu
#define XPSR_IT 0x0600FC00u

// What the core saved.
typedef struct {
  uint32_t r0_to_r3[4];
  uint32_t r12;
  uint32_t lr;
  uint32_t pc;
  uint32_t xpsr;
  uint32_t s0_to_s15[16];
} exception_frame;

// What `athena_fault_handler` saved. It leaves room around R4 to R11 for the frame's registers.
typedef struct {
  uint32_t registers[16];
  uint32_t s16_to_s31[16];
} saved_registers;

// Gives the block's slot, or NULL if it stopped for an interrupt.
static athena_slot *fetch(uintptr_t base, bool may_stop) {
  athena_slot *slot = hinted_slot(base);
  if (slot->base != base) {
    while (!(slot = athena_smr_step(base))) {
      if (may_stop && is_interrupt_pending()) return NULL;
    }
  }
  slot->referenced = true;
  return slot;
}

// Gives false if it stopped for an interrupt. It then goes on from the same block, since fetching
// a later one may evict an earlier one.
static bool fetch_all(const thumb_access *access, bool may_stop) {
  static uintptr_t stopped_access, stopped_block;
  uintptr_t base = block_base(access->address);
  if (access->address == stopped_access) base = stopped_block;
  stopped_access = 0;
  for (; base < access->address + access->count * access->width; base += BLOCK_SIZE) {
    if (!fetch(base, may_stop)) {
      stopped_access = access->address;
      stopped_block = base;
      return false;
    }
  }
  return true;
}

static void move_register(const thumb_access *access, void *place, uint32_t *value) {
  if (access->width == 4) {
    access->is_load ? (void)(*value = athena_load4(place)) : athena_store4(place, *value);
  } else if (!access->is_load) {
    access->width == 2 ? athena_store2(place, *value) : athena_store1(place, *value);
  } else if (access->width == 2) {
    uint16_t half = athena_load2(place);
    *value = access->is_signed ? (int16_t)half : half;
  } else {
    uint8_t byte = athena_load1(place);
    *value = access->is_signed ? (int8_t)byte : byte;
  }
}

static void move_registers(const thumb_access *access, exception_frame *frame,
                           saved_registers *saved) {
  unsigned list = access->list;
  for (unsigned i = 0; i < access->count; i++) {
    uint32_t *value;
    if (access->kind == NAMED) {
      value = &saved->registers[i ? access->second : access->first];
    } else if (access->kind == LISTED) {
      value = &saved->registers[__builtin_ctz(list)];
      list &= list - 1;
    } else {
      unsigned number = access->first + i;
      value = number < 16 ? &frame->s0_to_s15[number] : &saved->s16_to_s31[number - 16];
    }
    move_register(access, (void *)(access->address + 4 * i), value);
  }
}

// The manual's ITAdvance. It also clears the progress of an interrupted LDM, which shares the bits.
static uint32_t advance_it_block(uint32_t xpsr) {
  uint32_t state = (xpsr >> 25 & 3) | (xpsr >> 8 & 0xFC);
  state = state & 7 ? (state & 0xE0) | (state << 1 & 0x1F) : 0;
  return (xpsr & ~XPSR_IT) | (state & 3) << 25 | (state & 0xFC) << 8;
}

static __attribute__((noinline)) void emulate(exception_frame *frame, saved_registers *saved,
                                              uintptr_t address, uint32_t primask) {
  uint32_t *registers = saved->registers;
#pragma GCC unroll 4
  for (unsigned i = 0; i < 4; i++) registers[i] = frame->r0_to_r3[i];
  registers[12] = frame->r12;
  registers[14] = frame->lr;
  thumb_access access;
  if (!athena_decode((const uint16_t *)frame->pc, registers, &access)) {
    athena_board_halt(
        "uninstrumented code used protected memory with an exclusive access, or to hold SP; "
        "compile it with the plug-in, or give it on-chip data",
        address, frame->pc);
  }
  char *first = (char *)access.address;
  if (!is_protected(first) || !is_protected(first + access.count * access.width - 1)) {
    athena_board_halt("an access runs past the end of protected memory", address, frame->pc);
  }
  if (HAS_SMR && !fetch_all(&access, !primask)) return;
  registers[PC] = frame->pc + access.length;
  move_registers(&access, frame, saved);
  registers[access.base] += access.write_back;
#pragma GCC unroll 4
  for (unsigned i = 0; i < 4; i++) frame->r0_to_r3[i] = registers[i];
  frame->r12 = registers[12];
  frame->lr = registers[14];
  frame->pc = registers[PC] & ~1u;
  if (frame->xpsr & XPSR_IT) frame->xpsr = advance_it_block(frame->xpsr);
  athena_statistics.emulated_accesses++;
}

// The plug-in's code is a CPSID and then a load of the record: of its first word if interrupts were
// allowed before, and else of its second. Gives the mask to return with.
static uint32_t serve_record(exception_frame *frame, uintptr_t offset) {
  uintptr_t base = ARENA_START + offset / 32 * BLOCK_SIZE;
  athena_slot *slot = fetch(base, offset % 32 == 0);
  if (!slot) {
    frame->pc -= 2;
    return 0;
  }
  athena_mst_grant(base, slot->plaintext);
  athena_statistics.faults++;
  return 1;
}

static __attribute__((used)) void handle_fault(exception_frame *frame, saved_registers *saved) {
  uint32_t primask = mask_interrupts(), status = SCB_CFSR;
  uintptr_t address = SCB_MMFAR;
  if (status & CFSR_STACKING && (uintptr_t)frame - ARENA_START < ARENA_SIZE) {
    athena_board_halt("a task's stack is in protected memory; mark it ATHENA_ON_CHIP",
                      (uintptr_t)frame, 0);
  }
  if ((status & CFSR_MEMMANAGE) != CFSR_DATA_ACCESS || address - ARENA_START >= ARENA_SIZE) {
    athena_board_halt("the program crashed", 0, status & CFSR_STACKING ? 0 : frame->pc);
  }
  if (!are_threads_privileged() && !(frame->xpsr & XPSR_EXCEPTION)) athena_refuse_caller(address);
  SCB_CFSR = CFSR_DATA_ACCESS;
  SCB_HFSR = HFSR_FORCED;
  uintptr_t offset = address - (uintptr_t)__athena_directory;
  if (MODE_IS(mst) && offset < (uintptr_t)((char *)__athena_counters - __athena_directory) &&
      ((const uint16_t *)frame->pc)[-1] == CPSID_I) {
    primask = serve_record(frame, offset);
  } else {
    emulate(frame, saved, address, primask);
  }
  restore_interrupts(primask);
}

// VPUSH also makes the core fill in the frame's S0 to S15, if it had put that off.
#ifdef __ARM_FP
#define IF_FLOATING(instruction) "tst lr, #16\n\tit eq\n\t" instruction "\n\t"
#else
#define IF_FLOATING(instruction)
#endif

__attribute__((naked)) void athena_fault_handler(void) {
  __asm(
      "tst lr, #4\n\t"
      "ite eq\n\t"
      "mrseq r0, msp\n\t"
      "mrsne r0, psp\n\t"
      IF_FLOATING("vpusheq {s16-s31}")
      "sub sp, #16\n\t"
      "push {r4-r11}\n\t"
      "sub sp, #16\n\t"
      "mov r1, sp\n\t"
      "mov r4, lr\n\t"
      "bl handle_fault\n\t"
      "mov lr, r4\n\t"
      "add sp, #16\n\t"
      "pop {r4-r11}\n\t"
      "add sp, #16\n\t"
      IF_FLOATING("vpopeq {s16-s31}")
      "bx lr");
}
