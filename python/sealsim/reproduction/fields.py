"""The tables that a study adds to a sweep's file. `docs/studies.md` describes them."""

from dataclasses import dataclass, field
from typing import Literal

from sealsim.plans.plan import Keys


@dataclass(frozen=True)
class Measure:
    """A statistic, or a ratio of two, for each workload."""

    variant: str
    #: A table gives several values, as an axis does: a label and a statistic for each.
    stat: str | dict[str, str]
    #: For legends. By default, the variant's.
    label: str | None = None
    #: The divisor's variant and statistic. Either defaults to the dividend's.
    over: str | None = None
    over_stat: str | None = None
    axis: str | None = None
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

    def stats(self) -> dict[str, str]:
        """By the label of the value that each gives."""
        if isinstance(self.stat, dict):
            return self.stat
        parts = map(str, range(1, self.parts + 1))
        return {part: self.stat.replace("{}", part) for part in parts} or {"": self.stat}

    def has_divisor(self) -> bool:
        return bool(self.over or self.over_stat)

    def printed_unit(self) -> str:
        """A difference of two ratios is no ratio."""
        if self.form != "plain":
            return "%"
        return "x" * bool(self.over and not self.over_stat and not self.minus)

    def legend(self) -> str:
        return self.variant if self.label is None else self.label


@dataclass(frozen=True)
class Figure:
    name: str
    y_label: str
    measures: list[str]
    title: str = ""
    #: Shows an axis's steps for each workload, and not just their means.
    per_workload: bool = False
    stacked: bool = False
    lines: bool = False
    log: bool = False


@dataclass(frozen=True)
class Claim:
    """A number to report, and to judge if a paper gives one."""

    measures: list[str] = field(default_factory=list)
    #: These five are the columns of `claims.csv`, for a claim that is there.
    paper: list[str | float] = field(default_factory=list)
    kind: Literal["headline", "trend", "exact", "input"] = "headline"
    metric: str = ""
    unit: str = ""
    source: str = ""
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
    #: Other readings of the paper: keys, each under a label.
    also: dict[str, Keys] = field(default_factory=dict)
