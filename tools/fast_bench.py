"""Compares `--fast` with exact replay on long runs, in CPU time. Arguments choose the workloads."""

import io
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import sealsim
from bench import table
from sealsim import estimates
from sealsim.batches.tasks import Replay
from sealsim.experiments import Setup
from sealsim.results import Document, add_slowdowns

#: Between them they have every GPU scheme. `docs/fast.md` says which were used in development.
CASES = {
    "hotspot 1024 1024 2 500": ("v100", "pssm shm"),
    "floyd-warshall 1536 200": ("v100", "vault common-counters"),
    "stencil 256 256 32 400": ("v100", "naive morphable"),
    "syrk 4352 32": ("v100", "pssm-line counterless mac-in-ecc encrypt-only"),
    "blackscholes 500000 1 600": ("salus", ""),
    "blackscholes 500000 250 1": ("salus", "salus pssm"),
    "pagerank 60000 4 150": ("multi-gpu", "otp-private otp-batched"),
    "spmv 16384 16 500": ("multi-gpu", "otp-shared otp-cached otp-dynamic"),
    "cnn 64 1000": ("laegis", "cc laegis laegis-f"),
    "conv3d 256 256 1200": ("laegis", "laegis"),
    "fft 8192 100": ("laegis", "cc-ideal laegis-ir laegis-in"),
    "cnn-train 8 1 600": ("graviton", "graviton"),
}
TIMES = ("seconds", "kernel_seconds")
SLOWDOWNS = ("slowdown", "kernel_slowdown")


@dataclass(frozen=True)
class Pair:
    """One scheme's two runs, and their CPU seconds."""

    exact: Document
    fast: Document
    exact_seconds: float
    fast_seconds: float

    def error(self, name: str) -> float:
        return float(self.fast["stats"][name] / self.exact["stats"][name] - 1)

    def is_within(self, name: str) -> bool:
        missed = abs(self.fast["stats"][name] - self.exact["stats"][name])
        return bool(missed <= estimates.errors(self.fast).get(name, 0))

    def cell(self, name: str) -> str:
        return f"{self.error(name):+.1%} ±{estimates.share(self.fast, name):.1%}"


def replay(
    trace: Path, trace_hash: str, machine: str, scheme: str, fast: bool
) -> tuple[Document, float]:
    setup = Setup(machine, [scheme]).resolve()
    task = Replay(trace_hash, setup.base(scheme), setup.configs[scheme], False, fast)
    start = time.process_time()
    return task.compute(trace, lambda *_: None), time.process_time() - start


def compare(command: str) -> dict[str, Pair]:
    machine, schemes = CASES[command]
    name, *args = command.split()
    pairs = {}
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace")
        traced = sealsim.trace(name, trace, args=args, machine=machine, output=io.StringIO())
        if traced.failures:
            sys.exit(traced.failures[0])
        for scheme in "none", *schemes.split():
            (exact, slow), (fast, quick) = (
                replay(trace, traced.document["trace_hash"], machine, scheme, is_fast)
                for is_fast in (False, True)
            )
            pairs[scheme] = Pair(exact, fast, slow, quick)
            add_slowdowns(exact, pairs["none"].exact)
            add_slowdowns(fast, pairs["none"].fast)
    return pairs


def main() -> None:
    chosen = [command for command in CASES if command.split()[0] in sys.argv[1:]] or list(CASES)
    with ProcessPoolExecutor() as pool:
        results = dict(zip(chosen, pool.map(compare, chosen), strict=True))
    every = [(command, *item) for command, pairs in results.items() for item in pairs.items()]
    table(
        ("Workload", "Scheme", "Exact (s)", "Speed-up", "Timed", "Time", "Kernel time", "Slowdown"),
        (
            [
                f"`{command}`" if scheme == "none" else "",
                f"`{scheme}`",
                f"{pair.exact_seconds:.0f}",
                f"{pair.exact_seconds / pair.fast_seconds:.1f}x",
                f"{pair.fast['estimate']['timed_share']:.1%}",
                *map(pair.cell, TIMES),
                "" if scheme == "none" else pair.cell("slowdown"),
            ]
            for command, scheme, pair in every
        ),
    )
    ratios = [
        sum(pair.exact_seconds for pair in pairs.values())
        / sum(pair.fast_seconds for pair in pairs.values())
        for pairs in results.values()
    ]
    mean = statistics.geometric_mean(ratios)
    print(
        f"\nThe workloads gain {mean:.1f}x as a geometric mean, and at least {min(ratios):.1f}x.\n"
    )
    rows = []
    for name in (*TIMES, *SLOWDOWNS):
        pairs = [pair for _, scheme, pair in every if name in TIMES or scheme != "none"]
        errors = [abs(pair.error(name)) for pair in pairs]
        within = f"{sum(pair.is_within(name) for pair in pairs)} of {len(pairs)}"
        rows.append([f"`{name}`", f"{statistics.fmean(errors):.1%}", f"{max(errors):.1%}", within])
    table(("Error in", "Mean", "Worst", "Within the stated error"), rows)


if __name__ == "__main__":
    main()
