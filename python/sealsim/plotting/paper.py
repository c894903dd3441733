"""Lays a chart out for one or both columns of a paper, so that it also reads in grey."""

import itertools
import math
import re
import statistics
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from sealsim.plotting import marks
from sealsim.plotting.chart import Chart, printable

#: In inches, as are all lengths here. Both fit ACM's and IEEE's templates.
COLUMN, PAGE = 3.33, 7.0
#: The most that fit across a page: bars that stand apart, and stacks that each have a name.
MOST_BARS, MOST_STACKS = 90, 44
SETTINGS = {
    # Matplotlib brings both, and the first matches Times.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": 8,
    "axes.linewidth": 0.6,
    "hatch.linewidth": 0.4,
    "lines.linewidth": 1,
    "lines.markersize": 4,
    "legend.columnspacing": 1,
    "legend.handletextpad": 0.4,
    "legend.handleheight": 0.9,
    "legend.labelspacing": 0.25,
    "legend.borderpad": 0,
    "xtick.major.size": 2,
    "ytick.major.size": 2,
}
#: The first three differ in lightness, and the rest in their hatching.
_FILLS = (
    ("#1F3F73", ""),
    ("#F9D58B", ""),
    ("#3FA08B", ""),
    ("#FFFFFF", "//////"),
    ("#A9D3F0", "xxxxxx"),
    ("#E8A9C9", "......"),
    ("#FFFFFF", ""),
    ("#E8894A", "\\\\\\\\\\\\"),
    ("#D9D9D9", "------"),
    ("#B7DDA8", "++++++"),
    ("#FFFFFF", "ooo"),
    ("#9D8CC9", "////"),
)
_LINE_COLOURS = ("#1F3F73", "#D55E00", "#007A5A", "#A8487F", "#000000", "#0072B2", "#8A6D00")
_DASHES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))
#: The room for the y axis, a line of text, a bar, and a key of the legend with its gaps.
_MARGIN, _LINE, _BAR, _KEY = 0.55, 0.14, 0.07, 0.4
_PLOT_HEIGHT = 1.35
_SLANT = 35


def figure(chart: Chart) -> Figure:
    labels = [printable(chart.clusters.get(it, ("", it))[1], 32) for it in chart.groups()]
    places = _places(chart)
    span = places[-1] + 1
    width = COLUMN if _MARGIN + span * _least_room(chart) <= COLUMN else PAGE
    room = (width - _MARGIN) / span
    has_legend = len(chart.series) > 1 or (
        chart.kind in ("rows", "stacks") and "" not in chart.series
    )
    names = [printable(name) for name in chart.series] if has_legend else []
    columns = _columns(names, width)
    longest = _widest(labels)
    angle = 0 if longest < room - 0.04 else 90 if chart.clusters or room < 0.22 else _SLANT
    if chart.kind == "rows":
        height = 0.45 + 0.17 * len(labels)
    else:
        height = _PLOT_HEIGHT + 0.1 + max(_LINE, longest * math.sin(math.radians(angle)))
        height += _LINE * (bool(chart.x_label) + bool(chart.clusters))
    height += _LINE * math.ceil(len(names) / columns)
    figure = Figure(figsize=(width, height))
    figure.set_layout_engine("constrained", w_pad=0.02, h_pad=0.02)
    axes = figure.add_subplot()
    handles = marks.plot(axes, chart, places, lambda index: _look(chart, index))
    if chart.kind == "rows":
        axes.set_yticks(places, labels)
        axes.set(xlabel=_wrapped(chart.axis_label(), 48), ylim=(span - 0.4, -0.6))
    else:
        slant: Any = {"ha": "right", "rotation_mode": "anchor"} if angle == _SLANT else {}
        axes.set_xticks(places, labels, rotation=angle, **slant)
        edge = 0.3 if chart.kind == "lines" else max(0.6, (3 - span) / 2 + 0.5)
        axes.set_xlim(-edge, span - 1 + edge)
        axes.set(xlabel=printable(chart.x_label, 70), ylabel=_wrapped(chart.axis_label(), 26))
    _name_clusters(axes, chart, places, room, longest if angle else _LINE)
    _write_values(axes, chart, places, room)
    if chart.mean and chart.kind != "rows":
        axes.axvline(statistics.fmean(places[-2:]), color="black", linewidth=0.5, linestyle=":")
    if names:
        # A legend fills its columns first, and people read its rows.
        order = [n for column in range(columns) for n in range(column, len(names), columns)]
        keys = [handles[n] for n in order], [names[n] for n in order]
        figure.legend(*keys, loc="outside upper center", ncols=columns, frameon=False)
    return figure


def _wrapped(label: str, letters: int) -> str:
    """A long label breaks before its unit."""
    parts = re.split(r" (?=\()", label) if len(label) > letters else [label]
    return "\n".join(textwrap.fill(part, letters) for part in parts)


def _places(chart: Chart) -> list[float]:
    """Clusters stand apart."""
    clusters = [chart.clusters.get(group, ("",))[0] for group in chart.groups()]
    steps = (1.0 if before == after else 1.6 for before, after in itertools.pairwise(clusters))
    return list(itertools.accumulate(steps, initial=0.0))


def _least_room(chart: Chart) -> float:
    """That a group needs along the x axis."""
    if chart.kind == "rows":
        return 0
    return max(0.22, _BAR * len(chart.series) / marks.BARS if chart.kind == "bars" else 0)


def _columns(names: Sequence[str], width: float) -> int:
    """The legend has as few rows as fit, and those are evenly filled."""
    for rows in range(1, len(names)):
        columns = math.ceil(len(names) / rows)
        if sum(_widest(names[n::columns]) + _KEY for n in range(columns)) <= width:
            return columns
    return 1


def _widest(texts: Iterable[str]) -> float:
    font = FontProperties()
    sizes = (text_to_path.get_text_width_height_descent(text, font, False) for text in texts)
    return max((float(points) / 72 for points, *_ in sizes), default=0)


def _name_clusters(
    axes: Axes, chart: Chart, places: Sequence[float], room: float, depth: float
) -> None:
    """Under the names of their stacks, which reach down by `depth`."""
    clusters: dict[str, list[float]] = {}
    for group, place in zip(chart.groups(), places, strict=True):
        if group in chart.clusters:
            clusters.setdefault(chart.clusters[group][0], []).append(place)
    if clusters:
        names = [printable(name, 32) for name in clusters]
        is_tight = _widest(names) > room * (min(map(len, clusters.values())) + 0.5)
        below = axes.secondary_xaxis("bottom")
        below.set_xticks([statistics.fmean(it) for it in clusters.values()], names)
        below.tick_params(length=0, pad=72 * depth + 9, labelrotation=_SLANT * is_tight)


def _write_values(axes: Axes, chart: Chart, places: Sequence[float], room: float) -> None:
    """All of them if they lie level, and else those of the mean."""
    each = room * marks.BARS / len(chart.series) if chart.kind == "bars" else room
    if chart.kind == "rows" or each >= 0.21:
        marks.write_values(axes, chart, places, chart.groups(), fontsize=7)
    elif each >= 0.075:
        mean = [chart.mean] if chart.mean else []
        marks.write_values(axes, chart, places, mean, fontsize=6, rotation=90)


def _look(chart: Chart, index: int) -> dict[str, Any]:
    if chart.kind == "lines":
        return {
            "color": _LINE_COLOURS[index % len(_LINE_COLOURS)],
            "marker": marks.MARKERS[index % len(marks.MARKERS)],
            "linestyle": _DASHES[index % len(_DASHES)],
            "markerfacecolor": "white" if index % 2 else None,
        }
    turn, place = divmod(index, len(_FILLS))
    colour, hatch = _FILLS[place if len(chart.series) > 1 else 2]
    return {"color": colour, "hatch": hatch + "|||" * turn, "edgecolor": "black", "linewidth": 0.4}
