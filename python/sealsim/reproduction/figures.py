"""What a study's figures show."""

from collections.abc import Mapping

from sealsim.labels import key_name
from sealsim.plotting import Chart
from sealsim.quantities import in_order
from sealsim.reproduction.fields import Figure
from sealsim.reproduction.measures import Series
from sealsim.reproduction.study import Study

_Bars = dict[str, dict[str, float]]


def charts(
    study: Study, measured: Mapping[str, Series], errors: Mapping[str, Series]
) -> dict[str, Chart]:
    """Those whose measures this size has, each under the stem of its files."""
    return {
        stem(study, figure): _chart(study, figure, measured, errors)
        for figure in study.figures
        if all(name in measured for name in figure.measures)
    }


def stem(study: Study, figure: Figure) -> str:
    return f"{study.system}-{figure.name}"


def _chart(
    study: Study, figure: Figure, measured: Mapping[str, Series], errors: Mapping[str, Series]
) -> Chart:
    name = None if figure.per_workload else study.measures[figure.measures[0]].axis
    axis = study.plan.axes.get(name or "")
    bars = _bars(study, figure, measured)
    if axis and not axis.is_linked:
        # A list starts with its usual value, and a curve with its least.
        bars = {name: {it: own[it] for it in in_order(list(own))} for name, own in bars.items()}
    mean = study.measures[figure.measures[0]].reduce
    return Chart(
        figure.title,
        bars,
        y_label=figure.y_label,
        x_label=(axis.label if axis.is_linked else key_name(axis.label)) if axis else "",
        kind="stacks" if figure.stacked else "lines" if figure.lines else "bars",
        log=figure.log,
        is_estimate=bool(errors),
        errors=_bars(study, figure, errors) if errors else {},
        mean=mean if all(list(own)[-1] == mean for own in bars.values()) else None,
    )


def _bars(study: Study, figure: Figure, measured: Mapping[str, Series]) -> _Bars:
    """For each entry of the legend, the height in each group."""
    bars = {}
    sets = {tuple(value.workloads) for name in figure.measures for value in measured[name].values()}
    shows_means = len(sets) == 1 and len(min(sets)) > 1
    for name in figure.measures:
        measure, series = study.measures[name], measured[name]
        if "" not in series and not figure.per_workload:
            bars[measure.legend()] = {step: value.overall for step, value in series.items()}
            continue
        for step, value in series.items():
            label = step if step and len(figure.measures) == 1 else f"{measure.legend()} {step}"
            summary = {measure.reduce: value.overall} if shows_means else {}
            bars[label.strip()] = {w.lstrip("_"): v for w, v in value.workloads.items()} | summary
    return bars
