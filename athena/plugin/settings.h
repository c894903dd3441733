// SPDX-License-Identifier: GPL-3.0-or-later
// The plug-in's arguments. The defaults are those of runtime/core/config.h.
#ifndef ATHENA_SETTINGS_H
#define ATHENA_SETTINGS_H

#include "gcc.h"

namespace athena {

// The baseline differs from basic ATHENA only in its runtime.
enum class Mode { kCalls, kMot, kMst };

struct Settings {
  Mode mode = Mode::kMot;
  int block_size = 256;
  int memo_entries = 20;
  int hoist = 1;
  int constants = 0;  // Whether the linker script may protect this file's constants.
};

inline Settings settings;

inline bool read_number(const std::string &text, int least, int most, int *number) {
  char *end;
  long value = strtol(text.c_str(), &end, 10);
  *number = value;
  return !text.empty() && !*end && value >= least && value <= most;
}

// Gives what was expected, or null if all is well.
inline const char *read_setting(const std::string &key, const std::string &value) {
  static const std::map<std::string, Mode> modes = {{"baseline", Mode::kCalls},
                                                    {"basic", Mode::kCalls},
                                                    {"mot", Mode::kMot},
                                                    {"mst", Mode::kMst}};
  if (key == "mode") {
    if (!modes.count(value)) return "baseline, basic, mot or mst";
    settings.mode = modes.at(value);
  } else if (key == "block-size") {
    if (!read_number(value, 16, 4096, &settings.block_size) || !pow2p_hwi(settings.block_size)) {
      return "a power of two from 16 to 4096";
    }
  } else if (key == "memo-entries") {
    if (!read_number(value, 1, 32767, &settings.memo_entries)) return "a number from 1 to 32767";
  } else if (key == "hoist") {
    if (!read_number(value, 0, 1, &settings.hoist)) return "0 or 1";
  } else if (key == "constants") {
    if (!read_number(value, 0, 1, &settings.constants)) return "0 or 1";
  } else {
    return "one of the keys mode, block-size, memo-entries, hoist and constants";
  }
  return nullptr;
}

}  // namespace athena

#endif
