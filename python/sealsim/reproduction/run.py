"""One study, from its file to its results, table and figures."""

import json
from dataclasses import asdict
from pathlib import Path

from sealsim import experiments
from sealsim.experiments import Document
from sealsim.reproduction import claims, figures, measures, tables
from sealsim.reproduction.points import Progress, run_all
from sealsim.reproduction.study import Study
from sealsim.storage import write_text


def reproduce(study: Study, size: str, folder: Path, progress: Progress) -> Document:
    """Writes `SYSTEM.json`, `SYSTEM.md` and the figures to `folder`."""
    results = run_all(study, measures.points_needed(study, size), progress)
    measured = measures.evaluate(study, size, results)
    drawn = {
        f"{study.system}-{figure.name}": figure
        for figure in study.figures
        if all(name in measured for name in figure.measures)
    }
    document = experiments.provenance() | {
        "system": study.system,
        "title": study.title,
        "size": size,
        "about": study.sizes[size].about,
        "claims": claims.judge_claims(study, measured),
        "trends": [claims.judge_trend(trend, measured) for trend in study.trends],
        "proportions": [claims.judge_proportion(item, measured) for item in study.proportions],
        "figures": [{"file": file, "title": figure.title} for file, figure in drawn.items()],
        "measures": {
            name: {step: asdict(value) for step, value in series.items()}
            for name, series in measured.items()
        },
    }
    for result in results.values():
        document["compilers"] |= result.get("compilers", {})
    runs = [asdict(at) | {"settings": dict(at.settings)} | result for at, result in results.items()]
    raw = json.dumps(document | {"runs": runs}, indent=1) + "\n"
    write_text(folder / f"{study.system}.json", raw)
    write_text(folder / f"{study.system}.md", tables.markdown(document))
    for file, figure in drawn.items():
        figures.draw(study, figure, measured, folder / file)
    return document
