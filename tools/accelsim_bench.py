"""Measures the import of a large Accel-Sim trace.

The trace is the hard kind: a raw file in which every warp runs until the end, and every fourth
instruction loads from scattered addresses.
"""

import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

TRACE_BYTES = 2 * 10**9
MEMORY_LIMIT = 10**9
BLOCKS, WARPS = 160, 32


def write_trace(path: Path) -> None:
    generator, turn, ending = random.Random(0), [], []
    for block in range(BLOCKS):
        for warp in range(WARPS):
            start = f"{block} 0 0 {warp} 0000 ffffffff"
            places = (0x7F0000000000 + 4 * generator.randrange(1 << 28) for _ in range(32))
            turn.append(f"{start} 1 R4 LDG.E 1 R2 4 0 {' '.join(map(hex, places))}\n")
            turn += [f"{start} 1 R5 FFMA 3 R4 R5 R6 0\n"] * 3
            ending.append(f"{start} 0 EXIT 0 0\n")
    text = "".join(turn)
    with path.open("w") as file:
        file.write(f"-grid dim = ({BLOCKS},1,1)\n-block dim = ({32 * WARPS},1,1)\n")
        while file.tell() < TRACE_BYTES:
            file.write(text)
        file.writelines(ending)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "kernel-1.trace"), Path(folder, "imported")
        write_trace(source)
        subprocess.run([sys.executable, "-m", "sealsim", "trace", source, "-o", target], check=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak, seconds = usage.ru_maxrss * 1024, usage.ru_utime + usage.ru_stime
    print(
        f"{TRACE_BYTES / 1e9:.0f} GB in {seconds:.1f} CPU seconds and {peak / 1e6:.0f} MB of memory"
    )
    sys.exit(peak >= MEMORY_LIMIT)


if __name__ == "__main__":
    main()
