// The bundled boards measure what runs between these two calls. On the mps2-an500 they narrow what
// `sealsim athena run` counts, which is otherwise all from `main` to the exit. The STM32H743 prints
// its cycles.
#ifndef ATHENA_MEASURE_H
#define ATHENA_MEASURE_H

#ifdef __cplusplus
extern "C" {
#endif

// Forgets all that was counted before.
void athena_measure_begin(void);
void athena_measure_end(void);

#ifdef __cplusplus
}
#endif
#endif
