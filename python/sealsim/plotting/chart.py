"""What a chart shows, whatever its style."""

from dataclasses import dataclass, field
from typing import Literal

Series = dict[str, dict[str, float]]
_LONGEST_LABEL = 44


@dataclass(frozen=True)
class Chart:
    title: str
    #: For each entry of the legend, the value in each group.
    series: Series
    y_label: str
    x_label: str = ""
    #: `rows` are stacks that lie on their sides, for many groups with long names.
    kind: Literal["bars", "stacks", "rows", "lines"] = "bars"
    log: bool = False
    #: A value to mark with a line.
    reference: float | None = None
    is_estimate: bool = False
    #: As `series`, where they are known. Only bars that stand apart and lines show them.
    errors: Series = field(default_factory=dict)
    #: The last group, if it is a mean of the others.
    mean: str | None = None
    #: For stacks that stand in clusters: the name of each group's cluster, and its own there.
    clusters: dict[str, tuple[str, str]] = field(default_factory=dict)
    #: For rows whose sums say nothing: what to write at the end of each instead.
    remarks: dict[str, str] = field(default_factory=dict)
    #: Values that the axis must span too, so that the parts of a split figure have one scale.
    span: tuple[float, ...] = ()

    def values(self) -> list[float]:
        return [value for values in self.series.values() for value in values.values()]

    def ends(self) -> list[float]:
        """Of its bars, or of its stacks, whose negative parts go the other way."""
        if self.kind not in ("stacks", "rows"):
            return self.values()
        stacks = ([own.get(group, 0) for own in self.series.values()] for group in self.groups())
        return [sum(end(0, it) for it in parts) for parts in stacks for end in (min, max)]

    def is_logarithmic(self) -> bool:
        """Such an axis would lose a negative value."""
        return self.log and min(self.values()) >= 0 < max(self.values())

    def caption(self) -> str:
        return printable(self.title, 200) + " (estimates)" * self.is_estimate

    def groups(self) -> list[str]:
        return list(dict.fromkeys(group for values in self.series.values() for group in values))

    def axis_label(self) -> str:
        """For a figure with no title, which would say that it is an estimate."""
        return printable(self.y_label, 100) + " (estimates)" * self.is_estimate


def printable(text: str, longest: int = _LONGEST_LABEL) -> str:
    """Both ends of a long name are kept, so that two seldom look the same."""
    text = "".join(letter if letter.isprintable() else "?" for letter in text)
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
