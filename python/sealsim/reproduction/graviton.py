"""Graviton's applications: a few simulated steps, extended by the counts of section 7.3.

A run's time is that of its set-up plus that of its steps. The networks mark their steps as the
region of interest, and two runs that differ in one count give the cost of an image or an iteration.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sealsim import estimates
from sealsim.batches.batch import Batch
from sealsim.glossary import declared
from sealsim.inputs import Workload
from sealsim.plans.points import Point
from sealsim.reproduction.simulation import simulate
from sealsim.results import Document

_COPY_PARTS = ("cpu_cipher", "cpu_hash", "gpu_hash", "gpu_cipher")
_PARTS = ("context", "memory", "command", "copy", *_COPY_PARTS)
_STATS = {
    "seconds": "seconds",
    "launches": "launches",
    "api": "host.api_seconds",
    "graviton": "graviton.added_seconds",
} | {part: f"graviton.{part}_seconds" for part in _PARTS}


@dataclass(frozen=True)
class _Cost:
    parts: Mapping[str, float]

    def __add__(self, other: "_Cost") -> "_Cost":
        return _Cost({name: value + other.parts[name] for name, value in self.parts.items()})

    def __sub__(self, other: "_Cost") -> "_Cost":
        return self + -1 * other

    def __rmul__(self, factor: float) -> "_Cost":
        return _Cost({name: factor * value for name, value in self.parts.items()})


_Run = Callable[..., _Cost]
_Phases = dict[str, _Cost]


def extend(points: Sequence[Point], batch: Batch) -> list[Document]:
    """The study's runner. Each statistic is `PHASE.NAME`, beside those of the last short run."""
    # Which short runs an application needs does not depend on their results.
    needs = [_phases(point, {})[1] for point in points]
    short = list(dict.fromkeys(each for need in needs for each in need))
    results = dict(zip(short, simulate(short, batch), strict=True))
    extended = [_extended(point, results) for point in points]
    for point, needed, run in zip(points, needs, extended, strict=True):
        if "estimate" in run:
            own = {each: results[each] for each in needed}
            errors = estimates.propagate(partial(_extended_stats, point), own)
            run["estimate"] = run["estimate"] | {"errors": errors}
    return extended


def _extended_stats(point: Point, results: Mapping[Point, Document]) -> dict[str, float]:
    return dict(_extended(point, results)["stats"])


def _phases(point: Point, results: Mapping[Point, Document]) -> tuple[_Phases, list[Point]]:
    """Also gives the short runs that went into them. One that is not in `results` costs nothing."""
    (name, *args), used = point.command, []

    def run(*own: object, region: bool = True) -> _Cost:
        short = Workload(name, tuple(map(str, own)))
        used.append(replace(point.changed({"sample.region": region}), workload=short))
        stats = results[used[-1]]["stats"] if used[-1] in results else {}
        return _Cost({part: stats.get(declared(stat), 0) for part, stat in _STATS.items()})

    counts = (
        len(inspect.signature(_APPLICATIONS[name]).parameters) - 1 if name in _APPLICATIONS else -1
    )
    if len(args) != counts or not all(map(str.isdecimal, args)):
        raise point.entry.node.error("Graviton's runner takes only the workloads of its own study")
    return _APPLICATIONS[name](run, *map(int, args)), used


def _extended(point: Point, results: Mapping[Point, Document]) -> Document:
    phases, used = _phases(point, results)
    last = results[used[-1]]
    stats = {
        f"{phase}.{stat}": value
        for phase, cost in phases.items()
        for stat, value in _statistics(cost.parts).items()
    }
    if "test" in phases:
        overheads = [stats[f"{phase}.command_overhead"] for phase in ("test", "train")]
        stats |= {"least_command_overhead": min(overheads), "most_command_overhead": max(overheads)}
    return last | {"stats": last["stats"] | stats}


def _cifar(run: _Run, few: int, more: int) -> _Phases:
    """Every step copies its whole batch, but computes on only `few` or `more` of its images."""

    def step(batch: int, mode: str) -> _Cost:
        short = run(batch, few, 1, mode)
        return short + (batch - few) / (more - few) * (run(batch, more, 1, mode) - short)

    setup = run(200, few, 1, "train", region=False) - run(200, few, 1, "train")
    train, test = step(200, "train"), 10_000 // 400 * step(400, "test")
    whole = setup + test + 40 * (50_000 // 200 * train + test)
    return {"init": setup + test, "test": test, "train": 25 * train, "whole": whole}


def _mnist(run: _Run, narrowing: int) -> _Phases:
    train, test = run(128, 1, narrowing, "train"), run(256, 1, narrowing, "test")
    setup = run(128, 1, narrowing, "train", region=False) - train
    return {"whole": setup + 10_000 * train + 10_000 // 500 * 8192 // 256 * test}


def _black_scholes(run: _Run, options: int) -> _Phases:
    one = run(options, 1, 1)
    batch, iteration = run(options, 2, 1) - one, run(options, 1, 2) - one
    return {"whole": one - batch + 10 * (batch + 2499 * iteration)}


def _copy(run: _Run, kibibytes: int) -> _Phases:
    """One of a round trip's two copies."""
    parts = dict(run(kibibytes).parts)
    parts["seconds"] -= parts["api"] + parts["context"] + parts["memory"]
    return {"copy": 0.5 * _Cost(parts | {"graviton": parts["copy"], "context": 0, "memory": 0})}


def _statistics(parts: Mapping[str, float]) -> dict[str, float]:
    """An overhead is over the unprotected time, and a share is of Graviton's."""
    base, added = parts["seconds"] - parts["graviton"], parts["graviton"]
    split = {part: parts[part] for part in _PARTS} | {
        "added": added,
        "setup": parts["context"] + parts["memory"],
        "isolation": parts["context"] + parts["memory"] + parts["command"],
    }
    stats = {"seconds": parts["seconds"], "base_seconds": base, "launches": parts["launches"]}
    stats["dominant_seconds"] = parts["cpu_hash"] + parts["gpu_cipher"]
    for part, seconds in split.items():
        stats |= {f"{part}_seconds": seconds, f"{part}_overhead": seconds / base}
        stats[f"{part}_share"] = seconds / added if added else 0
    return stats


_APPLICATIONS: dict[str, Callable[..., _Phases]] = {
    "cnn-train": _cifar,
    "autoencoder": _mnist,
    "blackscholes": _black_scholes,
    "round-trip": _copy,
}
