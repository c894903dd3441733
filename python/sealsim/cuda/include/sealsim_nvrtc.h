// Follows nvrtc.h. Programs are compiled with line information, so that machine code holds its PTX.
#pragma once
#pragma GCC system_header

static inline nvrtcResult sealsimCompileProgram(nvrtcProgram program, int count,
                                                const char *const *options) {
  const char *all[count + 1];
  int is_given = 0;
  for (int i = 0; i < count; i++) {
    all[i] = options[i];
    is_given |= __builtin_strstr(all[i], "lineinfo") || __builtin_strstr(all[i], "line-info");
  }
  all[count] = "-lineinfo";
  return nvrtcCompileProgram(program, count + !is_given, all);
}
#define nvrtcCompileProgram sealsimCompileProgram
