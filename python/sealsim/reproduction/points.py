"""The single runs that a study is made of."""

import importlib
import io
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from typing import Any

from sealsim import experiments
from sealsim._core import InputError
from sealsim.experiments import Document, Setup
from sealsim.recording import Workload
from sealsim.reproduction.study import Settings, Study

_INPUT = "input."
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Point:
    command: tuple[str, ...]
    machine: str
    scheme: str
    settings: tuple[tuple[str, Any], ...]


def point(study: Study, size: str, workload: str, variant: str, step: Settings) -> Point:
    chosen, scale = study.variants[variant], study.sizes[size]
    settings = study.settings | scale.settings | step | chosen.settings
    inputs = {k.removeprefix(_INPUT): v for k, v in settings.items() if k.startswith(_INPUT)}
    return Point(
        tuple(scale.workloads[workload].format(**inputs).split()),
        chosen.machine or study.machine,
        chosen.scheme,
        tuple(sorted(item for item in settings.items() if not item[0].startswith(_INPUT))),
    )


def simulate(point: Point) -> Document:
    """The usual runner. Any runner gives a document that holds `stats`."""
    setup = Setup(point.machine, [point.scheme], dict(point.settings), alone=True)
    name, *args = point.command
    workload = Workload(name, size=args[1]) if args[:1] == ["--size"] else Workload(name, args)
    document = experiments.run(workload, setup, output=io.StringIO())
    if failures := experiments.failures(document):
        raise InputError(failures[0])
    (run,) = document["runs"]
    return {key: document[key] for key in ("trace_hash", "compilers")} | {
        key: run[key] for key in ("config", "stats")
    }


def run_all(study: Study, points: Iterable[Point], progress: Progress) -> dict[Point, Document]:
    module, _, name = study.runner.partition(":")
    runner = getattr(importlib.import_module(module), name)
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        futures = {point: pool.submit(runner, point) for point in dict.fromkeys(points)}
        progress(0, len(futures))
        for done, future in enumerate(as_completed(futures.values()), 1):
            future.result()
            progress(done, len(futures))
    finally:
        pool.shutdown(cancel_futures=True)
    return {point: future.result() for point, future in futures.items()}
