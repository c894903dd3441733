// The stopwatch that old programs take from the toolkit's samples. It reads the host's clock, in
// milliseconds.
#pragma once
#include <time.h>

struct StopWatchInterface {
  double started, total;
  int laps;
  bool is_running;
};

inline double sealsimLap(const StopWatchInterface *watch) {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6 - watch->started;
}

inline bool sdkCreateTimer(StopWatchInterface **watch) {
  *watch = new StopWatchInterface();
  return true;
}

inline bool sdkDeleteTimer(StopWatchInterface **watch) {
  delete *watch;
  *watch = 0;
  return true;
}

inline bool sdkStartTimer(StopWatchInterface **watch) {
  (*watch)->started += sealsimLap(*watch);
  return (*watch)->is_running = true;
}

inline bool sdkStopTimer(StopWatchInterface **watch) {
  (*watch)->total += sealsimLap(*watch);
  (*watch)->laps++;
  (*watch)->is_running = false;
  return true;
}

inline bool sdkResetTimer(StopWatchInterface **watch) {
  (*watch)->started += sealsimLap(*watch);
  (*watch)->total = (*watch)->laps = 0;
  return true;
}

inline float sdkGetTimerValue(StopWatchInterface **watch) {
  return (*watch)->total + ((*watch)->is_running ? sealsimLap(*watch) : 0);
}

inline float sdkGetAverageTimerValue(StopWatchInterface **watch) {
  return (*watch)->laps ? (*watch)->total / (*watch)->laps : 0;
}
