"""Every combination of a file's workloads, machines and axes."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

from sealsim.plans.lineup import Lineup, Lineups, describe
from sealsim.plans.plan import Plan, Settings, refuse_overlap, settings_of
from sealsim.plans.points import Point, point

MOST_CASES = 10_000


@dataclass(frozen=True)
class Case:
    """What one `sealsim run` would compare."""

    label: str
    lineup: Lineup
    settings: Settings
    #: For each of the file's `[axes]`.
    steps: dict[str, str]
    #: By the label of their variant.
    points: dict[str, Point]

    def __str__(self) -> str:
        return describe(self.label, self.lineup.machine, self.settings)


def cases(plan: Plan) -> Iterator[Case]:
    size = plan.size("default")
    refuse_overlap(plan.axes.values())
    count = len(size.workloads) * max(len(plan.machines), 1)
    count *= math.prod(len(axis.steps) for axis in plan.axes.values())
    if count > MOST_CASES:
        raise plan.root.error(f"it has {count:,} cases before its schemes, and the limit is 10,000")
    combinations = list(_combinations(plan))
    lineups = Lineups(plan)
    machines: list[str | None] = [*plan.machines] or [None]
    for machine in machines:
        for label, entry in size.workloads.items():
            lineup = lineups.get(machine, label, entry, combinations[0][1])
            for steps, settings in combinations:
                points = {name: point(lineup, entry, name, settings) for name in lineup.variants}
                yield Case(label, lineup, settings, steps, points)


def _combinations(plan: Plan) -> Iterator[tuple[dict[str, str], Settings]]:
    for chosen in itertools.product(*(axis.steps for axis in plan.axes.values())):
        steps = dict(zip(plan.axes, chosen, strict=True))
        tables = (plan.axes[name].steps[step] for name, step in steps.items())
        linked = {name: step for name, step in steps.items() if plan.axes[name].is_linked}
        yield linked, settings_of(plan.keys, plan.size("default").keys, *tables)
