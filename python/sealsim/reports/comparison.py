"""Sorts the runs of several results by machine, workload, keys and scheme."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from sealsim.citations import printed_name
from sealsim.glossary import declared
from sealsim.labels import key_name
from sealsim.reports import merging
from sealsim.reports.cases import BOARD, Case, text, values, varies
from sealsim.reports.merging import Step
from sealsim.results import Document


@dataclass(frozen=True)
class Comparison:
    """All the runs on one machine."""

    machine: str
    baseline: str
    #: The keys and linked axes that vary, each with its values in the order in which they came.
    axes: dict[str, list[str]]
    #: The keys that do not.
    fixed: dict[str, str]
    #: By workload and step, and then by scheme. A variant goes by its label.
    runs: dict[tuple[str, Step], dict[str, Document]]
    #: What a paper would call each axis.
    axis_names: dict[str, str]
    #: Those that users' crates declare.
    statistics: list[Document]

    @property
    def base(self) -> Step:
        """The first, which the main figures show."""
        return next(iter(self.runs))[1]

    @property
    def schemes(self) -> list[str]:
        """All but the baseline, unless there is no other."""
        names = dict.fromkeys(scheme for runs in self.runs.values() for scheme in runs)
        return [name for name in names if name != self.baseline] or [self.baseline]

    @cached_property
    def cost(self) -> str:
        """What a slowdown is a ratio of. QEMU gives ATHENA no times."""
        return "instructions" if self.machine == BOARD else "time"

    @cached_property
    def names(self) -> dict[str, str]:
        """What a paper would call each scheme. A user's label stays as it is."""
        labels = {label: run for runs in self.runs.values() for label, run in runs.items()}
        names = {
            label: printed_name(label) if label == run.get("scheme", label) else label
            for label, run in labels.items()
        }
        is_distinct = len(set(names.values())) == len(names)
        return names if is_distinct else {label: label for label in names}

    def every(self) -> Iterator[tuple[list[str], Document]]:
        """Each run, after its workload, its step and its scheme."""
        for (workload, step), own in self.runs.items():
            yield from (([workload, *step, scheme], run) for scheme, run in own.items())

    def at(self, step: Step) -> dict[str, dict[str, Document]]:
        """For each workload, the runs that gave a result."""
        return {
            workload: {scheme: run for scheme, run in runs.items() if not run.get("error")}
            for (workload, own), runs in self.runs.items()
            if own == step
        }

    def describe(self, step: Step) -> str:
        return ", ".join(map("=".join, zip(self.axes, step, strict=True)))


def compare(cases: Iterable[Case]) -> list[Comparison]:
    machines: dict[str, list[Case]] = {}
    for case in cases:
        machines.setdefault(case.machine, []).append(case)
    return [_comparison(machine, own) for machine, own in machines.items()]


def _comparison(machine: str, own: list[Case]) -> Comparison:
    merging.align(own)
    axes = {}
    fixed = {}
    for key, seen in values(own).items():
        if varies(seen):
            axes[key] = list(dict.fromkeys(map(text, seen)))
        else:
            fixed[key] = text(dict(pair for by_scheme in seen for pair in by_scheme.items()))
    fixed = dict(sorted(fixed.items()))
    runs: dict[tuple[str, Step], dict[str, Document]] = {}
    for case, step in zip(own, merging.steps(own, axes), strict=True):
        merged = runs.setdefault((case.workload, step), {})
        for scheme, run in case.runs.items():
            earlier = merged.get(scheme, {})
            if earlier.get("stats") and run["stats"] and _conflict(earlier, run):
                raise merging.refusal(
                    f"{case.source} has another result for {case.workload} on {machine} under "
                    f"{scheme} than an earlier file has"
                )
            if run["stats"] or not earlier:
                merged[scheme] = earlier | run
    statistics = [statistic for case in own for statistic in case.statistics]
    linked = {axis: name for case in own for axis, name in case.axis_names.items()}
    names = {axis: linked.get(axis) or key_name(axis) for axis in axes}
    return Comparison(machine, own[0].baseline, axes, fixed, runs, names, statistics)


def _conflict(earlier: Document, run: Document) -> bool:
    costs = map(declared, ("seconds", "instructions"))
    if any(earlier["stats"].get(name) != run["stats"].get(name) for name in costs):
        return True
    campaigns = {"attacks", "crashes"} & earlier.keys() & run.keys()
    return any(earlier[name] != run[name] for name in campaigns)
