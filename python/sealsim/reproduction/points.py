"""The single runs that a study is made of."""

import functools
import importlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sealsim import unused_keys
from sealsim._core import InputError
from sealsim.batches.batch import Batch, Job, Outcome
from sealsim.experiments import Resolved, Setup
from sealsim.inputs import Workload
from sealsim.reproduction.study import Settings, Study
from sealsim.results import Document

#: Starts the settings that go into a command line.
INPUT = "input."


@dataclass(frozen=True)
class Point:
    command: tuple[str, ...]
    machine: str
    scheme: str
    settings: tuple[tuple[str, Any], ...]


def point(study: Study, size: str, workload: str, variant: str, step: Settings) -> Point:
    chosen, scale = study.variants[variant], study.sizes[size]
    settings = study.settings | scale.settings | step | chosen.settings
    inputs = {k.removeprefix(INPUT): v for k, v in settings.items() if k.startswith(INPUT)}
    return Point(
        tuple(scale.workloads[workload].format(**inputs).split()),
        chosen.machine or study.machine,
        chosen.scheme,
        tuple(sorted(item for item in settings.items() if not item[0].startswith(INPUT))),
    )


#: Gives each point a document that holds `stats`.
Runner = Callable[[Sequence[Point], Batch], list[Document]]


def run_all(study: Study, points: Iterable[Point], batch: Batch) -> dict[Point, Document]:
    module, _, name = study.runner.partition(":")
    runner: Runner = getattr(importlib.import_module(module), name)
    distinct = list(dict.fromkeys(points))
    return dict(zip(distinct, runner(distinct, batch), strict=True))


def resolve(point: Point) -> Resolved:
    return _resolve(replace(point, command=()))


@functools.cache
def _resolve(point: Point) -> Resolved:
    return Setup(point.machine, [point.scheme], dict(point.settings), alone=True).resolve()


def plan(points: Sequence[Point]) -> list[Job]:
    """Refuses a key that matters to none of the points that set it."""
    jobs = []
    for each in points:
        name, *args = each.command
        is_sized = args[:1] == ["--size"]
        workload = Workload(name, size=args[1]) if is_sized else Workload(name, tuple(args))
        jobs.append(Job(workload, resolve(each), each.scheme))
    pairs = zip(points, jobs, strict=True)
    unused_keys.refuse((dict(at.settings), job.setup.unused_keys) for at, job in pairs)
    return jobs


def simulate(points: Sequence[Point], batch: Batch) -> list[Document]:
    """The usual runner."""
    jobs = plan(points)
    return [
        outcome.origin
        | {"config": job.setup.configs[job.scheme]}
        | {
            name: part
            for name, part in needed(at, outcome).items()
            if name not in ("kernels", "calls")
        }
        for at, job, outcome in zip(points, jobs, batch.replay(jobs), strict=True)
    ]


def needed(point: Point, outcome: Outcome) -> Document:
    """A study cannot do without any of its points, though it lets the others finish."""
    if outcome.result is None:
        raise InputError(f"{' '.join(point.command)} under {point.scheme}: {outcome.error}")
    return outcome.result
