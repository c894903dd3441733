"""A sweep, from its file to its tables."""

import copy
from collections.abc import Iterator
from pathlib import Path

from sealsim import citations, inputs
from sealsim.batches.batch import Outcome, open_batch
from sealsim.experiments import Progress, about_crates
from sealsim.failures import failed_checks
from sealsim.overwrites import Files, refuse_strangers
from sealsim.plans import points
from sealsim.plans.plan import read, settings_of
from sealsim.pmem.cautions import cautions
from sealsim.results import Document, add_slowdowns, provenance
from sealsim.storage import locked
from sealsim.sweeps import grid
from sealsim.sweeps.folder import SweepFolder
from sealsim.sweeps.grid import Case


def sweep(
    file: Path,
    folder: Path,
    fast: bool,
    jobs: int | None,
    scheduler: str | None,
    progress: Progress | None,
    files: Files,
) -> Document:
    plan = read(file)
    if fast and plan.verify:
        raise plan.root["verify"].error("verify checks every access, and --fast leaves most out")
    cases = list(grid.cases(plan))
    every = [each for case in cases for each in case.points.values()]
    wanted = points.jobs(every)
    warnings = points.check_keys(every)
    has_kernels = any(inputs.CPU_CORES not in job.setup.device for job in wanted)
    output = SweepFolder(folder, has_kernels)
    files.add(points.files(every), output.outputs)
    with locked(folder, "sweep"):
        refuse_strangers(output.outputs)
        with open_batch(folder, fast, jobs, scheduler, progress, plan.slurm) as batch:
            output.begin()
            outcomes = batch.replay(wanted)
        document = provenance("sweep") | about_crates([job.setup for job in wanted])
        document |= {"warnings": warnings, "baseline": cases[0].lineup.baseline}
        if axes := {name: axis for name, axis in plan.axes.items() if axis.is_linked}:
            document["axes"] = {
                name: {"label": axis.label, "keys": list(axis.keys())}
                for name, axis in axes.items()
            }
        _add_runs(document, cases, outcomes)
        output.finish(document)
    return document


def _add_runs(document: Document, cases: list[Case], outcomes: list[Outcome]) -> None:
    document["runs"] = []
    remaining = iter(outcomes)
    warned: dict[tuple[str, str], list[Case]] = {}
    for case in cases:
        runs = _runs(case, remaining)
        document["runs"] += runs
        document["failures"] += _failures(case, runs)
        for text in dict.fromkeys(text for run in runs for text in run["warnings"]):
            warned.setdefault((case.label, text), []).append(case)
    for (_, text), (first, *others) in warned.items():
        more = f", and {len(others):,} more of its cases" if others else ""
        document["warnings"].append(f"{first}{more}: {text}")
    for outcome in outcomes:
        document["compilers"] |= outcome.origin.get("compilers", {})
    document["points"] = {
        "total": len(outcomes),
        "reused": sum(outcome.reused for outcome in outcomes),
        "failed": sum(outcome.error is not None for outcome in outcomes),
    }
    document["citations"] = citations.of(document)


def _runs(case: Case, outcomes: Iterator[Outcome]) -> list[Document]:
    runs = {}
    for (label, point), outcome in zip(case.points.items(), outcomes, strict=False):
        workload, scheme, setup = point.workload, point.scheme, point.resolve()
        args = list(inputs.arguments(workload))
        runs[label] = {
            "workload": {"label": case.label, "name": workload.name, "args": args},
            "machine": setup.machine,
            "scheme": scheme,
            "label": label,
            **({"base": setup.bases[scheme]} if scheme in setup.bases else {}),
            "settings": case.settings,
            **({"steps": case.steps} if case.steps else {}),
            **({"keys": settings_of(point.variant.keys)} if point.variant.keys else {}),
            "error": outcome.error,
            "warnings": outcome.origin.get("warnings", [])
            + cautions(outcome.origin.get("header", {}), setup.configs[scheme], case.settings),
            "trace_hash": outcome.origin.get("trace_hash"),
            "config": setup.configs[scheme],
            # Cases may share a result, but not its slowdown.
            **copy.deepcopy(outcome.result or {"stats": {}, "kernels": []}),
        }
    baseline = runs[case.lineup.baseline]
    for run in runs.values():
        if run["error"] is None and baseline["error"] is None:
            add_slowdowns(run, baseline)
    return list(runs.values())


def _failures(case: Case, runs: list[Document]) -> list[str]:
    """A cause that several schemes share is given once."""
    causes: dict[str, list[str]] = {}
    for run in runs:
        for cause in failed_checks(run) if run["error"] is None else [run["error"]]:
            causes.setdefault(cause, []).append(run["label"])
    return [f"{case}, under {', '.join(schemes)}: {cause}" for cause, schemes in causes.items()]
