// Preloaded into Python, in front of the closed libraries that PyTorch links to. Each name in NAMES
// leads to sealsim's function if it has one, and else to a refusal. The runtime cannot export these
// itself, since its symbols all carry libcudart's version.

#define _GNU_SOURCE
#include <dlfcn.h>

int sealsimRefuse(const char *name);

// A jump leaves the arguments where they are, whatever their types.
#define X(name)                                                                                \
  static int refuse_##name(void) { return sealsimRefuse(#name); }                              \
  static void *target_##name __attribute__((used)) = refuse_##name;                            \
  __asm__(".text\n.globl " #name "\n.type " #name ", @function\n" #name ": jmp *target_" #name \
          "(%rip)");
NAMES
#undef X

__attribute__((constructor)) static void find_targets(void) {
  void *runtime = dlopen("libcudart.so.13", RTLD_LAZY | RTLD_NOLOAD), *found;
#define X(name) \
  if ((found = dlsym(runtime, #name))) target_##name = found;
  NAMES
}
