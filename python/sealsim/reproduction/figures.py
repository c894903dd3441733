"""Draws a study's figures, as grouped bars."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from sealsim.reproduction.measures import Series
from sealsim.reproduction.study import Figure, Study
from sealsim.storage import replacing

#: Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#555555")
#: No dates, so that the same results give the same files.
_METADATA: dict[str, dict[str, None]] = {"pdf": {"CreationDate": None}, "png": {}}
_Bars = dict[str, dict[str, float]]


def draw(study: Study, figure: Figure, measured: Mapping[str, Series], stem: Path) -> None:
    """Writes a PDF and a PNG."""
    canvas = Canvas(figsize=(8, 3.4), layout="constrained")
    axes = canvas.add_subplot()
    bars = _bars(study, figure, measured)
    _plot(axes, bars, figure.stacked)
    axes.set(ylabel=figure.axis, yscale="log" if figure.log else "linear")
    axes.set_title(figure.title, fontsize=11)
    if (sweep := study.measures[figure.measures[0]].sweep) and not figure.per_workload:
        axes.set_xlabel(study.sweeps[sweep].label)
    if len(bars) > 1:
        columns = max(1, min(len(bars), 100 // (max(map(len, bars)) + 8)))
        canvas.legend(loc="outside lower center", ncols=columns, frameon=False)
    for suffix, metadata in _METADATA.items():
        with replacing(stem.with_name(f"{stem.name}.{suffix}")) as partial:
            canvas.savefig(partial, format=suffix, dpi=110, metadata=metadata)


def _bars(study: Study, figure: Figure, measured: Mapping[str, Series]) -> _Bars:
    """For each entry of the legend, the height in each group."""
    bars = {}
    sets = {tuple(value.workloads) for name in figure.measures for value in measured[name].values()}
    shows_means = len(sets) == 1 and len(min(sets)) > 1
    for name in figure.measures:
        measure, series = study.measures[name], measured[name]
        if "" not in series and not figure.per_workload:
            bars[measure.label] = {step: value.overall for step, value in series.items()}
            continue
        for step, value in series.items():
            label = step if step and len(figure.measures) == 1 else f"{measure.label} {step}"
            summary = {measure.reduce: value.overall} if shows_means else {}
            bars[label.strip()] = {w.lstrip("_"): v for w, v in value.workloads.items()} | summary
    return bars


def _plot(axes: Axes, bars: _Bars, stacked: bool) -> None:
    groups = list(dict.fromkeys(group for heights in bars.values() for group in heights))
    width, floor = 0.8 / (1 if stacked else len(bars)), [0.0] * len(groups)
    for index, (label, heights) in enumerate(bars.items()):
        shift = 0 if stacked else (index - (len(bars) - 1) / 2) * width
        values = [heights.get(group, 0.0) for group in groups]
        places = [place + shift for place in range(len(groups))]
        colour = _COLOURS[index % len(_COLOURS)]
        axes.bar(places, values, width, bottom=floor, label=label, color=colour)
        if stacked:
            floor = [below + value for below, value in zip(floor, values, strict=True)]
    crowded = len(groups) * max(map(len, groups)) > 70
    axes.set_xticks(
        range(len(groups)), groups, rotation=35 * crowded, ha="right" if crowded else "center"
    )
    axes.grid(axis="y", alpha=0.3)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
