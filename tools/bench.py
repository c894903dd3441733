"""Measures how fast the GPU side simulates, in CPU time. Arguments choose among the benchmarks."""

import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import validation

SEALSIM = (sys.executable, "-m", "sealsim")
#: `validation/gpgpu-sim/README.md` explains these two.
YARDSTICK_SECONDS, NOISE_ALLOWANCE = 2.10, 0.8
REPEATS = 3


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int


def measure(*command: object) -> Cost:
    """Of a command and all the processes that it starts."""
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(map(str, command))} failed")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def median_seconds(*command: object) -> float:
    return statistics.median(measure(*command).seconds for _ in range(REPEATS))


def against_gpgpu_sim(folder: Path) -> None:
    def seconds(source: Path) -> float:
        measure(*SEALSIM, "cc", "-O2", source, "-o", folder / "program")
        return median_seconds(*SEALSIM, "run", folder / "program", "-m", "v100", "-s", "none")

    measure("gcc", "-O2", validation.FOLDER / "yardstick.c", "-o", folder / "yardstick")
    yardstick = median_seconds(folder / "yardstick")
    (folder / "empty.cu").write_text("int main() { return cudaFree(0); }\n")
    empty, ratios = seconds(folder / "empty.cu"), []
    print(f"The yardstick takes {yardstick:.2f} s, and an empty CUDA program {empty:.2f} s.\n")
    print("| Program | GPGPU-Sim (s) | Ours (s) | Ratio |\n|---|--:|--:|--:|")
    for name, reference in validation.references().items():
        theirs = NOISE_ALLOWANCE * reference["host_cpu_s"] * yardstick / YARDSTICK_SECONDS
        ours = seconds(validation.FOLDER / f"{name}.cu") - empty
        ratios.append(theirs / ours)
        print(f"| {name} | {theirs:.0f} | {ours:.2f} | {ratios[-1]:.0f} |", flush=True)
    print(f"| Geometric mean | | | {statistics.geometric_mean(ratios):.0f} |")


def many_gpus(folder: Path) -> None:
    for workload in "stencil2d", "spmv":
        measure(*SEALSIM, "trace", workload, "-o", folder / "trace")
        run = (*SEALSIM, "run", folder / "trace", "-s", "otp-batched", "--set")
        four, sixteen = (measure(*run, f"gpus={gpus}").seconds for gpus in (4, 16))
        print(
            f"{workload} under none and otp-batched: {four:.1f} s on 4 GPUs, "
            f"{sixteen:.1f} s on 16, which is {sixteen / four:.2f} times as long"
        )


def oversubscription(_: Path) -> None:
    options = ("--size", "large", "-s", "laegis", "--set", "uvm.oversubscription=150%")
    cost = measure(*SEALSIM, "run", "managed-sweep", *options)
    print(
        f"4 GiB of managed memory at 150%, under none and laegis: {cost.seconds:.0f} s, "
        f"and at most {cost.peak_bytes / 2**30:.1f} GiB in one process"
    )


def main() -> None:
    benchmarks = {run.__name__: run for run in (against_gpgpu_sim, many_gpus, oversubscription)}
    if unknown := set(sys.argv[1:]) - set(benchmarks):
        sys.exit(f"there is no benchmark {min(unknown)}; choose from {', '.join(benchmarks)}")
    for name in sys.argv[1:] or benchmarks:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["SEALSIM_CACHE"] = folder
            benchmarks[name](Path(folder))
        print(flush=True)


if __name__ == "__main__":
    main()
