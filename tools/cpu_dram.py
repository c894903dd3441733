"""Compares `cpu-dram` with the figures in `validation/cpu-dram`, and prints the tables.

Its argument is a folder of traces. Those that are not there are left out.
"""

import csv
import gzip
import itertools
import random
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import sealsim
from correlation import Pair, error, mean_error

FOLDER = Path(__file__).parent.parent / "validation/cpu-dram"
LINE = 64
DENSE_LINES = 100_000
GENERATED_LINES = 20_000
SMALL_CACHE = {"llc.size": "64KiB"}
#: The machine and the further settings of each series.
SERIES: dict[str, tuple[str, dict[str, str]]] = {
    "ramulator": ("ramulator", {}),
    "ramulator-dense": ("ramulator", SMALL_CACHE),
    "ramulator-generated": ("ramulator", SMALL_CACHE),
    "champsim": ("champsim", {}),
    "champsim-reduced": ("champsim", {}),
}

#: A count of instructions, the address that is loaded, and perhaps one that is written.
Request = tuple[int, ...]


@dataclass(frozen=True)
class Comparison:
    trace: str
    ipc: Pair
    #: Those that DRAM reads and writes.
    lines: Pair


def generated(name: str) -> Iterator[Request]:
    """`name` has a pattern and a count, such as `copy-0`."""
    pattern, count = name.split("-")
    generator = random.Random(21)
    for index in range(GENERATED_LINES):
        anywhere = [int(generator.random() * (1 << 24)) * LINE for _ in range(2)]
        in_order = [index * LINE, (1 << 30) + index * LINE]
        addresses = anywhere if pattern in ("gather", "scatter") else in_order
        yield int(count), *addresses[: 2 if pattern in ("copy", "scatter") else 1]


def dense(path: Path) -> Iterator[Request]:
    with gzip.open(path, "rt") as file:
        for line in itertools.islice(file, DENSE_LINES):
            yield 0, *map(int, line.split()[1:])


def write_trace(requests: Iterable[Request], path: Path) -> Path:
    """Ramulator 2 fetches a line that is written, so ours is given a store."""
    with path.open("w") as file:
        for count, loaded, *written in requests:
            file.write(f"{count} {loaded}\n")
            file.writelines(f"0 {address} W\n" for address in written)
    return path


def compare(series: str, traces: Path = Path()) -> list[Comparison]:
    with (FOLDER / "reference.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["series"] == series]
    comparisons = []
    with tempfile.TemporaryDirectory() as scratch:
        for row in rows:
            trace, made = traces / row["trace"], Path(scratch, "trace")
            if series == "ramulator-generated":
                trace = write_trace(generated(row["trace"]), made)
            elif not trace.exists():
                continue
            elif series == "ramulator-dense":
                trace = write_trace(dense(trace), made)
            comparisons.append(_compare(row, trace))
    return comparisons


def _compare(row: dict[str, str], trace: Path) -> Comparison:
    machine, settings = SERIES[row["series"]]
    warmup, instructions = int(row["warmup"]), int(row["instructions"])
    if row["ipc_without_misses"]:
        settings = {**settings, "core.ipc": row["ipc_without_misses"]}
    stats = sealsim.run(
        trace,
        machine=FOLDER / f"{machine}.toml",
        schemes="none",
        settings={**settings, "warmup.instructions": warmup},
        max_instructions=warmup + instructions if warmup else None,
    ).stats("none")
    lines = (stats["dram.read_bytes"] + stats["dram.write_bytes"]) / LINE
    return Comparison(
        row["trace"],
        (instructions / int(row["cycles"]), instructions / stats["cycles"]),
        (int(row["reads"]) + int(row["writes"]), lines),
    )


def main() -> None:
    for series in SERIES:
        if not (comparisons := compare(series, Path(*sys.argv[1:2]))):
            continue
        print(f"\n| `{series}` | Their IPC | Ours | Error | Their lines | Ours | Error |")
        print("|---|--:|--:|--:|--:|--:|--:|")
        for each in comparisons:
            cells = [each.trace.removesuffix(".gz").removesuffix(".champsimtrace")]
            for pair, form in (each.ipc, "#.3g"), (each.lines, ",.0f"):
                cells += [format(pair[0], form), format(pair[1], form), f"{error(pair):+.1%}"]
            print(f"| {' | '.join(cells)} |")
        ipc = mean_error(each.ipc for each in comparisons)
        lines = mean_error(each.lines for each in comparisons)
        print(f"| Mean absolute error | | | {ipc:.1%} | | | {lines:.1%} |")


if __name__ == "__main__":
    main()
