"""Compares sealsim with Nsight Systems on a folder of programs. See `docs/validation.md`."""

import csv
import os
import shlex
import sys
from pathlib import Path

import sealsim
from correlation import Pair, error, mean_error, mean_factor

#: The column of a kernel's time in `cuda_gpu_kern_sum`, and in `cuda_gpu_trace`.
_TIMES = ("total time", "duration")
_NANOSECONDS = {"ns": 1, "us": 1e3, "μs": 1e3, "µs": 1e3, "ms": 1e6, "s": 1e9}


def measured_seconds(report: Path) -> float:
    """The sum of the kernels' durations. `nsys stats` may print other lines before its table."""
    with report.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        reader = csv.reader(file, skipinitialspace=True)
        rows = ([cell.strip().lower() for cell in row] for row in reader)
        names = next((row for row in rows if "name" in row), [])
        columns = {f"{time} ({unit})": it for time in _TIMES for unit, it in _NANOSECONDS.items()}
        column = next((name for name in names if name in columns), None)
        if column is None:
            raise sealsim.InputError(
                f"{report} is no CSV of cuda_gpu_kern_sum or cuda_gpu_trace: its header needs "
                "Name, and Total Time or Duration with a unit, between commas"
            )
        total = 0.0
        for cells in filter(any, rows):
            row = dict(zip(names, cells, strict=False))
            try:
                # In a trace, a copy has no grid.
                total += float(row[column]) if row.get("grdx", "a kernel") else 0
            except (KeyError, ValueError):
                raise sealsim.InputError(
                    f"{report}:{reader.line_num}: expected a time, as a plain number"
                ) from None
    if not total > 0:
        raise sealsim.InputError(f"{report} has no kernel")
    return total * columns[column] / 1e9


def compare(folder: Path, machine: str) -> dict[str, Pair]:
    """Seconds, for each report."""
    measured = {report: measured_seconds(report) for report in sorted(folder.glob("*.csv"))}
    if not measured:
        raise sealsim.InputError(f"{folder} has no CSV file of Nsight Systems")
    pairs = {}
    for report, seconds in measured.items():
        name = report.stem.removesuffix(".cc")
        scheme = "none" if name == report.stem else "cc"
        result = sealsim.run(
            _program(folder, name),
            args=_arguments(folder / f"{name}.args"),
            machine=machine,
            schemes=scheme,
            output=sys.stderr,
        )
        for failure in result.failures:
            raise sealsim.InputError(failure)
        pairs[report.stem] = seconds, result.stats(scheme)["kernel_duration_seconds"]
    return pairs


def _program(folder: Path, name: str) -> Path:
    for path in folder / name, folder / f"{name}.cu":
        if path.is_file():
            return path.absolute()
    raise sealsim.InputError(f"{folder} has a report for {name}, but no {name} or {name}.cu")


def _arguments(file: Path) -> list[str]:
    try:
        return shlex.split(file.read_text(encoding="utf-8-sig")) if file.exists() else []
    except ValueError as problem:
        raise sealsim.InputError(f"{file}: {problem}") from problem


def main() -> None:
    """The names come through the environment, so that no shell reads them."""
    try:
        pairs = compare(Path(os.environ["PROGRAMS"]), os.environ["MACHINE"])
    except (sealsim.InputError, OSError, csv.Error) as problem:
        print(f"error: {problem}", file=sys.stderr)
        raise SystemExit(2) from None
    print("| Program | Nsight Systems (µs) | Ours | Error |\n|---|--:|--:|--:|")
    for name, pair in pairs.items():
        print(f"| {name} | {pair[0] * 1e6:,.1f} | {pair[1] * 1e6:,.1f} | {error(pair):+.1%} |")
    print(f"| Mean error | | | {mean_error(pairs.values()):.1%} |")
    print(f"| Mean factor | | | {mean_factor(pairs.values()):.2f}x |")


if __name__ == "__main__":
    main()
