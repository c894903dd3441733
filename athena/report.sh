#!/bin/sh
# Prints which of a linked program's variables ATHENA protects, and which it does not.
set -eu
if [ $# != 1 ]; then
  echo "usage: report.sh FIRMWARE.elf" >&2
  exit 2
fi
case $1 in /*) program=$1 ;; *) program=./$1 ;; esac
symbols=$("${ATHENA_NM:-arm-none-eabi-nm}" --format=sysv --radix=d --demangle --numeric-sort "$program")

# A C++ name may hold the separator, so the fields are counted from the right.
printf '%s\n' "$symbols" | awk -F '|' '
NF >= 7 {
  name = $1
  for (i = 2; i <= NF - 6; i++) name = name "|" $i
  sub(/ +$/, "", name)
  value[name] = $(NF - 5) + 0
  if ($(NF - 3) ~ /OBJECT/ && $(NF - 2) + 0 > 0) {
    names[++count] = name
    addresses[count] = value[name]
    sizes[count] = $(NF - 2) + 0
  }
}

function place_of(address) {
  if (address >= arena && address < arena_end) return value["__athena_protects"] ? 1 : 2
  if (address >= value["__athena_external"]) return 2
  return address >= 536870912 ? 3 : 4  # On-chip RAM begins at 0x20000000.
}

END {
  if (!("__athena_protected_size" in value)) {
    print "report.sh: this program was not linked with athena.ld, or has no symbols" > "/dev/stderr"
    exit 1
  }
  arena = value["__athena_arena_start"]
  arena_end = arena + value["__athena_protected_size"]
  titles[1] = "Protected: encrypted in external RAM"
  titles[2] = "NOT PROTECTED: plaintext in external RAM"
  titles[3] = "Not encrypted: in on-chip RAM, with the stack and the heap of the C library"
  titles[4] = "Not encrypted: in on-chip flash"
  heap = place_of(arena)
  for (place = 1; place <= 4; place++) {
    print titles[place]
    total = 0
    for (i = 1; i <= count; i++) {
      if (place_of(addresses[i]) != place) continue
      printf "%12d  %s\n", sizes[i], names[i]
      total += sizes[i]
    }
    printf "%12d  bytes of variables in all\n", total
    if (place == heap) printf "%12d  bytes for the heap\n", arena_end - value["__athena_bss_end"]
  }
}'
