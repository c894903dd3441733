"""Reads a study: one of ours, or a user's file."""

import csv
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from sealsim._core import InputError
from sealsim.names import suggest
from sealsim.plans.lineup import Lineup, Lineups
from sealsim.plans.nodes import Node
from sealsim.plans.plan import Plan, keys_of, read, settings_of
from sealsim.reproduction.fields import Claim, Figure, Measure, Proportion, Ranges, Trend
from sealsim.storage import PACKAGE

FOLDER = PACKAGE / "studies"
#: A sweep has these statistics. A study's points run apart, so it divides the times itself.
_SLOWDOWNS = {"slowdown": "seconds", "kernel_slowdown": "kernel_seconds"}
#: A key, and the label of the change that sets it.
REPAIRS = "repairs"


@dataclass(frozen=True)
class Study:
    #: The stem of its file, and of those that it writes.
    system: str
    title: str
    plan: Plan
    lineup: Lineup
    #: Two of our studies get their statistics in a way of their own.
    runner: Literal["graviton", "athena"] | None
    measures: dict[str, Measure]
    #: By id: a system's name, a dot, and the claim's name in the file.
    claims: dict[str, Claim]
    figures: list[Figure]
    trends: list[Trend]
    proportions: list[Proportion]
    ranges: Ranges | None

    @property
    def is_bundled(self) -> bool:
        return self.plan.root.file.parent == FOLDER

    @property
    def labels(self) -> list[str]:
        """Of the workloads of all its sizes."""
        return list({label: None for size in self.plan.sizes.values() for label in size.workloads})


def systems() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def load(name: str) -> Study:
    """`name` is a paper's, or the path of a file."""
    plan = read(_file(name))
    root = plan.root
    if not root["measures"].fields():
        raise root["measures"].error(
            "it has no [measures]; add some, or run it with 'sealsim sweep'"
        )
    for node in list(plan.machines.values())[1:]:
        raise node.error("a study has one machine; run several with 'sealsim sweep'")
    runner = root["runner"].read(Literal["graviton", "athena"]) if root["runner"] else None
    lineup = _lineup(plan, is_simulated=runner != "athena")
    measures = root["measures"].read(dict[str, Measure])
    if not runner:
        measures = {name: _as_ratio(it, lineup.baseline) for name, it in measures.items()}
    return Study(
        root.file.stem,
        root["title"].get(str) or root.file.stem,
        plan,
        lineup,
        runner,
        measures,
        _claims(root, measures) or _listed(plan, measures),
        root["figures"].read(list[Figure]),
        root["trends"].read(list[Trend]),
        root["proportions"].read(list[Proportion]),
        _ranges(root["ranges"]) if root["ranges"] else None,
    )


def published(system: str) -> list[dict[str, str]]:
    """The numbers that one of our papers reports."""
    with (FOLDER / "claims.csv").open(encoding="utf-8", newline="") as file:
        return [row for row in csv.DictReader(file) if row["system"] == system.replace("-", "")]


def steps(plan: Plan, measure: Measure) -> list[str]:
    """The label of each value that a measure has. A single one has an empty label."""
    along = plan.axes[measure.axis].steps if measure.axis in plan.axes else [""]
    return [f"{step} {part}".strip() for step in along for part in measure.stats()]


def _file(name: str) -> Path:
    if name in systems():
        return FOLDER / f"{name}.toml"
    if "." in name or "/" in name or Path(name).is_file():
        return Path(name)
    advice = suggest(name, systems(), f"give a .toml file, or one of {', '.join(systems())}")
    raise InputError(f"there is no study of '{name}'; {advice}")


def _lineup(plan: Plan, is_simulated: bool) -> Lineup:
    machine = next(iter(plan.machines), None)
    if not is_simulated:
        return Lineup.unchecked(plan, machine or "")
    size = next(iter(plan.sizes.values()))
    label, entry = next(iter(size.workloads.items()))
    return Lineups(plan).get(machine, label, entry, settings_of(plan.keys, size.keys))


def _as_ratio(measure: Measure, baseline: str) -> Measure:
    if not isinstance(measure.stat, str) or measure.stat not in _SLOWDOWNS or measure.over_stat:
        return measure
    return replace(measure, stat=_SLOWDOWNS[measure.stat], over=measure.over or baseline)


def _claims(root: Node, measures: dict[str, Measure]) -> dict[str, Claim]:
    causes = root["causes"].read(dict[str, str])
    own = {}
    for name, claim in root["claims"].read(dict[str, Claim]).items():
        units = {measures[it].printed_unit() for it in claim.measures if it in measures}
        unit = claim.unit if root["claims"][name]["unit"] or len(units) != 1 else units.pop()
        own[name] = replace(claim, unit=unit, cause=causes.get(claim.cause, claim.cause))
    system = root["claims_of"].get(str)
    if system is not None and system not in systems():
        raise root["claims_of"].error(f"we have no paper '{system}'; {suggest(system, systems())}")
    claims = {}
    for row in published(system) if system else []:
        if claim := own.pop(row["id"].partition(".")[2], None):
            given = root["claims"][row["id"].partition(".")[2]]
            columns: dict[str, Any] = {**row, "paper": row["value"].split(";")}
            names = ("paper", "kind", "metric", "unit", "source")
            claims[row["id"]] = replace(claim, **{n: columns[n] for n in names if not given[n]})
    return claims | {f"{root.file.stem}.{name}": claim for name, claim in own.items()}


def _listed(plan: Plan, measures: dict[str, Measure]) -> dict[str, Claim]:
    """A study that makes no claims reports each of its measures."""
    claims = {}
    for name, measure in measures.items():
        labels = steps(plan, measure)
        stat = measure.stat if isinstance(measure.stat, str) else "statistics"
        metric = f"{stat} under {measure.variant}"
        if measure.has_divisor():
            metric += f" over {measure.over_stat or stat} under {measure.over or measure.variant}"
        metric += {"gain": " (as a gain)", "cut": " (as a cut)"}.get(measure.form, "")
        metric += f", less {measure.minus}" * bool(measure.minus)
        metric += f", for {'; '.join(labels)}" * (labels != [""])
        claims[f"{plan.root.file.stem}.{name}"] = Claim(
            [name],
            kind="trend" if len(labels) > 1 else "headline",
            metric=metric,
            unit=measure.printed_unit(),
        )
    return claims


def _ranges(node: Node) -> Ranges:
    node.fields(("assumed_keys", "skip", "also"))
    for label, keys in node["also"].fields().items():
        if label in ("", REPAIRS):
            raise keys.error(f"a change cannot be called '{label}'; give it another name")
    return Ranges(
        node["assumed_keys"].get(bool) is not False,
        node["skip"].read(list[str]),
        {label: keys_of(keys) for label, keys in node["also"].fields().items()},
    )
