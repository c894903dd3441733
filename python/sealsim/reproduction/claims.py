"""Judges what was measured against what the paper reports."""

import csv
import statistics
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise

from sealsim.reproduction.measures import Series, overall
from sealsim.reproduction.study import FOLDER, Claim, Proportion, Study, Trend
from sealsim.results import Document

#: From the best to the worst, each with the share of the paper's effect that it may be off by.
_TOLERANCES = {"match": 0.25, "near": 0.5, "miss": float("inf")}
_SKIPPED = "This size leaves the experiment out."


def rows(system: str) -> list[dict[str, str]]:
    with (FOLDER / "claims.csv").open(encoding="utf-8", newline="") as file:
        return [row for row in csv.DictReader(file) if row["system"] == system.replace("-", "")]


def headlines(study: Study) -> dict[str, list[str]]:
    """The measures of each, by its claim's id."""
    chosen = (row for row in rows(study.system) if row["kind"] == "headline")
    return {row["id"]: _claim(study, row).measures for row in chosen}


def judge_claims(
    study: Study, measured: Mapping[str, Series], errors: Mapping[str, Series]
) -> list[Document]:
    judged = []
    for row in rows(study.system):
        claim = _claim(study, row)
        judged.append(_judge_claim(row, claim, measured))
        if error := overall(claim.measures, errors):
            judged[-1]["error"] = _single(error)
    return judged


def not_run(study: Study, why: str) -> list[Document]:
    return [
        claim | {"verdict": "not-run", "note": why, "notes": [why]}
        for claim in judge_claims(study, {}, {})
    ]


def verdict(paper: str, ours: float, kind: str, unit: str, effect: str | None = None) -> str:
    if kind == "exact":
        half_digit = 0.5 * 10.0 ** int(Decimal(paper).as_tuple().exponent)
        return "match" if abs(ours - float(paper)) <= half_digit * (1 + 1e-9) else "miss"
    theirs, own = (_effect(value, unit, effect) for value in (float(paper), ours))
    if theirs == 0:
        return "match" if own == 0 else "miss"
    error = abs(own / theirs - 1)
    if effect == "remainder":
        error = max(error, abs(ours / float(paper) - 1))
    return next(name for name, share in _TOLERANCES.items() if error <= share)


def judge_trend(trend: Trend, measured: Mapping[str, Series]) -> Document:
    values = overall(trend.measures, measured)
    if values is None or (trend.against and trend.against not in measured):
        return {"text": trend.text, "measured": None, "verdict": "not-run", "note": _SKIPPED}
    sign = 1 if trend.direction == "rises" else -1
    if trend.against:
        own, other = (measured[name][""].workloads for name in (trend.measures[0], trend.against))
        values = [statistics.correlation(_ranks(own), _ranks({name: other[name] for name in own}))]
        holds, note = sign * values[0] > 0, "Rank correlation over the workloads."
    else:
        steps = [sign * (after - before) for before, after in pairwise(values)]
        holds, note = all(step > 0 or (step == 0 and trend.ties) for step in steps), ""
    return {
        "text": trend.text,
        "measured": values,
        "verdict": "holds" if holds else "fails",
        "note": note if holds else f"{note} {trend.cause}".strip(),
    }


def judge_proportion(proportion: Proportion, measured: Mapping[str, Series]) -> Document:
    values = [v for step in measured[proportion.measure].values() for v in step.workloads.values()]
    return {
        "text": proportion.text,
        "measured": min(values),
        "verdict": "holds" if min(values) >= proportion.at_least else "fails",
        "note": f"The least over the workloads. It must reach {proportion.at_least:g}.",
    }


def _claim(study: Study, row: Mapping[str, str]) -> Claim:
    claim = study.claims[row["id"].partition(".")[2]]
    return replace(claim, cause=study.causes.get(claim.cause, claim.cause))


def _judge_claim(row: Mapping[str, str], claim: Claim, measured: Mapping[str, Series]) -> Document:
    paper, ours = row["value"].split(";"), overall(claim.measures, measured)
    notes = [claim.note]
    if claim.verdict:
        result: str = claim.verdict
    elif ours is None:
        result, notes = "not-run", [_SKIPPED]
    else:
        pairs = zip(paper, ours, strict=True)
        verdicts = [verdict(*pair, row["kind"], row["unit"], claim.effect) for pair in pairs]
        result = max(verdicts, key=list(_TOLERANCES).index)
        notes += [claim.cause] if result != "match" else []
    return {
        **{key: row[key] for key in ("id", "kind", "metric", "unit", "source")},
        "paper": _single([float(value) for value in paper]),
        "measured": _single(ours) if ours else None,
        "verdict": result,
        "note": " ".join(filter(None, notes)),
        "notes": list(filter(None, notes)),
    }


def _effect(value: float, unit: str, effect: str | None) -> float:
    if effect == "inverse":
        return 1 / value - 1
    if effect == "remainder":
        return 100 - value
    return value - 1 if unit == "x" else value


def _single(values: list[float]) -> float | list[float]:
    return values[0] if len(values) == 1 else values


def _ranks(values: Mapping[str, float]) -> list[float]:
    """Tied values share the mean of their ranks."""
    ordered = sorted(values.values())
    return [ordered.index(value) + (ordered.count(value) - 1) / 2 for value in values.values()]
