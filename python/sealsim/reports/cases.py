"""Groups the runs of one result by workload and settings."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePath

from sealsim.plans.entries import INPUT
from sealsim.quantities import value_text
from sealsim.results import Document

BOARD = "QEMU's mps2-an500"
#: By key, and then by scheme, since a scheme file has values of its own.
Config = dict[str, dict[str, str]]


@dataclass
class Case:
    """The runs that share a machine, a workload and its settings."""

    source: str
    machine: str
    workload: str
    #: Whether a sweep's file gave the workload that name.
    is_labelled: bool
    #: The program's path, and its bare name with its arguments.
    program: str
    command: str
    trace_hash: str | None
    baseline: str
    #: Those that users' crates declare.
    statistics: list[Document]
    #: What a sweep's file calls its linked axes.
    axis_names: dict[str, str]
    #: With a sweep's axes in place of the keys that they move.
    config: Config = field(default_factory=dict)
    #: Those keys.
    moved: Config = field(default_factory=dict)
    #: The keys of each linked axis, and the axes that change the program's arguments.
    linked_keys: dict[str, list[str]] = field(default_factory=dict)
    input_axes: list[str] = field(default_factory=list)
    runs: dict[str, Document] = field(default_factory=dict)

    def values_of(self, key: str) -> dict[str, str]:
        """As the runs had them, by scheme."""
        return self.moved.get(key) or self.config.get(key, {})


def cases(source: str, document: Document) -> list[Case]:
    found: dict[tuple[str, str, str], Case] = {}
    for run in document["runs"]:
        case = _case(source, document, run)
        settings = repr([run.get("settings"), run.get("steps")])
        case = found.setdefault((case.machine, case.workload, settings), case)
        scheme = str(run.get("label") or run.get("scheme") or run["mode"] + "+daes" * run["daes"])
        case.runs[scheme] = run
        for name, value in run.get("config", {}).items():
            # A variant's own keys are part of its label.
            if name not in run.get("keys", {}):
                case.config.setdefault(name, {})[scheme] = value_text(value)
    if document["command"] == "sweep":
        linked = {name: axis["keys"] for name, axis in document.get("axes", {}).items()}
        for machine in {case.machine for case in found.values()}:
            _use_own_axes([it for it in found.values() if it.machine == machine], linked)
    return list(found.values())


def values(own: Iterable[Case]) -> dict[str, list[dict[str, str]]]:
    """Each key's value under each scheme, in each case that has it."""
    found: dict[str, list[dict[str, str]]] = {}
    for case in own:
        for key, by_scheme in case.config.items():
            found.setdefault(key, []).append(by_scheme)
    return found


def varies(seen: list[dict[str, str]]) -> bool:
    """A key varies only if one scheme has it with two values."""
    pairs = {pair for by_scheme in seen for pair in by_scheme.items()}
    return len(pairs) > len(dict(pairs))


def text(by_scheme: dict[str, str]) -> str:
    """A key's one value, or else its value under each scheme."""
    schemes: dict[str, list[str]] = {}
    for scheme, value in by_scheme.items():
        schemes.setdefault(value, []).append(scheme)
    if len(schemes) == 1:
        return next(iter(schemes))
    return "; ".join(f"{value} under {', '.join(names)}" for value, names in schemes.items())


def variant_text(run: Document) -> str:
    """Its scheme, with any keys that its label stands for."""
    keys = ", ".join(f"{k}={value_text(v)}" for k, v in sorted(run.get("keys", {}).items()))
    return str(run.get("scheme", "")) + f" with {keys}" * bool(keys)


def _case(source: str, document: Document, run: Document) -> Case:
    about = run.get("workload") or document["workload"]
    args = shlex.join(about["args"])
    return Case(
        source,
        str(run.get("machine", BOARD)),
        workload=str(about.get("label") or f"{about['name']} {args}").strip(),
        is_labelled=bool(about.get("label")),
        program=str(about["name"]),
        command=f"{PurePath(about['name']).name} {args}".strip(),
        trace_hash=run.get("trace_hash") or document.get("trace_hash"),
        baseline=str(document["baseline"]),
        statistics=document.get("statistics", []),
        axis_names={name: str(axis["label"]) for name, axis in document.get("axes", {}).items()},
    )


def _use_own_axes(own: list[Case], linked: dict[str, list[str]]) -> None:
    """A sweep's axes stand for the keys that they move, of which there may be several or none."""
    moved = {key for key, seen in values(own).items() if varies(seen)}
    linked_keys = {key for keys in linked.values() for key in keys}
    given = []
    for case in own:
        first = next(iter(case.runs.values()))
        settings = {k: v for k, v in first.get("settings", {}).items() if k not in linked_keys}
        given.append({k: value_text(v) for k, v in (settings | first.get("steps", {})).items()})
    axes = [name for name in given[0] if len({each[name] for each in given}) > 1]
    inputs = [it for it in axes if any(key.startswith(INPUT) for key in linked.get(it, [it]))]
    moved |= set(axes)
    for case, step in zip(own, given, strict=True):
        case.linked_keys = {name: linked[name] for name in axes if name in linked}
        case.input_axes = inputs
        case.moved = {key: it for key, it in case.config.items() if key in moved}
        kept = {key: it for key, it in case.config.items() if key not in moved}
        case.config = {name: dict.fromkeys(case.runs, step[name]) for name in axes} | kept
