"""Measures how fast the GPU side simulates, in CPU time. Arguments choose among the benchmarks."""

import functools
import io
import os
import platform
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import gpgpu_sim
import sealsim
from sealsim.batches.tasks import Replay
from sealsim.experiments import Setup
from sealsim.results import Document
from sealsim.workloads import bundled

SEALSIM = (sys.executable, "-m", "sealsim")
#: `validation/gpgpu-sim/README.md` explains these two.
YARDSTICK_SECONDS, NOISE_ALLOWANCE = 2.10, 0.8
REPEATS = 15
#: Replay under the schemes is timed on every sixth workload, in the order of their names.
SAMPLE = ("aes", "blackscholes", "fft", "hotspot", "nw", "sssp")


@dataclass(frozen=True)
class Recorded:
    trace: Path
    hash: str
    instructions: int
    seconds: float


def call(*command: object) -> None:
    subprocess.run([str(word) for word in command], stdout=subprocess.DEVNULL, check=True)


def peak_bytes(*command: object) -> int:
    """Of the largest process. A child inherits its parent's peak, so a small one starts it."""
    launcher = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return 1024 * int(subprocess.check_output([sys.executable, "-c", launcher, *map(str, command)]))


def cpu_seconds() -> float:
    """Of this process, and of all its descendants that have ended."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def median_seconds(
    jobs: Mapping[str, Callable[[], object]], repeats: int = REPEATS
) -> dict[str, float]:
    """The jobs take turns, so that a slow spell of the machine falls on them all."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for name, job in list(jobs.items()) * repeats:
        start = cpu_seconds()
        job()
        seconds[name].append(cpu_seconds() - start)
    return {name: statistics.median(each) for name, each in seconds.items()}


def table(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    first, *others = headings
    print(f"| {' | '.join([first, *others])} |\n|---|{'--:|' * len(others)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def against_gpgpu_sim(folder: Path) -> None:
    references = gpgpu_sim.references()
    call("gcc", "-O2", gpgpu_sim.FOLDER / "yardstick.c", "-o", folder / "yardstick")
    (folder / "empty.cu").write_text("int main() { return cudaFree(0); }\n")
    jobs: dict[str, Callable[[], object]] = {"yardstick": lambda: call(folder / "yardstick")}
    for source in [folder / "empty.cu", *(gpgpu_sim.FOLDER / f"{n}.cu" for n in references)]:
        sealsim.cc(["-O2", source, "-o", program := folder / source.stem])
        # Not by the command line: Python's start-up varies by more than some programs take.
        jobs[source.stem] = functools.partial(
            sealsim.run, program, machine="v100", schemes="none", output=io.StringIO()
        )
    seconds = median_seconds(jobs)
    yardstick, empty = seconds["yardstick"], seconds["empty"]
    print(f"The yardstick takes {yardstick:.2f} s, and an empty CUDA program {empty:.2f} s.\n")
    rows, ratios = [], []
    for name, reference in references.items():
        theirs = NOISE_ALLOWANCE * reference["host_cpu_s"] * yardstick / YARDSTICK_SECONDS
        ratios.append(theirs / (ours := seconds[name] - empty))
        rows.append([name, f"{theirs:.0f}", f"{ours:.3f}", f"{ratios[-1]:.0f}"])
    rows.append(["Geometric mean", "", "", f"{statistics.geometric_mean(ratios):.0f}"])
    table(("Program", "GPGPU-Sim (s)", "Ours (s)", "Ratio"), rows)


def rates(folder: Path) -> None:
    names = [name for name, program in bundled().items() if program.source.suffix == ".cu"]
    recorded = {name: _record(name, bundled()[name].sizes["default"], folder) for name in names}
    recorded = {name: each for name, each in recorded.items() if each.instructions}
    headings = ("Millions a second", "Workloads", "Mean", "All together", "Slowest")
    work = {name: (each.instructions, each.seconds) for name, each in recorded.items()}
    rows = [_rate_row("Executor, in warp instructions", work)]
    work = {name: _requests(each, "v100", "none") for name, each in recorded.items()}
    table(headings, [*rows, _rate_row("Replay under `none`, in sector requests", work)])

    sample = {name: recorded[name] for name in SAMPLE}
    pmem = sealsim.catalog().to_frame("schemes").filter(boundary="memory controller")["name"]
    every = sealsim.catalog().to_frame("schemes").select("name", "machine").rows()
    print(f"\nReplay of {', '.join(sample)}, and the time of `--verify` over that without.\n")
    gpu_schemes = (_scheme_row(sample, *pair) for pair in every if pair[0] not in pmem)
    table((*headings, "`--verify`"), gpu_schemes)


def scheme_costs(folder: Path) -> None:
    sample = [_record(name, bundled()[name].sizes["default"], folder) for name in SAMPLE]
    machines = {"none": "v100", "pssm": "v100", "salus": "salus"}
    jobs: dict[str, Callable[[], object]] = {
        f"{scheme} {name}": functools.partial(_replay, trace, machine, scheme)
        for name, trace in zip(SAMPLE, sample, strict=True)
        for scheme, machine in machines.items()
    }
    seconds = median_seconds(jobs, repeats=3)
    totals = {scheme: sum(seconds[f"{scheme} {name}"] for name in SAMPLE) for scheme in machines}
    rows = ([name, f"{it:.2f}", f"{it / totals['none']:.1f}x"] for name, it in totals.items())
    table((f"Replay of {', '.join(SAMPLE)}", "Seconds", "Over `none`"), rows)


def one_run(folder: Path) -> None:
    """What `run` saves by sharing kernels, and by replaying beside the program."""
    rows = []
    for name, args in ("kmeans", "131072 16 5 20"), ("stencil2d", "1024 1024 40"):
        recorded = _record(name, args.split(), folder)
        run = functools.partial(sealsim.run, machine="h100", schemes="cc", output=io.StringIO())
        jobs: dict[str, Callable[[], object]] = {
            scheme: functools.partial(_replay, recorded, "h100", scheme)
            for scheme in ("none", "cc")
        }
        seconds = median_seconds(jobs | {"both": functools.partial(run, recorded.trace)}, repeats=3)
        wall, cpu = time.monotonic(), cpu_seconds()
        run(folder / name, args=args.split())
        cores = (cpu_seconds() - cpu) / (time.monotonic() - wall)
        shared = seconds["both"] / (seconds["none"] + seconds["cc"])
        rows.append([f"`{name} {args}`", f"{shared:.2f}", f"{cores:.2f}"])
    table(("Under `none` and `cc`", "Replay together, over apart", "Cores in use"), rows)


def many_launches(folder: Path) -> None:
    rows = []
    for launches in 100, 1000, 10000:
        trace = _record("stencil2d", ["256", "256", str(launches)], folder).trace
        command = (*SEALSIM, "run", trace, "-s", "pssm", "--no-diagnose")
        peaks = [peak_bytes(*command, *options) for options in ([], ["--fast"])]
        rows.append([f"{launches:,}", *(f"{peak / 2**20:.0f}" for peak in peaks)])
    table(("Launches", "Peak (MiB)", "With `--fast`"), rows)


def scaling(folder: Path) -> None:
    """The last pair outgrows L2, so its traffic grows far more than its instructions."""
    pairs = {
        "stencil2d": ("2048 2048 2", "2048 2048 20"),
        "relu": ("4194304", "41943040"),
        "bfs": ("100000 6", "1000000 6"),
    }
    rows = []
    for name, sizes in pairs.items():
        costs = []
        for args in sizes:
            each = _record(name, args.split(), folder)
            stats, seconds = _replay(each, "v100", "pssm")
            traffic = (stats["dram.read_bytes"] + stats["dram.write_bytes"]) / 2**20
            peak = peak_bytes(*SEALSIM, "run", each.trace, "-s", "none", "--no-diagnose") / 2**20
            costs.append((each.instructions, each.seconds + seconds, traffic, peak))
        small, large = costs
        growth = [f"{large[i] / small[i]:.1f}x" for i in (0, 1)]
        amounts = [f"{small[i]:.0f}, {large[i]:.0f}" for i in (2, 3)]
        rows.append([f"`{name} {sizes[0]}`, then `{sizes[1]}`", *growth, *amounts])
    table(("Under `pssm`", "Instructions", "Time", "DRAM traffic (MiB)", "Peak (MiB)"), rows)


def start_up(_: Path) -> None:
    jobs = {word: functools.partial(call, *SEALSIM, word) for word in ("--help", "list")}
    for name, seconds in median_seconds(jobs).items():
        print(f"`sealsim {name}` takes {seconds:.2f} s.")


def many_gpus(folder: Path) -> None:
    for name in "stencil2d", "spmv":
        trace = _record(name, bundled()[name].sizes["default"], folder)
        four, sixteen = (_replay(trace, "multi-gpu", "otp-batched", gpus=n)[1] for n in (4, 16))
        print(f"{name} under otp-batched: {four:.1f} s on 4 GPUs, and {sixteen:.1f} s on 16")


def oversubscription(_: Path) -> None:
    options = ("--size", "large", "-s", "laegis", "--set", "uvm.oversubscription=150%")
    start = cpu_seconds()
    peak = peak_bytes(*SEALSIM, "run", "managed-sweep", *options)
    print(
        f"4 GiB of managed memory at 150%, under none and laegis: {cpu_seconds() - start:.0f} s, "
        f"and at most {peak / 2**30:.1f} GiB in one process"
    )


def _record(name: str, args: list[str], folder: Path) -> Recorded:
    """The time includes the program's own host code."""
    program, trace = folder / name, folder / f"{name}.trace"
    if not program.exists():
        sealsim.cc(["-O2", "--no-device-link", bundled()[name].source, "-o", program])
    seconds = []
    for _ in range(2):
        start = cpu_seconds()
        about = sealsim.trace(program, trace, args=args, output=io.StringIO()).document
        seconds.append(cpu_seconds() - start)
    return Recorded(trace, about["trace_hash"], about["counts"]["warp_instructions"], min(seconds))


def _replay(
    recorded: Recorded, machine: str, scheme: str, verify: bool = False, **settings: int
) -> tuple[Document, float]:
    setup = Setup(machine, [scheme], settings).resolve()
    replay = Replay(recorded.hash, setup.base(scheme), setup.configs[scheme], verify)
    start = cpu_seconds()
    run = replay.compute(recorded.trace, lambda *_: None)
    return run["stats"], cpu_seconds() - start


def _requests(recorded: Recorded, machine: str, scheme: str) -> tuple[int, float]:
    """Gives the kernels' sector requests, and the time. Copies add to the time alone."""
    stats, seconds = _replay(recorded, machine, scheme)
    # Atomics and uncached loads are counted only by L2.
    return max(stats["l1.accesses"], stats["l2.accesses"]), seconds


def _scheme_row(sample: Mapping[str, Recorded], scheme: str, machine: str) -> list[object]:
    timed = {name: _requests(trace, machine, scheme) for name, trace in sample.items()}
    verified = sum(_replay(trace, machine, scheme, True)[1] for trace in sample.values())
    ratio = verified / sum(seconds for _, seconds in timed.values())
    return [*_rate_row(f"`{scheme}` on `{machine}`", timed), f"{ratio:.1f}x"]


def _rate_row(title: str, work: Mapping[str, tuple[int, float]]) -> list[object]:
    each = {name: count / seconds / 1e6 for name, (count, seconds) in work.items()}
    count, seconds = map(sum, zip(*work.values(), strict=True))
    slowest = min(each, key=each.__getitem__)
    means = (statistics.fmean(each.values()), count / seconds / 1e6)
    return [
        title,
        len(each),
        *(f"{mean:.1f}" for mean in means),
        f"{each[slowest]:.1f} ({slowest})",
    ]


def _machine() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    about = sealsim.catalog().document
    return (
        f"{len(models)} cores of {models[0] if models else platform.machine()}, "
        f"commit {about['commit'][:8]}, {about['compilers']['rustc']}"
    )


def main() -> None:
    everything = (
        against_gpgpu_sim,
        rates,
        scheme_costs,
        one_run,
        many_launches,
        scaling,
        start_up,
        many_gpus,
        oversubscription,
    )
    benchmarks = {run.__name__: run for run in everything}
    if unknown := set(sys.argv[1:]) - set(benchmarks):
        sys.exit(f"there is no benchmark {min(unknown)}; choose from {', '.join(benchmarks)}")
    print(f"{_machine()}. All times are CPU time.\n")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["SEALSIM_CACHE"] = cache
        for name in sys.argv[1:] or benchmarks:
            # A folder for each, since some reference programs and workloads have the same name.
            with tempfile.TemporaryDirectory() as folder:
                benchmarks[name](Path(folder))
            print(flush=True)


if __name__ == "__main__":
    main()
