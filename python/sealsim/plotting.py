"""Draws charts that are fit for a paper. Every label is plain text, whatever it holds."""

import io
import math
import textwrap
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from sealsim.overwrites import first_bytes

#: Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#555555")
_HATCHES = ("", "///", "...", "xxx")
_MARKERS = "os^DvP*X"
_STYLE = {
    "text.parse_math": False,
    "font.size": 9.5,
    # Publishers refuse Type 3 fonts.
    "pdf.fonttype": 42,
    "svg.hashsalt": "sealsim",
}
#: No dates, so that the same results give the same files.
_METADATA: dict[str, dict[str, None]] = {
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
    "png": {},
}
_LONGEST_LABEL = 44
_INCHES = 8
_DPI = 110
_MOST_BYTES = 16 << 20


@dataclass(frozen=True)
class Chart:
    title: str
    #: For each entry of the legend, the value in each group.
    series: dict[str, dict[str, float]]
    y_label: str
    x_label: str = ""
    #: `rows` are stacks that lie on their sides, for many groups with long names.
    kind: Literal["bars", "stacks", "rows", "lines"] = "bars"
    log: bool = False
    #: A value to mark with a line.
    reference: float | None = None
    is_estimate: bool = False
    #: As `series`, where they are known. Only bars that stand apart and lines show them.
    errors: dict[str, dict[str, float]] = field(default_factory=dict)

    def caption(self) -> str:
        return _label(self.title, 200) + " (estimates)" * self.is_estimate

    def groups(self) -> list[str]:
        return list(dict.fromkeys(group for values in self.series.values() for group in values))


def draw(chart: Chart, *formats: str) -> dict[str, bytes]:
    """Gives a file's contents for each of `pdf`, `png` and `svg` that is asked for."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, images = _figure(chart), {}
        for suffix in formats:
            figure.savefig(
                file := io.BytesIO(), format=suffix, dpi=_DPI, metadata=_METADATA[suffix]
            )
            images[suffix] = file.getvalue()
            # The layout is half of the work, and the same in every format.
            figure.set_layout_engine("none")
    return images


def is_chart(path: Path) -> bool:
    """Whether `draw` made a file: Matplotlib's, as a PDF with no date or a PNG of our width."""
    data = first_bytes(path, _MOST_BYTES)
    if path.suffix == ".pdf":
        return b"/Creator (Matplotlib" in data and b"/CreationDate" not in data
    return b"Software\0Matplotlib" in data and int.from_bytes(data[16:20]) == _INCHES * _DPI


def _figure(chart: Chart) -> Figure:
    groups, names = [_label(g) for g in chart.groups()], [_label(name) for name in chart.series]
    columns = max(1, min(len(names), 110 // (max(map(len, names)) + 8)))
    crowded = len(groups) * max(map(len, groups)) > 80
    height = 1.1 + 0.2 * len(groups) if chart.kind == "rows" else 3.0
    if crowded and chart.kind != "rows":
        height += 0.04 * max(map(len, groups))
    figure = Figure(
        figsize=(_INCHES, height + 0.2 * math.ceil(len(names) / columns)), layout="constrained"
    )
    axes = figure.add_subplot()
    handles = [_plot(axes, chart, index) for index in range(len(names))]
    if chart.kind == "rows":
        axes.set_yticks(range(len(groups)), groups)
        axes.set(xlabel=chart.y_label, ylim=(len(groups) - 0.5, -0.5))
    else:
        slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        axes.set_xticks(range(len(groups)), groups, **slant)  # type: ignore[arg-type]
        if len(groups) == 1:
            axes.set_xlim(-1, 1)
        axes.set(xlabel=_label(chart.x_label, 100), ylabel=chart.y_label)
    if chart.log:
        _make_logarithmic(axes)
    if chart.reference is not None:
        line = axes.axvline if chart.kind == "rows" else axes.axhline
        line(chart.reference, color="black", linewidth=0.7, linestyle="--")
    axes.grid(axis="x" if chart.kind == "rows" else "y", alpha=0.3)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(textwrap.fill(chart.caption(), 100), fontsize=11)
    figure.legend(handles, names, loc="outside lower center", ncols=columns, frameon=False)
    return figure


def _plot(axes: Axes, chart: Chart, index: int) -> Any:
    """Draws one series, and gives its key for the legend."""
    series, places = list(chart.series.values()), {g: n for n, g in enumerate(chart.groups())}
    own = sorted(series[index], key=places.__getitem__)
    at, values = [places[group] for group in own], [series[index][group] for group in own]
    colour = _COLOURS[index % len(_COLOURS)]
    known = chart.errors.get(list(chart.series)[index])
    errors = [known.get(group, 0) for group in own] if known else None
    if chart.kind == "lines":
        if errors:
            axes.errorbar(at, values, errors, fmt="none", ecolor=colour)
        return axes.plot(at, values, color=colour, marker=_MARKERS[index % len(_MARKERS)])[0]
    hatch = _HATCHES[index // len(_COLOURS) % len(_HATCHES)]
    floor = [sum(earlier.get(group, 0) for earlier in series[:index]) for group in own]
    if chart.kind == "rows":
        return axes.barh(at, values, 0.75, left=floor, color=colour, hatch=hatch)[0]
    if chart.kind == "stacks":
        return axes.bar(at, values, 0.8, bottom=floor, color=colour, hatch=hatch)[0]
    width = 0.8 / len(series)
    shifted = [place + (index - (len(series) - 1) / 2) * width for place in at]
    return axes.bar(shifted, values, width, yerr=errors, color=colour, hatch=hatch)[0]


def _make_logarithmic(axes: Axes) -> None:
    """With plain numbers, since Matplotlib's own labels would need its mathematics."""
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    axes.yaxis.set_major_locator(LogLocator(subs=(1,) if high / low > 300 else (1, 2, 5)))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())


def _label(text: str, longest: int = _LONGEST_LABEL) -> str:
    """Both ends of a long name are kept, so that two seldom look the same."""
    text = "".join(letter if letter.isprintable() else "?" for letter in text)
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
