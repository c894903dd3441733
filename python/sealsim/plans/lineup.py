"""The schemes of a sweep or a study, on one of its machines."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from sealsim._core import InputError
from sealsim.experiments import Resolved, Setup
from sealsim.plans.entries import INPUT, Entry
from sealsim.plans.nodes import Node
from sealsim.plans.plan import Plan, Settings, Variant, settings_of
from sealsim.results import Document
from sealsim.simulator import Simulator


@dataclass(eq=False)
class Lineup:
    plan: Plan
    #: With the machine, and all the schemes as the file gives them.
    setup: Setup
    #: As results name it.
    machine: str
    #: By label. Each has its scheme's name as results give it, which is never a path.
    variants: dict[str, Variant]
    #: A label.
    baseline: str = "none"
    #: How to ask for each scheme. The machine's main schemes come only all together.
    sources: dict[str, str] = field(default_factory=dict)
    simulator: Simulator = field(default_factory=Simulator)
    #: Those that none of the schemes reads, at the first point.
    unused_keys: list[Document] = field(default_factory=list)
    #: Those that users' crates declare.
    statistics: list[Document] = field(default_factory=list)
    _resolved: dict[str, Resolved] = field(default_factory=dict)

    @classmethod
    def unchecked(cls, plan: Plan, machine: str) -> "Lineup":
        """For a machine that is not the simulator's."""
        return cls(plan, Setup(), machine, _by_label(plan.variants))

    def resolve(self, scheme: str, settings: Mapping[str, object]) -> Resolved:
        return self.resolve_source(self.sources.get(scheme), settings)

    def resolve_source(self, source: str | None, settings: Mapping[str, object]) -> Resolved:
        """For one scheme as the file gives it, or with None for all."""
        setup = replace(self.setup, settings=machine_keys(settings))
        if source:
            setup = replace(setup, schemes=[source], baseline=None, alone=True)
        if (request := setup.request()) not in self._resolved:
            self._resolved[request] = setup.resolve(self.simulator)
        return self._resolved[request]


class Lineups:
    """Those of one file. With no machine named, a workload may choose its own."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._found: dict[str | None, Lineup] = {}

    def get(self, machine: str | None, label: str, entry: Entry, settings: Settings) -> Lineup:
        """The schemes are checked with `settings`, which are those of the first point."""
        setup = _setup(self._plan, machine)
        if not machine:
            workload = entry.workload(dict.fromkeys(entry.inputs(), "") | settings)
            with entry.node.blaming():
                setup = setup.fitted_to(workload)
        if setup.machine not in self._found:
            title = describe(label, setup.machine, settings)
            self._found[setup.machine] = _line_up(self._plan, setup, settings, title)
        return self._found[setup.machine]


def machine_keys(settings: Mapping[str, object]) -> Settings:
    return {key: value for key, value in settings.items() if not key.startswith(INPUT)}


def describe(workload: str, machine: str | None, settings: Mapping[str, object]) -> str:
    keys = " ".join(f"{key}={value}" for key, value in settings.items())
    return workload + (f" on {machine}" if machine else "") + (f" with {keys}" if keys else "")


@contextmanager
def blaming(
    plan: Plan, title: str, settings: Mapping[str, object], otherwise: Node
) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        message = str(error).removeprefix("--set: ")
        raise plan.blame(message, settings, otherwise).error(f"{title}: {message}") from error


def _setup(plan: Plan, machine: str | None) -> Setup:
    baseline = plan.root["baseline"].value
    labelled = {variant.label: variant.name for variant in plan.variants if variant.label}
    schemes = list(dict.fromkeys(variant.name for variant in plan.variants))
    folder = str(plan.root.file.parent)
    with plan.machines.get(machine or "", plan.root).blaming():
        return Setup(machine, schemes, {}, labelled.get(baseline, baseline), folder=folder)


def _line_up(plan: Plan, setup: Setup, settings: Settings, title: str) -> Lineup:
    """Finds the schemes, and builds any crates."""
    place = plan.machines.get(setup.machine or "", plan.root["schemes"])
    with blaming(plan, title, settings, place):
        whole = replace(setup, settings=machine_keys(settings)).resolve()
    setup = replace(setup, machine=setup.machine or whole.machine)
    lineup = Lineup(plan, setup, whole.machine, {}, simulator=whole.simulator)
    lineup.unused_keys = whole.unused_keys
    lineup.statistics = whole.statistics
    names = {}
    for source in filter(None, dict.fromkeys(["none", *setup.schemes, setup.baseline])):
        (name,) = lineup.resolve_source(source, settings).configs
        names[source] = name
        lineup.sources[name] = source
    listed = [replace(variant, name=names[variant.name]) for variant in plan.variants]
    listed = listed or [Variant(place, name, None, {}) for name in whole.configs]
    baseline = plan.root["baseline"]
    is_label = bool(baseline) and baseline.value in (variant.label for variant in listed)
    lineup.baseline = baseline.value if is_label else whole.baseline
    given = _by_label(listed)
    plain = given.pop("none", Variant(place, "none", None, {}))
    if plain.name != "none":
        raise plain.node.error("the label 'none' is for the run with no protection")
    lineup.variants = {"none": plain} | given
    lineup.variants.setdefault(lineup.baseline, Variant(baseline, whole.baseline, None, {}))
    return lineup


def _by_label(variants: list[Variant]) -> dict[str, Variant]:
    found: dict[str, Variant] = {}
    for variant in variants:
        first = found.setdefault(label := variant.label or variant.name, variant)
        if (first.name, settings_of(first.keys)) != (variant.name, settings_of(variant.keys)):
            raise variant.node.error(f"two schemes are called '{label}'; give one another label")
    return found
