"""A study file: one paper's experiments, as data. `docs/reproduction.md` describes the format."""

import tomllib
from dataclasses import dataclass, field
from typing import Any, Literal

from sealsim._core import InputError
from sealsim.names import suggest
from sealsim.storage import PACKAGE

FOLDER = PACKAGE / "studies"
Settings = dict[str, Any]


@dataclass(frozen=True)
class Size:
    about: str
    #: A label for each command line. `{name}` in it is replaced by the setting `input.name`,
    #: and `--size large` chooses a size.
    workloads: dict[str, str]
    settings: Settings = field(default_factory=dict)
    #: Variants and sweeps that this size leaves out, and perhaps `ranges` or `repairs`.
    skip: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Variant:
    scheme: str
    settings: Settings = field(default_factory=dict)
    machine: str | None = None


@dataclass(frozen=True)
class Sweep:
    label: str
    steps: dict[str, Settings]


@dataclass(frozen=True)
class Measure:
    """A statistic, or a ratio of two, for each workload."""

    label: str
    variant: str
    #: A table gives several values, as a sweep does: a label and a statistic for each.
    stat: str | dict[str, str]
    #: The divisor's variant and statistic. Either defaults to the dividend's.
    over: str | None = None
    over_stat: str | None = None
    sweep: str | None = None
    #: Gives a value for each part of a timeline, whose number replaces `{}` in the statistics.
    parts: int = 0
    #: Labels. By default, all but those that start with `_`.
    workloads: list[str] | None = None
    reduce: Literal["geomean", "mean", "min", "max"] = "geomean"
    #: For a value v: v, 100 v, 100 (v - 1) or 100 (1 - v).
    form: Literal["plain", "percent", "gain", "cut"] = "plain"
    #: The size of the wanted unit in the statistic's unit.
    unit: float = 1
    #: Another measure to subtract.
    minus: str | None = None


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    axis: str
    measures: list[str]
    #: Shows a sweep's steps for each workload, and not just their means.
    per_workload: bool = False
    stacked: bool = False
    log: bool = False


@dataclass(frozen=True)
class Claim:
    """How to measure a row of `claims.csv`."""

    measures: list[str] = field(default_factory=list)
    note: str = ""
    #: Shown only when the verdict is `near` or `miss`. It may be the name of one of `causes`.
    cause: str = ""
    #: For a normalised time, or for a percentage that remains after a cut.
    effect: Literal["inverse", "remainder"] | None = None
    verdict: Literal["fitted", "input", "not-run"] | None = None


@dataclass(frozen=True)
class Trend:
    """The measures' values are in order, or the one measure ranks workloads as `against` does."""

    text: str
    measures: list[str]
    direction: Literal["rises", "falls"]
    against: str | None = None
    ties: bool = False
    cause: str = ""


@dataclass(frozen=True)
class Proportion:
    text: str
    measure: str
    at_least: float


@dataclass(frozen=True)
class Ranges:
    """What is changed, one thing at a time, to give each headline its range."""

    #: Whether every assumed or fitted key is halved and doubled, or given its other choices.
    assumed_keys: bool = True
    #: The starts of keys that cannot reach a headline.
    skip: list[str] = field(default_factory=list)
    #: Other readings of the paper: settings, each under a label.
    also: dict[str, Settings] = field(default_factory=dict)


@dataclass(frozen=True)
class Study:
    system: str
    title: str
    machine: str
    sizes: dict[str, Size]
    variants: dict[str, Variant]
    sweeps: dict[str, Sweep]
    measures: dict[str, Measure]
    claims: dict[str, Claim]
    figures: list[Figure]
    trends: list[Trend]
    proportions: list[Proportion]
    ranges: Ranges
    settings: Settings = field(default_factory=dict)
    #: Texts that several claims share, by name.
    causes: dict[str, str] = field(default_factory=dict)
    #: The `points.Runner` that gives its results, as `module:name`.
    runner: str = "sealsim.reproduction.points:simulate"


_TABLES = {
    "sizes": Size,
    "variants": Variant,
    "sweeps": Sweep,
    "measures": Measure,
    "claims": Claim,
}
_LISTS = {"figures": Figure, "trends": Trend, "proportions": Proportion}


def systems() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def load(system: str) -> Study:
    if system not in systems():
        raise InputError(f"there is no study of '{system}'; {suggest(system, systems())}")
    data = tomllib.loads((FOLDER / f"{system}.toml").read_text("utf-8"))
    for name, kind in _TABLES.items():
        data[name] = {key: kind(**item) for key, item in data.get(name, {}).items()}
    for name, kind in _LISTS.items():
        data[name] = [kind(**item) for item in data.get(name, [])]
    data["ranges"] = Ranges(**data.get("ranges", {}))
    return Study(system, **data)
