"""Studies, from their files to their results, tables and figures."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path

from sealsim import estimates, plotting
from sealsim._core import InputError
from sealsim.batches.batch import Batch
from sealsim.overwrites import Files, refuse_strangers
from sealsim.reproduction import claims, figures, measures, ranges, tables
from sealsim.reproduction.earlier import differences
from sealsim.reproduction.points import Point, run_all
from sealsim.reproduction.study import Study
from sealsim.results import Document, is_result, provenance
from sealsim.storage import locked, write_bytes, write_text

_FORMATS = ("pdf", "png")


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
    if earlier is not None:
        document["failures"] += differences(document["claims"], earlier)
    return document


def _reproduce(study: Study, size: str, folder: Path, batch: Batch) -> Document:
    """Writes `SYSTEM.json`, `SYSTEM.md` and the figures to `folder`."""
    results = run_all(study, measures.points_needed(study, size), batch)
    measured = measures.evaluate(study, size, results)
    is_estimate = estimates.any_in(results.values())
    errors = measures.errors(study, size, results) if is_estimate else {}
    charts = figures.charts(study, measured, errors)
    proportions = [claims.judge_proportion(item, measured) for item in study.proportions]
    moves = ranges.measure(study, size, batch)
    judged = claims.judge_claims(study, measured, errors)
    document = provenance("reproduce") | {
        "failures": [
            f"{study.system} is out of proportion: {item['text']}"
            for item in proportions
            if item["verdict"] == "fails"
        ],
        "warnings": _warnings(study, results),
        "system": study.system,
        "title": study.title,
        "size": size,
        "fast": is_estimate,
        "about": study.sizes[size].about,
        "claims": [claim | moves.get(claim["id"], {}) for claim in judged],
        "trends": [claims.judge_trend(trend, measured) for trend in study.trends],
        "proportions": proportions,
        "figures": [{"file": file, **asdict(chart)} for file, chart in charts.items()],
        "measures": {
            name: {step: asdict(value) for step, value in series.items()}
            for name, series in measured.items()
        },
    }
    for result in results.values():
        document["compilers"] |= result.get("compilers", {})
    runs = [asdict(at) | {"settings": dict(at.settings)} | result for at, result in results.items()]
    raw = json.dumps(document | {"runs": runs}, indent=1) + "\n"
    refuse_strangers(_outputs(study, folder))
    write_text(folder / f"{study.system}.json", raw)
    write_text(folder / f"{study.system}.md", tables.markdown(document))
    for file, chart in charts.items():
        for suffix, image in plotting.draw(chart, *_FORMATS).items():
            write_bytes(folder / f"{file}.{suffix}", image)
    return document


def _outputs(study: Study, folder: Path) -> dict[Path, Callable[[Path], bool]]:
    """What a study may write, each with a test for what an earlier run left."""
    stems = [figures.stem(study, figure) for figure in study.figures]
    return {
        folder / f"{study.system}.json": lambda path: is_result(path, "reproduce"),
        folder / f"{study.system}.md": tables.is_page,
        **{folder / f"{stem}.{suffix}": plotting.is_chart for stem in stems for suffix in _FORMATS},
    }


def _warnings(study: Study, results: Mapping[Point, Document]) -> list[str]:
    found = (
        f"{study.system}, {' '.join(point.command)}: {text}"
        for point, result in results.items()
        for text in result.get("warnings", [])
    )
    return list(dict.fromkeys(found))
