"""Prints the tables of docs/python.md: `operators`, or `llama [PYTHON]`."""

import csv
import sys
from pathlib import Path

import sealsim

ROOT = Path(__file__).parent.parent
PAIRS = [
    "add 16777216",
    "softmax 8192 1024",
    "matmul 16 4096 4096",
    "matmul 1024 1024 1024",
    "matmul 2048 2048 2048",
    "attention 32 1024 64",
    "convolution 16 56 64",
    "convolution 32 14 256",
]


def operators() -> None:
    print("| Operator | Executed (µs) | Modelled over it | Its reads of device memory, likewise |")
    print("|---|--:|--:|--:|")
    for pair in PAIRS:
        script = ROOT / "validation/operators/pairs.py"
        result = sealsim.run(script, args=pair.split(), machine="h100", schemes="none")
        if result.failures:
            sys.exit(result.failures[0])
        kernels = result.document["runs"][0]["kernels"]
        seconds, read = (
            [
                sum(it["stats"][name] for it in kernels if ("modelled" in it) == side)
                for side in (False, True)
            ]
            for name in ("kernel_duration_seconds", "dram.read_bytes")
        )
        ratios = f"{seconds[1] / seconds[0]:.2f} | {read[1] / read[0]:.2f}"
        print(f"| `{pair}` | {seconds[0] * 1e6:.1f} | {ratios} |", flush=True)


def llama(python: str | None = None) -> None:
    print("| Batch, prompt | Measured (s) | Ours | Added (s) | Ours | Slowdown | Ours |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with (ROOT / "validation/h100/llama-3-8b.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        shape = [row["batch"], row["prompt_tokens"]]
        result = sealsim.run(
            ROOT / "examples/llama.py",
            args=shape,
            machine="h100-nvl",
            schemes="cc",
            settings={"sample.range": "generate"},
            fast=True,
            skip_values=True,
            python=python,
        )
        if result.failures:
            sys.exit(result.failures[0])
        measured = float(row["generate_s"]), float(row["generate_cc_s"])
        ours = result.stats("none")["seconds"], result.stats("cc")["seconds"]
        columns = zip(*((off, on - off, on / off) for off, on in (measured, ours)), strict=True)
        cells = " | ".join(f"{value:.2f}" for pair in columns for value in pair)
        print(f"| {', '.join(shape)} | {cells} |", flush=True)


if __name__ == "__main__":
    operators() if sys.argv[1] == "operators" else llama(*sys.argv[2:])
