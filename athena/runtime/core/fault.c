// The fault handler. With interrupts masked, a MemManage fault arrives as a HardFault.
#include "athena.h"
#include "blocks.h"
#include "cpu.h"
#include "mst.h"

#define CFSR_MEMMANAGE 0xFFu
#define CFSR_DATA_ACCESS 0x82u  // DACCVIOL, with a valid MMFAR.
#define HFSR_FORCED (1u << 30)
#define FRAME_PC 6

static bool from_main_thread(uint32_t exc_return) { return (exc_return & 0xC) == 0x8; }

static __attribute__((used)) void handle_fault(const uint32_t *frame, uint32_t exc_return) {
  uintptr_t address = SCB_MMFAR;
  if ((SCB_CFSR & CFSR_MEMMANAGE) != CFSR_DATA_ACCESS || address - ARENA_START >= ARENA_SIZE) {
    athena_board_halt("the program crashed", 0, frame[FRAME_PC]);
  }
  bool is_record = address >= (uintptr_t)__athena_directory &&
                   address < (uintptr_t)__athena_counters && address % 32 == 0;
  if (!MODE_IS(mst) || !is_record) {
    athena_board_halt(
        "uninstrumented code touched protected memory; compile it with the plug-in, or give it "
        "on-chip data",
        address, frame[FRAME_PC]);
  }
  if (!from_main_thread(exc_return)) {
    athena_refuse_caller(ARENA_START + (address - (uintptr_t)__athena_directory) / 32 * BLOCK_SIZE);
  }
  athena_mst_serve(address);
  SCB_CFSR = CFSR_DATA_ACCESS;
  SCB_HFSR = HFSR_FORCED;
}

__attribute__((naked)) void athena_fault_handler(void) {
  __asm(
      "tst lr, #4\n\t"
      "ite eq\n\t"
      "mrseq r0, msp\n\t"
      "mrsne r0, psp\n\t"
      "mov r1, lr\n\t"
      "b handle_fault");
}
