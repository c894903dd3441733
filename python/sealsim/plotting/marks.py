"""Draws a chart's bars, lines and values on its axes."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from sealsim.plotting.chart import Chart

#: Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#555555")
MARKERS = "os^DvP*X"
#: The share of a group's room that its bars take.
BARS = 0.8
#: Gives Matplotlib's properties for the series of this number.
Look = Callable[[int], dict[str, Any]]


def plot(axes: Axes, chart: Chart, places: Sequence[float], look: Look) -> list[Any]:
    """Draws each group at its place. Gives each series' key for the legend."""
    handles = []
    where = dict(zip(chart.groups(), places, strict=True))
    # The negative parts of a stack go the other way.
    floors = {(group, is_negative): 0.0 for group in where for is_negative in (False, True)}
    for index, (name, series) in enumerate(chart.series.items()):
        own = sorted(series, key=where.__getitem__)
        at = [where[group] for group in own]
        values = [series[group] for group in own]
        floor = [floors[group, series[group] < 0] for group in own]
        known = chart.errors.get(name)
        errors = [known.get(group, 0) for group in own] if known else None
        drawn: Any
        if chart.kind == "lines":
            if errors:
                axes.errorbar(at, values, errors, fmt="none", ecolor=look(index)["color"])
            drawn = axes.plot(at, values, **look(index))
        elif chart.kind == "rows":
            drawn = axes.barh(at, values, 0.75, left=floor, **look(index))
        elif chart.kind == "stacks":
            drawn = axes.bar(at, values, BARS, bottom=floor, **look(index))
        else:
            shifted = [place + _shift(chart, index) for place in at]
            drawn = axes.bar(shifted, values, BARS / len(chart.series), yerr=errors, **look(index))
        handles.append(drawn[0])
        for group, value in series.items():
            floors[group, value < 0] += value
    if chart.span:
        axes.update_datalim([(places[0], value) for value in chart.span])
        axes.autoscale_view()
    if chart.is_logarithmic():
        _make_logarithmic(axes)
    else:
        # Matplotlib's own choice changes with the layout, and its numbers may then not fit.
        axis = axes.xaxis if chart.kind == "rows" else axes.yaxis
        axis.set_major_locator(MaxNLocator(5 if chart.kind == "rows" else 7, steps=[1, 2, 5, 10]))
    if chart.reference is not None:
        line = axes.axvline if chart.kind == "rows" else axes.axhline
        line(chart.reference, color="black", linewidth=0.7, linestyle="--")
    axes.grid(axis="x" if chart.kind == "rows" else "y", alpha=0.3)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    return handles


def write_values(
    axes: Axes, chart: Chart, places: Sequence[float], groups: Collection[str], **font: Any
) -> None:
    """Writes the height of each bar or stack of these groups at its end, and makes room."""
    ends = []
    for group, place in zip(chart.groups(), places, strict=True):
        own = [(i, s, v[group]) for i, (s, v) in enumerate(chart.series.items()) if group in v]
        if group in groups and chart.kind == "bars":
            for index, name, value in own:
                end = value + math.copysign(chart.errors.get(name, {}).get(group, 0), value)
                ends.append((place + _shift(chart, index), end, number(value)))
        elif group in groups and chart.kind != "lines":
            total = sum(value for *_, value in own)
            is_down = total < 0 and chart.kind != "rows"
            end = sum(value for *_, value in own if (value < 0) == is_down)
            ends.append((place, end, chart.remarks.get(group) or number(total)))
    # About the share of the axis that a value's text takes.
    share = 0.2 if font.get("rotation") else 0.13
    if (ends or chart.span) and not chart.remarks:
        _widen(axes, chart, share)
    for place, end, text in ends:
        # A value just under the reference would be struck through by its line.
        if chart.reference and end > 0 and 0 < _distance(axes, chart, end, chart.reference) < share:
            end = chart.reference
        how: dict[str, Any] = {"xy": (place, end), "xytext": (0, math.copysign(2, end))}
        how |= {"ha": "center", "va": "top" if end < 0 else "bottom"}
        if chart.kind == "rows":
            how = {"xy": (end, place), "xytext": (3, 0), "va": "center"}
        axes.annotate(text, textcoords="offset points", annotation_clip=False, **how, **font)


def number(value: float) -> str:
    size = abs(value)
    if size >= 1e6 or 0 < size < 0.01:
        return f"{value:.2g}"
    return f"{value:,.{0 if size >= 99.95 or not size else 1 if size >= 9.995 else 2}f}"


def _shift(chart: Chart, index: int) -> float:
    return (index - (len(chart.series) - 1) / 2) * BARS / len(chart.series)


def _distance(axes: Axes, chart: Chart, start: float, end: float) -> float:
    """As a share of the axis."""
    first, second = (axes.transScale + axes.transLimits).transform([(start, start), (end, end)])
    return float((second - first)[0 if chart.kind == "rows" else 1])


def _widen(axes: Axes, chart: Chart, share: float) -> None:
    get, put = (
        (axes.get_xlim, axes.set_xlim) if chart.kind == "rows" else (axes.get_ylim, axes.set_ylim)
    )
    low, high = get()
    if chart.is_logarithmic():
        put(low, high * (high / low) ** share)
    else:
        room = share * (high - low)
        put(low - room * (low < 0), high + room)


def _make_logarithmic(axes: Axes) -> None:
    """With plain numbers, since Matplotlib's own labels would need its mathematics."""
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    axes.yaxis.set_major_locator(LogLocator(subs=(1,) if high / low > 300 else (1, 2, 5)))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
