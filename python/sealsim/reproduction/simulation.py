"""The usual way in which a study's points get their statistics."""

from collections.abc import Sequence

from sealsim._core import InputError
from sealsim.batches.batch import Batch, Outcome
from sealsim.plans.points import Point, jobs
from sealsim.results import Document


def simulate(points: Sequence[Point], batch: Batch) -> list[Document]:
    wanted = jobs(points)
    return [
        outcome.origin
        | {"config": job.setup.configs[job.scheme]}
        | ({"base": job.setup.bases[job.scheme]} if job.scheme in job.setup.bases else {})
        | {
            name: part
            for name, part in needed(at, outcome).items()
            if name not in ("kernels", "calls")
        }
        for at, job, outcome in zip(points, wanted, batch.replay(wanted), strict=True)
    ]


def needed(point: Point, outcome: Outcome) -> Document:
    """A study cannot do without any of its points, though it lets the others finish."""
    if outcome.result is None:
        raise InputError(f"{' '.join(point.command)} under {point.scheme}: {outcome.error}")
    return outcome.result
