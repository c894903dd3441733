"""Sorts the runs of several results by machine, workload, keys and scheme."""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from sealsim._core import InputError
from sealsim.citations import printed_name
from sealsim.glossary import declared
from sealsim.labels import key_name
from sealsim.quantities import value_text
from sealsim.results import Document

#: The value of each key that varies, in the order of `Comparison.axes`.
Step = tuple[str, ...]
_BOARD = "QEMU's mps2-an500"


@dataclass
class Case:
    """The runs that share a workload and its settings."""

    source: str
    workload: str
    baseline: str
    #: Those that users' crates declare.
    statistics: list[Document]
    #: What a sweep's file calls its linked axes.
    axis_names: dict[str, str]
    #: By key, and then by scheme, since a scheme file has values of its own.
    config: dict[str, dict[str, str]] = field(default_factory=dict)
    runs: dict[str, Document] = field(default_factory=dict)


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
        return "instructions" if self.machine == _BOARD else "time"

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


def cases(source: str, document: Document) -> list[tuple[str, Case]]:
    """Each with its machine."""
    found: dict[tuple[str, str, str], Case] = {}
    statistics = document.get("statistics", [])
    linked = document.get("axes", {})
    names = {name: str(axis["label"]) for name, axis in linked.items()}
    for run in document["runs"]:
        about, machine = run.get("workload") or document["workload"], run.get("machine", _BOARD)
        label = str(about.get("label") or " ".join([about["name"], shlex.join(about["args"])]))
        key = (str(machine), label.strip(), repr([run.get("settings"), run.get("steps")]))
        baseline = str(document["baseline"])
        case = found.setdefault(key, Case(source, key[1], baseline, statistics, names))
        scheme = str(run.get("label") or run.get("scheme") or run["mode"] + "+daes" * run["daes"])
        case.runs[scheme] = run
        for name, value in run.get("config", {}).items():
            case.config.setdefault(name, {})[scheme] = value_text(value)
    if document["command"] == "sweep":
        for machine in {machine for machine, *_ in found}:
            own = [case for key, case in found.items() if key[0] == machine]
            _use_own_axes(own, {key for axis in linked.values() for key in axis["keys"]})
    return [(machine, case) for (machine, *_), case in found.items()]


def _use_own_axes(own: list[Case], linked_keys: set[str]) -> None:
    """A sweep's axes stand for the keys that they move, of which there may be several or none."""
    moved = {key for key, seen in _values(own).items() if _varies(seen)}
    given = []
    for case in own:
        first = next(iter(case.runs.values()))
        settings = {k: v for k, v in first.get("settings", {}).items() if k not in linked_keys}
        given.append({k: value_text(v) for k, v in (settings | first.get("steps", {})).items()})
    axes = [name for name in given[0] if len({values[name] for values in given}) > 1]
    for case, values in zip(own, given, strict=True):
        case.config = {name: dict.fromkeys(case.runs, values[name]) for name in axes} | {
            key: it for key, it in case.config.items() if key not in moved and key not in axes
        }


def compare(all_cases: Iterable[tuple[str, Case]]) -> list[Comparison]:
    machines: dict[str, list[Case]] = {}
    for machine, case in all_cases:
        machines.setdefault(machine, []).append(case)
    return [_comparison(machine, own) for machine, own in machines.items()]


def _comparison(machine: str, own: list[Case]) -> Comparison:
    axes = {}
    fixed = {}
    for key, seen in _values(own).items():
        if _varies(seen):
            axes[key] = list(dict.fromkeys(map(_text, seen)))
        else:
            fixed[key] = _text(dict(pair for by_scheme in seen for pair in by_scheme.items()))
    fixed = dict(sorted(fixed.items()))
    runs: dict[tuple[str, Step], dict[str, Document]] = {}
    for case in own:
        if case.baseline != own[0].baseline:
            raise InputError(
                f"{case.source} is measured against {case.baseline}, but {own[0].source} against "
                f"{own[0].baseline}; report them separately"
            )
        step = tuple(_text(case.config.get(key, {})) or seen[0] for key, seen in axes.items())
        merged = runs.setdefault((case.workload, step), {})
        for scheme, run in case.runs.items():
            earlier = merged.get(scheme, {})
            if earlier.get("stats") and run["stats"] and _conflict(earlier, run):
                raise InputError(
                    f"{case.source} has another result for {case.workload} on {machine} under "
                    f"{scheme} than an earlier file has; report them separately"
                )
            if run["stats"] or not earlier:
                merged[scheme] = earlier | run
    statistics = [statistic for case in own for statistic in case.statistics]
    linked = {axis: name for case in own for axis, name in case.axis_names.items()}
    names = {axis: linked.get(axis) or key_name(axis) for axis in axes}
    return Comparison(machine, own[0].baseline, axes, fixed, runs, names, statistics)


def _values(own: list[Case]) -> dict[str, list[dict[str, str]]]:
    """Each key's value under each scheme, in each case that has it."""
    values: dict[str, list[dict[str, str]]] = {}
    for case in own:
        for key, by_scheme in case.config.items():
            values.setdefault(key, []).append(by_scheme)
    return values


def _varies(seen: list[dict[str, str]]) -> bool:
    """A key varies only if one scheme has it with two values."""
    pairs = {pair for by_scheme in seen for pair in by_scheme.items()}
    return len(pairs) > len(dict(pairs))


def _text(values: dict[str, str]) -> str:
    """A key's one value, or else its value under each scheme."""
    schemes: dict[str, list[str]] = {}
    for scheme, value in values.items():
        schemes.setdefault(value, []).append(scheme)
    if len(schemes) == 1:
        return next(iter(schemes))
    return "; ".join(f"{value} under {', '.join(names)}" for value, names in schemes.items())


def _conflict(earlier: Document, run: Document) -> bool:
    costs = map(declared, ("seconds", "instructions"))
    if any(earlier["stats"].get(name) != run["stats"].get(name) for name in costs):
        return True
    campaigns = {"attacks", "crashes"} & earlier.keys() & run.keys()
    return any(earlier[name] != run[name] for name in campaigns)
