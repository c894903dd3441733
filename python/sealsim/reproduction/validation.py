"""Refuses a study whose parts do not fit together, before anything runs."""

import re
from collections.abc import Collection
from decimal import Decimal, InvalidOperation

from sealsim import glossary
from sealsim.names import suggest
from sealsim.plans.nodes import Node
from sealsim.reproduction.fields import Claim, Measure
from sealsim.reproduction.study import Study, steps

_MOST_PARTS = 1000
#: What else a size may skip.
_EXTRAS = ("ranges", "repairs")


def check(study: Study) -> None:
    root, plan = study.plan.root, study.plan
    for name, measure in study.measures.items():
        _check_measure(study, measure, root["measures"][name])
    for name in plan.axes.keys() - {measure.axis for measure in study.measures.values()}:
        raise plan.axes[name].node.error(f'no measure follows this axis; give one axis = "{name}"')
    for size in root["sizes"].fields().values():
        _among(size["skip"], "variant or axis", [*study.lineup.variants, *plan.axes, *_EXTRAS])
    claims = root["claims"].fields()
    checks = [*root["trends"].items(), *root["proportions"].items()]
    for node in *claims.values(), *root["figures"].items(), *checks:
        for field in "measures", "measure", "against":
            _among(node[field], "measure", study.measures)
    for name, claim in study.claims.items() if claims else ():
        is_own = name.startswith(prefix := f"{study.system}.")
        _check_claim(
            study, claim, claims[name[len(prefix) :] if is_own else name.partition(".")[2]]
        )
    _check_figures(study)
    for trend, node in zip(study.trends, root["trends"].items(), strict=True):
        if trend.against and (
            len(trend.measures),
            _count(study, [*trend.measures, trend.against]),
        ) != (1, 2):
            raise node["against"].error("against ranks the workloads of two measures with no axis")
        if not trend.against and _count(study, trend.measures) < 2:
            raise node["measures"].error("a trend needs two values or more")
    if study.ranges and not any(claim.kind == "headline" for claim in study.claims.values()):
        raise root["ranges"].error("only a headline has a range, and the study has none")


def _check_measure(study: Study, measure: Measure, node: Node) -> None:
    for field in "variant", "over":
        _among(node[field], "variant", study.lineup.variants)
    _among(node["axis"], "axis", study.plan.axes)
    _among(node["minus"], "measure", study.measures)
    _among(node["workloads"], "workload", study.labels)
    if measure.workloads == []:
        raise node["workloads"].error("workloads names none; leave it out to average all")
    if measure.workloads is None and all(label.startswith("_") for label in study.labels):
        raise node.error(f"every workload's label starts with _, so {node.name} needs workloads")
    if measure.form in ("gain", "cut") and not measure.has_divisor():
        raise node["form"].error(f"a {measure.form} is that of a ratio, so it needs over")
    if measure.unit <= 0:
        raise node["unit"].error("unit must be above 0")
    if not 0 <= measure.parts <= _MOST_PARTS or (measure.parts and isinstance(measure.stat, dict)):
        raise node["parts"].error(f"parts must be from 1 to {_MOST_PARTS:,}, with a single stat")
    if measure.parts and "{}" not in f"{measure.stat}{measure.over_stat}":
        raise node["parts"].error("parts needs a {} in stat, where the part's number goes")
    if not measure.stats():
        raise node["stat"].error("stat names no statistic")
    if measure.minus:
        other = study.measures[measure.minus]
        if steps(study.plan, measure) != steps(study.plan, other) or other.minus:
            raise node["minus"].error(f"{measure.minus} must have the same axis, and no minus")
        if (measure.form == "plain") != (other.form == "plain"):
            raise node["minus"].error(f"only one of this and {measure.minus} is in per cent")
        if measure.reduce == "geomean" and measure.workloads != other.workloads:
            raise node["minus"].error(f"{measure.minus} must have the same workloads")
    if study.runner:
        return
    crates = glossary.crate_entries(study.lineup.statistics)
    for label, stat in measure.stats().items():
        divisor = (measure.over_stat or stat).replace("{}", label)
        for field, name in ("stat", stat), ("over_stat", divisor):
            if not any(entry.covers(name) for entry in crates):
                with node[field].blaming():
                    glossary.declared(name)
            if name in ("slowdown", "kernel_slowdown"):
                raise node[field].error(f"{name} must be a measure's only statistic")


def _check_claim(study: Study, claim: Claim, node: Node) -> None:
    for value in claim.paper:
        try:
            number = Decimal(str(value))
        except InvalidOperation:
            number = Decimal("NaN")
        if not number.is_finite():
            raise node["paper"].error(f"paper must be a number or a list of them, not '{value}'")
        if claim.effect and not number:
            raise node["effect"].error("an effect needs a paper's value other than 0")
    count = _count(study, claim.measures)
    if not (count or claim.verdict):
        raise node.error(f"{node.name} needs measures, or a verdict")
    if claim.paper and not claim.verdict and count != len(claim.paper):
        raise node.error(f"its measures have {count} values, and its paper {len(claim.paper)}")
    if claim.kind == "headline" and count > 1:
        raise node.error(f'a headline is one value, and this has {count}; add kind = "trend"')


def _check_figures(study: Study) -> None:
    names = set()
    for figure, node in zip(study.figures, study.plan.root["figures"].items(), strict=True):
        if not re.fullmatch(r"[\w.+-]{1,100}", figure.name):
            raise node["name"].error(
                "a figure's name is part of a file's: use letters, digits and -"
            )
        if figure.name in names:
            raise node["name"].error(f"two figures are called '{figure.name}'")
        names.add(figure.name)
        if not figure.measures:
            raise node["measures"].error("a figure needs a measure")
        if figure.stacked and figure.lines:
            raise node["lines"].error("a figure has stacks or lines, but not both")
        legends = [study.measures[name].legend() for name in figure.measures]
        for twice in (it for it in legends if legends.count(it) > 1):
            raise node["measures"].error(f"two of its measures have the label '{twice}'")
        shapes = {steps(study.plan, study.measures[name]) == [""] for name in figure.measures}
        if len(shapes) > 1 and not figure.per_workload:
            raise node["measures"].error("only some of them have an axis; add per_workload = true")
        axes = (study.plan.axes.get(study.measures[name].axis or "") for name in figure.measures)
        if len({axis and axis.label for axis in axes}) > 1 and not figure.per_workload:
            raise node["measures"].error("they follow different axes; give each its own figure")


def _count(study: Study, measures: list[str]) -> int:
    return sum(len(steps(study.plan, study.measures[name])) for name in measures)


def _among(names: Node, what: str, known: Collection[str]) -> None:
    for node in names.items():
        if node.value not in known:
            advice = suggest(node.value, known) if known else "the file has none"
            raise node.error(f"there is no {what} '{node.value}'; {advice}")
