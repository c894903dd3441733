"""Judges what was measured against what the paper reports."""

import statistics
from collections.abc import Mapping
from decimal import Decimal
from itertools import pairwise

from sealsim.reproduction.fields import Claim, Proportion, Trend
from sealsim.reproduction.measures import Series, overall
from sealsim.reproduction.study import Study
from sealsim.results import Document

#: From the best to the worst, each with the share of the paper's effect that it may be off by.
_TOLERANCES = {"match": 0.25, "near": 0.5, "miss": float("inf")}


def headlines(study: Study) -> dict[str, list[str]]:
    """The measures of each, by its claim's id."""
    return {name: it.measures for name, it in study.claims.items() if it.kind == "headline"}


def judge_claims(
    study: Study, measured: Mapping[str, Series], errors: Mapping[str, Series]
) -> list[Document]:
    judged = []
    for name, claim in study.claims.items():
        judged.append(_judge_claim(name, claim, measured))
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
    if effect == "inverse" and not ours:
        return "miss"
    theirs, own = (_effect(value, unit, effect) for value in (float(paper), ours))
    if theirs == 0:
        return "match" if own == 0 else "miss"
    error = abs(own / theirs - 1)
    if effect == "remainder":
        error = max(error, abs(ours / float(paper) - 1))
    return next(name for name, share in _TOLERANCES.items() if error <= share)


def judge_trend(trend: Trend, measured: Mapping[str, Series]) -> Document:
    values = overall(trend.measures, measured)
    names = [*trend.measures, *filter(None, [trend.against])]
    if values is None or not all(map(measured.get, names)):
        return _not_run(trend.text, _why_absent(names, measured))
    sign = 1 if trend.direction == "rises" else -1
    if trend.against:
        own, other = (measured[name][""].workloads for name in (trend.measures[0], trend.against))
        shared = [name for name in own if name in other]
        try:
            values = [
                statistics.correlation(*(_ranks([it[n] for n in shared]) for it in (own, other)))
            ]
        except statistics.StatisticsError:
            return _not_run(trend.text, "It needs workloads that differ in both measures.")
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
    if not measured.get(proportion.measure):
        return _not_run(proportion.text, _why_absent([proportion.measure], measured))
    values = [v for step in measured[proportion.measure].values() for v in step.workloads.values()]
    return {
        "text": proportion.text,
        "measured": min(values),
        "verdict": "holds" if min(values) >= proportion.at_least else "fails",
        "note": f"The least over the workloads. It must reach {proportion.at_least:g}.",
    }


def _why_absent(names: list[str], measured: Mapping[str, Series]) -> str:
    if all(name in measured for name in names):
        return "Its divisor is always 0."
    return "This size leaves the experiment out."


def _not_run(text: str, why: str) -> Document:
    return {"text": text, "measured": None, "verdict": "not-run", "note": why}


def _judge_claim(name: str, claim: Claim, measured: Mapping[str, Series]) -> Document:
    """One that no paper gives a value for has an empty verdict."""
    paper, ours = list(map(str, claim.paper)), overall(claim.measures, measured)
    notes = [claim.note]
    if claim.verdict:
        result: str = claim.verdict
    elif ours is None:
        result, notes = "not-run", [_why_absent(claim.measures, measured)]
    elif not paper:
        result = ""
    elif len(ours) != len(paper):
        result, notes = "not-run", ["Some of its values are missing."]
    else:
        pairs = zip(paper, ours, strict=True)
        verdicts = [verdict(*pair, claim.kind, claim.unit, claim.effect) for pair in pairs]
        result = max(verdicts, key=list(_TOLERANCES).index)
        notes += [claim.cause] if result != "match" else []
    return {
        "id": name,
        **{key: getattr(claim, key) for key in ("kind", "metric", "unit", "source")},
        "paper": _single([float(value) for value in paper]) if paper else None,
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


def _ranks(values: list[float]) -> list[float]:
    """Tied values share the mean of their ranks."""
    ordered = sorted(values)
    return [ordered.index(value) + (ordered.count(value) - 1) / 2 for value in values]
