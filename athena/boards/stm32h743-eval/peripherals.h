#ifndef BOARD_PERIPHERALS_H
#define BOARD_PERIPHERALS_H

// The others need the cycle counter, for their delays.
void board_start_cycle_counter(void);
void board_start_console(void);
void board_start_sdram(void);

#endif
