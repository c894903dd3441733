// A data logger that knows nothing of ATHENA. Its log is larger than the mapping region.
#include <stdio.h>

#define RECORDS 4000

struct record {
  char name[60];
  unsigned pulse;
} records[RECORDS];

int main(void) {
  for (unsigned i = 0; i < RECORDS; i++) {
    snprintf(records[i].name, sizeof records[i].name, "patient %u", i);
    records[i].pulse = 55 + i * 7919 % 4001 / 50;
  }
  const struct record *highest = records;
  for (unsigned i = 1; i < RECORDS; i++) {
    if (records[i].pulse > highest->pulse) highest = &records[i];
  }
  printf("%s has the highest pulse, %u\n", highest->name, highest->pulse);
}
