"""A sweep, from its file to its tables."""

import copy
from collections.abc import Iterator
from pathlib import Path

from sealsim import inputs
from sealsim._core import InputError
from sealsim.batches.batch import Job, Outcome, open_batch
from sealsim.experiments import Progress, about_crates
from sealsim.failures import failed_checks
from sealsim.overwrites import Files, refuse_strangers
from sealsim.results import Document, add_slowdowns, provenance
from sealsim.storage import locked
from sealsim.sweeps import grid
from sealsim.sweeps.folder import SweepFolder
from sealsim.sweeps.grid import Case, Grid


def sweep(
    file: Path,
    folder: Path,
    fast: bool,
    jobs: int | None,
    scheduler: str | None,
    progress: Progress | None,
    files: Files,
) -> Document:
    plan = grid.read(file)
    if fast and plan.verify:
        raise InputError(f"{file}: verify checks every access, and --fast leaves most out")
    wanted = [
        Job(case.workload, case.setup, scheme, plan.verify)
        for case in plan.cases
        for scheme in case.setup.configs
    ]
    has_kernels = any(inputs.PMEM_CORES not in case.setup.device for case in plan.cases)
    output = SweepFolder(folder, has_kernels)
    files.add(plan.inputs, output.outputs)
    with locked(folder, "sweep"):
        refuse_strangers(output.outputs)
        with open_batch(folder, fast, jobs, scheduler, progress, plan.slurm) as batch:
            output.begin()
            outcomes = batch.replay(wanted)
        document = _describe(plan, outcomes)
        output.finish(document)
    return document


def _describe(plan: Grid, outcomes: list[Outcome]) -> Document:
    document = provenance("sweep") | about_crates([case.setup for case in plan.cases])
    document |= {"warnings": plan.warnings, "baseline": plan.cases[0].setup.baseline, "runs": []}
    remaining = iter(outcomes)
    warned: dict[tuple[str, str], list[Case]] = {}
    for case in plan.cases:
        runs = _runs(case, remaining)
        document["runs"] += runs
        document["failures"] += _failures(case, runs)
        for text in runs[0]["warnings"]:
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
    return document


def _runs(case: Case, outcomes: Iterator[Outcome]) -> list[Document]:
    workload, runs = case.workload, {}
    args = list(inputs.arguments(workload))
    for (scheme, config), outcome in zip(case.setup.configs.items(), outcomes, strict=False):
        runs[scheme] = {
            "workload": {"label": case.label, "name": workload.name, "args": args},
            "machine": case.setup.machine,
            "scheme": scheme,
            **({"base": case.setup.bases[scheme]} if scheme in case.setup.bases else {}),
            "settings": case.settings,
            "error": outcome.error,
            "warnings": outcome.origin.get("warnings", []),
            "trace_hash": outcome.origin.get("trace_hash"),
            "config": config,
            # Cases may share a result, but not its slowdown.
            **copy.deepcopy(outcome.result or {"stats": {}, "kernels": []}),
        }
    baseline = runs[case.setup.baseline]
    for run in runs.values():
        if run["error"] is None and baseline["error"] is None:
            add_slowdowns(run, baseline)
    return list(runs.values())


def _failures(case: Case, runs: list[Document]) -> list[str]:
    """A cause that several schemes share is given once."""
    causes: dict[str, list[str]] = {}
    for run in runs:
        for cause in failed_checks(run) if run["error"] is None else [run["error"]]:
            causes.setdefault(cause, []).append(run["scheme"])
    return [f"{case}, under {', '.join(schemes)}: {cause}" for cause, schemes in causes.items()]
