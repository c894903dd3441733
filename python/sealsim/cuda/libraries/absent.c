// Lets a program link to the functions of NVIDIA's libraries that sealsim does not have.

int sealsimRefuse(const char *name);

// A closed library's function stops the program by name.
#define X(name) \
  int name(void) { return sealsimRefuse(#name); }
REFUSED
#undef X

// NVML's answer as a card with no such sensor does.
enum { NVML_ERROR_NOT_SUPPORTED = 3 };
#define X(name) \
  __attribute__((weak)) int name(void) { return NVML_ERROR_NOT_SUPPORTED; }
UNMEASURED
