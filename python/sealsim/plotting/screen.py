"""Lays a chart out for a screen."""

import math
import textwrap
from typing import Any

from matplotlib.figure import Figure

from sealsim.plotting import marks
from sealsim.plotting.chart import Chart, printable

INCHES = 8
SETTINGS = {"font.family": ["DejaVu Sans"], "font.size": 9.5}
_HATCHES = ("", "///", "...", "xxx")
#: The most bars whose values have room to lie level, and to be written at all.
_MOST_LEVEL, _MOST_VALUES = 14, 72


def figure(chart: Chart, is_titled: bool) -> Figure:
    """One with no title has its values on its bars."""
    groups = [printable(group) for group in chart.groups()]
    names = [printable(name) for name in chart.series]
    columns = max(1, min(len(names), 110 // (max(map(len, names)) + 8)))
    crowded = len(groups) * max(map(len, groups)) > 80
    height = 1.1 + 0.2 * len(groups) if chart.kind == "rows" else 3.0
    if crowded and chart.kind != "rows":
        height += 0.04 * max(map(len, groups))
    figure = Figure(
        figsize=(INCHES, height + 0.2 * math.ceil(len(names) / columns)), layout="constrained"
    )
    axes = figure.add_subplot()
    places = range(len(groups))
    handles = marks.plot(axes, chart, places, lambda index: _look(chart, index))
    label = chart.y_label if is_titled else chart.axis_label()
    if chart.kind == "rows":
        axes.set_yticks(places, groups)
        axes.set(xlabel=label, ylim=(len(groups) - 0.5, -0.5))
    else:
        slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        axes.set_xticks(places, groups, **slant)  # type: ignore[arg-type]
        if len(groups) == 1:
            axes.set_xlim(-1, 1)
        axes.set(xlabel=printable(chart.x_label, 100), ylabel=label)
    if is_titled:
        figure.suptitle(textwrap.fill(chart.caption(), 100), fontsize=11)
    else:
        bars = max(len(groups), 2) * (len(names) if chart.kind == "bars" else 1)
        is_upright = bars > _MOST_LEVEL and chart.kind != "rows"
        has_room = bars <= _MOST_VALUES or chart.kind == "rows"
        size = min(8, 400 / bars) if is_upright else 8
        written = chart.groups() if has_room else []
        marks.write_values(axes, chart, places, written, fontsize=size, rotation=90 * is_upright)
    if any(names):
        figure.legend(handles, names, loc="outside lower center", ncols=columns, frameon=False)
    return figure


def _look(chart: Chart, index: int) -> dict[str, Any]:
    turn, place = divmod(index, len(marks.COLOURS))
    if chart.kind == "lines":
        return {"color": marks.COLOURS[place], "marker": marks.MARKERS[place]}
    hatch = _HATCHES[turn % len(_HATCHES)]
    return {"color": marks.COLOURS[place], "hatch": hatch, "edgecolor": "white", "linewidth": 0}
