"""The single runs that sweeps and studies are made of, and the checks before any of them starts."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sealsim import inputs, unused_keys
from sealsim._core import InputError
from sealsim.batches.batch import Job
from sealsim.experiments import Resolved
from sealsim.inputs import Workload
from sealsim.plans.entries import Entry
from sealsim.plans.lineup import Lineup, blaming, describe, machine_keys
from sealsim.plans.plan import Settings, Variant, settings_of


@dataclass(frozen=True)
class Point:
    workload: Workload
    lineup: Lineup
    scheme: str
    #: Those of the machine and the scheme, in order.
    settings: tuple[tuple[str, Any], ...]
    #: What it was made from. Two variants may come to the same point.
    entry: Entry = field(compare=False)
    variant: Variant = field(compare=False)
    given: Settings = field(compare=False)

    @property
    def command(self) -> tuple[str, ...]:
        size = ("--size", self.workload.size) if self.workload.size else ()
        return self.workload.name, *size, *self.workload.args

    def changed(self, settings: Mapping[str, object]) -> "Point":
        """These override even its variant's keys."""
        given = self.given | dict(settings)
        own = tuple(sorted(machine_keys(given).items()))
        return replace(self, workload=self.entry.workload(given), settings=own, given=given)

    def resolve(self) -> Resolved:
        with self.blaming():
            return self.lineup.resolve(self.scheme, dict(self.settings))

    def blaming(self) -> AbstractContextManager[None]:
        """Gives an error the line of the key that it names, or else that of the variant."""
        title = describe(self.workload.name, self.lineup.machine, self.given)
        return blaming(self.lineup.plan, title, self.given, self.variant.node)


def point(lineup: Lineup, entry: Entry, label: str, settings: Settings) -> Point:
    variant = lineup.variants[label]
    bare = Point(Workload(""), lineup, variant.name, (), entry, variant, settings)
    return bare.changed(settings_of(variant.keys))


def jobs(points: Iterable[Point]) -> list[Job]:
    """Refuses a point that could not run."""
    found = []
    checked = set()
    for each in points:
        setup = each.resolve()
        if (pair := (each.workload, each.lineup)) not in checked:
            with each.entry.node.blaming():
                inputs.check(each.workload, setup.device)
            checked.add(pair)
        found.append(Job(each.workload, setup, each.scheme, each.lineup.plan.verify))
    return found


def files(points: Sequence[Point]) -> list[Path]:
    """All that running them is known to read."""
    found = []
    for lineup in dict.fromkeys(each.lineup for each in points):
        found += [lineup.plan.root.file, *lineup.setup.files()]
    for workload in {each.workload for each in points}:
        found += inputs.files(workload)
    return found


def check_keys(points: Sequence[Point]) -> list[str]:
    """Refuses a key that matters nowhere. Warns of one that does not matter on some machine."""
    for key, (reason, each) in _idle_keys(points).items():
        plan = each.lineup.plan
        raise plan.blame(key, each.given, plan.root).error(reason)
    for node in dict.fromkeys(each.variant.node for each in points if each.variant.keys):
        own = [each for each in points if each.variant.node is node]
        cases = ((each.variant.keys, each.resolve().unused_keys) for each in own)
        keys = own[0].variant.keys
        for key, reason in unused_keys.reasons(cases).items():
            if key in keys:
                raise keys[key].error(reason)
    warnings = []
    for lineup in dict.fromkeys(each.lineup for each in points):
        own = [each for each in points if each.lineup is lineup]
        warnings += [f"on {lineup.machine}, {reason}" for reason, _ in _idle_keys(own).values()]
        warnings += unused_keys.in_files(lineup.unused_keys)
    return list(dict.fromkeys(warnings))


def _idle_keys(points: Sequence[Point]) -> dict[str, tuple[str, Point]]:
    """Those that the points share and none reads, each with the reason and a point that has it."""

    def shared(each: Point) -> set[str]:
        return dict(each.settings).keys() - each.variant.keys.keys()

    distinct = {(it.lineup, it.variant.node, it.scheme, it.settings): it for it in points}.values()
    idle = {}
    cases = ((shared(each), each.resolve().unused_keys) for each in distinct)
    for key, reason in unused_keys.reasons(cases).items():
        if each := next((it for it in distinct if key in shared(it)), None):
            # A reason that covers all the schemes says more than one scheme's.
            with suppress(InputError):
                whole = each.lineup.resolve_source(None, each.given).unused_keys
                reason = unused_keys.reasons([((), whole)]).get(key, reason)
            idle[key] = reason, each
    return idle
