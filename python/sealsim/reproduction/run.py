"""Studies, from their files to their results, tables and figures."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path

from sealsim import citations, estimates, plotting, unused_keys
from sealsim._core import InputError
from sealsim.batches.batch import Batch
from sealsim.experiments import about_crates
from sealsim.failures import failed_checks
from sealsim.overwrites import Files, refuse_strangers
from sealsim.plans import points
from sealsim.plans.points import Point
from sealsim.reproduction import (
    athena,
    claims,
    figures,
    graviton,
    measures,
    ranges,
    tables,
    validation,
)
from sealsim.reproduction.earlier import differences
from sealsim.reproduction.simulation import simulate
from sealsim.reproduction.study import Study
from sealsim.results import Document, is_result, provenance
from sealsim.storage import locked, write_bytes, write_text

_FORMATS = ("pdf", "png")
#: Each gives its points a document that holds `stats`.
_RUNNERS = {None: simulate, "graviton": graviton.extend, "athena": athena.run_points}


def check_study(study: Study, size: str, fast: bool, files: Files) -> None:
    """Refuses what could not run, before anything has."""
    validation.check(study)
    if fast and study.plan.verify:
        verify = study.plan.root["verify"]
        raise verify.error("verify checks every access, and --fast leaves most out")
    needed = list(measures.points_needed(study, size))
    if not needed:
        raise study.plan.root["sizes"][size].error(f"the size {size} leaves out every measure")
    files.add([study.plan.root.file], [])
    if study.runner != "athena":
        points.jobs(needed)
        points.check_keys(needed)
        files.add(points.files(needed), [])


@contextmanager
def reserving(studies: Sequence[Study], folder: Path, files: Files) -> Iterator[None]:
    """Locks the studies' files in a folder, once it is clear that writing them loses nothing."""
    outputs = {path: test for study in studies for path, test in _outputs(study, folder).items()}
    files.add([], outputs)
    with ExitStack() as locks:
        for study in studies:
            locks.enter_context(locked(folder, f"reproduce {study.system}"))
        refuse_strangers(outputs)
        yield


def reproduce(
    studies: Sequence[Study],
    size: str,
    folder: Path,
    batch: Batch,
    earlier: dict[str, Document] | None,
) -> Document:
    """Among several studies, one that cannot run is a failure that does not stop the rest."""
    document = provenance("reproduce")
    document |= {"claims": [], "studies": []}
    for study in studies:
        try:
            result = _reproduce(study, size, folder, batch)
        except InputError as error:
            if len(studies) == 1:
                raise
            document["failures"].append(f"{study.system} did not run: {error}")
            document["claims"] += claims.not_run(study, str(error))
            continue
        document["studies"].append(result)
        document["compilers"] |= result["compilers"]
        for name in ("claims", "failures", "warnings"):
            document[name] += result[name]
    document["citations"] = citations.merged(it["citations"] for it in document["studies"])
    if earlier is not None:
        document["failures"] += differences(document["claims"], earlier)
    return document


def _reproduce(study: Study, size: str, folder: Path, batch: Batch) -> Document:
    """Writes `SYSTEM.json`, `SYSTEM.md` and the figures to `folder`."""
    needed = list(measures.points_needed(study, size))
    changes = ranges.changes(study, size)
    changed = (point for change in changes.values() for point in change.values())
    # As one batch, so that its progress is that of the whole study.
    distinct = list(dict.fromkeys([*needed, *changed]))
    every = dict(zip(distinct, _RUNNERS[study.runner](distinct, batch), strict=True))
    results = {point: every[point] for point in needed}
    runs = [_run(point, result) for point, result in results.items()]
    measured = measures.evaluate(study, size, results)
    is_estimate = estimates.any_in(results.values())
    errors = measures.errors(study, size, results) if is_estimate else {}
    curves = measures.ascending(study, measured)
    charts = figures.charts(study, curves, errors)
    proportions = [claims.judge_proportion(item, measured) for item in study.proportions]
    moves = ranges.summarise(study, size, changes, every)
    judged = claims.judge_claims(study, measured, errors)
    cautions = [*measures.cautions(study, measured), *plotting.cautions(charts, "titled")]
    document = provenance("reproduce") | {
        "failures": [
            f"{study.system} is out of proportion: {item['text']}"
            for item in proportions
            if item["verdict"] == "fails"
        ]
        + [
            f"{study.system}, {' '.join(run['command'])} under {run['scheme']}: {text}"
            for run in runs
            for text in failed_checks(run)
        ],
        "warnings": _warnings(study, results, cautions),
        "system": study.system,
        **({} if study.is_bundled else {"file": study.plan.root.file.name}),
        "title": study.title,
        "size": size,
        "fast": is_estimate,
        "about": study.plan.size(size).about,
        "claims": [claim | moves.get(claim["id"], {}) for claim in judged],
        "trends": [claims.judge_trend(trend, curves) for trend in study.trends],
        "proportions": proportions,
        "figures": [{"file": file, **asdict(chart)} for file, chart in charts.items()],
        "measures": {
            name: {step: asdict(value) for step, value in series.items()}
            for name, series in measured.items()
        },
    }
    for result in results.values():
        document["compilers"] |= result.get("compilers", {})
    if study.runner != "athena":
        document |= about_crates([point.resolve() for point in results])
    document["citations"] = citations.of_runs([{}] if study.runner == "athena" else runs)
    raw = json.dumps(document | {"runs": runs}, indent=1) + "\n"
    refuse_strangers(_outputs(study, folder))
    write_text(folder / f"{study.system}.json", raw)
    write_text(folder / f"{study.system}.md", tables.markdown(document))
    for file, chart in charts.items():
        for suffix, image in plotting.draw(chart, "titled", *_FORMATS).items():
            write_bytes(folder / f"{file}.{suffix}", image)
    return document


def _run(point: Point, result: Document) -> Document:
    return {
        "command": point.command,
        "machine": point.lineup.machine,
        "scheme": point.scheme,
        "settings": dict(point.settings),
    } | result


def _outputs(study: Study, folder: Path) -> dict[Path, Callable[[Path], bool]]:
    """What a study may write, each with a test for what an earlier run left."""
    stems = [figures.stem(study, figure) for figure in study.figures]
    return {
        folder / f"{study.system}.json": lambda path: is_result(path, "reproduce"),
        folder / f"{study.system}.md": tables.is_page,
        **{folder / f"{stem}.{suffix}": plotting.is_chart for stem in stems for suffix in _FORMATS},
    }


def _warnings(study: Study, results: Mapping[Point, Document], cautions: list[str]) -> list[str]:
    found = (
        f"{study.system}, {' '.join(point.command)}: {text}"
        for point, result in results.items()
        for text in result.get("warnings", [])
    )
    own = (f"{study.system}: {text}" for text in cautions)
    in_files = unused_keys.in_files(study.lineup.unused_keys)
    return list(dict.fromkeys([*found, *own, *in_files]))
