"""What a study's figures show."""

from collections.abc import Callable, Collection, Mapping
from math import hypot
from statistics import fmean

from sealsim.labels import key_name
from sealsim.plotting import Chart
from sealsim.reproduction.fields import Figure
from sealsim.reproduction.measures import Series, Value
from sealsim.reproduction.study import Study

_Bars = dict[str, dict[str, float]]


def charts(
    study: Study, measured: Mapping[str, Series], errors: Mapping[str, Series]
) -> dict[str, Chart]:
    """Those whose measures this size has, each under the stem of its files."""
    return {
        stem(study, figure): _chart(study, figure, measured, errors)
        for figure in study.figures
        if all(map(measured.get, figure.measures))
    }


def stem(study: Study, figure: Figure) -> str:
    return f"{study.system}-{figure.name}"


def _chart(
    study: Study, figure: Figure, measured: Mapping[str, Series], errors: Mapping[str, Series]
) -> Chart:
    name = None if figure.per_workload else study.measures[figure.measures[0]].axis
    axis = study.plan.axes.get(name or "")
    bars = _bars(study, figure, measured, fmean)
    mean = _mean_name(study, figure, figure.measures[0])
    return Chart(
        figure.title,
        bars,
        y_label=figure.y_label,
        x_label=(axis.label if axis.is_linked else key_name(axis.label)) if axis else "",
        kind="stacks" if figure.stacked else "lines" if figure.lines else "bars",
        log=figure.log,
        is_estimate=bool(errors),
        errors=_bars(study, figure, errors, _error_of_mean) if errors else {},
        mean=mean if all(list(own)[-1] == mean for own in bars.values()) else None,
    )


def _bars(
    study: Study,
    figure: Figure,
    measured: Mapping[str, Series],
    average: Callable[[Collection[float]], float],
) -> _Bars:
    """For each entry of the legend, the height in each group."""

    def mean(value: Value) -> float:
        # Only arithmetic means of the parts of stacks add up to the mean stack.
        return average(value.workloads.values()) if figure.stacked else value.overall

    bars = {}
    sets = {tuple(value.workloads) for name in figure.measures for value in measured[name].values()}
    shows_means = len(sets) == 1 and len(min(sets)) > 1
    for name in figure.measures:
        legend, series = study.measures[name].legend(), measured[name]
        if "" not in series and not figure.per_workload:
            bars[legend] = {step: mean(value) for step, value in series.items()}
            continue
        for step, value in series.items():
            label = step if step and len(figure.measures) == 1 else f"{legend} {step}"
            summary = {_mean_name(study, figure, name): mean(value)} if shows_means else {}
            own = {_shown(study, workload): it for workload, it in value.workloads.items()}
            bars[label.strip()] = own | summary
    return bars


def _error_of_mean(errors: Collection[float]) -> float:
    return hypot(*errors) / len(errors)


def _mean_name(study: Study, figure: Figure, measure: str) -> str:
    name: str = "mean" if figure.stacked else study.measures[measure].reduce
    while name in (_shown(study, workload) for workload in study.labels):
        name += " of all"
    return name


def _shown(study: Study, workload: str) -> str:
    """Without the `_` that keeps it out of means, unless it would then pass for another."""
    name = workload.lstrip("_")
    is_shared = sum(label.lstrip("_") == name for label in study.labels) > 1
    return workload if is_shared else name
