"""From the statistics of single runs to the quantities that a paper reports."""

import statistics
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from sealsim import estimates
from sealsim._core import InputError
from sealsim.plans.plan import settings_of
from sealsim.plans.points import Point, point
from sealsim.quantities import geometric_mean, in_order
from sealsim.reproduction.fields import Measure
from sealsim.reproduction.study import Study
from sealsim.results import Document, Statistics

_REDUCTIONS: dict[str, Callable[[list[float]], float]] = {
    "mean": statistics.fmean,
    "min": min,
    "max": max,
}
_FORMS: dict[str, Callable[[float], float]] = {
    "plain": lambda value: value,
    "percent": lambda value: 100 * value,
    "gain": lambda value: 100 * (value - 1),
    "cut": lambda value: 100 * (1 - value),
}


@dataclass(frozen=True)
class Value:
    overall: float
    workloads: dict[str, float]


#: A value for each step of an axis. With no axis, one value under the label "".
Series = dict[str, Value]


@dataclass(frozen=True)
class _Cell:
    step: str
    workload: str
    dividend: tuple[Point, str]
    divisor: tuple[Point, str] | None


def points_needed(study: Study, size: str) -> Iterator[Point]:
    for measure in study.measures.values():
        yield from _points(list(_cells(study, size, measure)))


def evaluate(study: Study, size: str, results: Mapping[Point, Document]) -> dict[str, Series]:
    """Leaves out the measures that this size skips. One whose divisor is always 0 is empty."""
    cells = _all_cells(study, size)
    return {name: _measured(study, name, cells, results) for name in cells}


def errors(study: Study, size: str, results: Mapping[Point, Document]) -> dict[str, Series]:
    """Those of `evaluate`'s values, in their places, when the results are estimates."""
    cells = _all_cells(study, size)
    return {name: _errors(study, name, cells, results) for name in cells}


def overall(names: list[str], measured: Mapping[str, Series]) -> list[float] | None:
    if not names or not all(map(measured.get, names)):
        return None
    return [value.overall for name in names for value in measured[name].values()]


def ascending(study: Study, measured: Mapping[str, Series]) -> dict[str, Series]:
    """A list in `[keys]` starts with its usual value, and a curve or a trend with its least."""
    found = dict(measured)
    for name, series in measured.items():
        axis = study.plan.axes.get(study.measures[name].axis or "")
        if axis and not axis.is_linked:
            parts = study.measures[name].stats()
            order = (f"{it} {part}".strip() for it in in_order(list(axis.steps)) for part in parts)
            found[name] = {step: series[step] for step in order if step in series}
    return found


def cautions(study: Study, measured: Mapping[str, Series]) -> Iterator[str]:
    for name, series in measured.items():
        measure = study.measures[name]
        if not series:
            yield f"the measure {name} has no value, since its divisor is always 0"
        if measure.reduce != "geomean" or measure.minus:
            continue
        zero = _FORMS[measure.form](0)
        for each in (value.workloads for value in series.values()):
            zeros = [workload for workload, number in each.items() if number == zero]
            if 0 < len(zeros) < len(each):
                yield (
                    f"the measure {name} is 0 on {', '.join(zeros)}, and so is its geometric mean; "
                    'give it reduce = "mean"'
                )


def _all_cells(study: Study, size: str) -> dict[str, list[_Cell]]:
    cells = {name: list(_cells(study, size, it)) for name, it in study.measures.items()}
    return {
        name: own
        for name, own in cells.items()
        if own and cells[study.measures[name].minus or name]
    }


def _measured(
    study: Study, name: str, cells: Mapping[str, list[_Cell]], results: Mapping[Point, Document]
) -> Series:
    measure = study.measures[name]
    with study.plan.root["measures"][name].blaming():
        series = _series(measure, cells[name], results)
    if not measure.minus:
        return series
    return _subtract(measure, series, _measured(study, measure.minus, cells, results))


def _errors(
    study: Study, name: str, cells: Mapping[str, list[_Cell]], results: Mapping[Point, Document]
) -> Series:
    def flat(runs: Mapping[Point, Document]) -> dict[tuple[str, str | None], float]:
        return {
            (step, workload): number
            for step, value in _measured(study, name, cells, runs).items()
            for workload, number in [(None, value.overall), *value.workloads.items()]
        }

    used = _points([*cells[name], *cells.get(study.measures[name].minus or "", [])])
    found = estimates.propagate(flat, {at: results[at] for at in used})
    return {
        step: Value(
            found.get((step, None), 0),
            {workload: found.get((step, workload), 0) for workload in value.workloads},
        )
        for step, value in _measured(study, name, cells, results).items()
    }


def _points(cells: list[_Cell]) -> Iterator[Point]:
    yield from (cell.dividend[0] for cell in cells)
    yield from (cell.divisor[0] for cell in cells if cell.divisor)


def _cells(study: Study, size: str, measure: Measure) -> Iterator[_Cell]:
    plan, scale = study.plan, study.plan.size(size)
    if {measure.variant, measure.over, measure.axis} & set(scale.skip):
        return
    usual = [label for label in scale.workloads if not label.startswith("_")]
    workloads = [label for label in measure.workloads or usual if label in scale.workloads]
    steps = plan.axes[measure.axis].steps if measure.axis else {"": {}}
    for step, keys in steps.items():
        settings = settings_of(plan.keys, scale.keys, keys)
        for label, stat in measure.stats().items():
            for workload in workloads:
                above, below = (
                    point(study.lineup, scale.workloads[workload], variant, settings)
                    for variant in (measure.variant, measure.over or measure.variant)
                )
                over_stat = (measure.over_stat or stat).replace("{}", label)
                divisor = (below, over_stat) if measure.has_divisor() else None
                yield _Cell(f"{step} {label}".strip(), workload, (above, stat), divisor)


def _series(measure: Measure, cells: list[_Cell], results: Mapping[Point, Document]) -> Series:
    def read(where: tuple[Point, str]) -> float:
        at, stat = where
        try:
            return float(Statistics(results[at]["stats"])[stat])
        except InputError as error:
            raise InputError(f"{' '.join(at.command)} under {at.scheme}: {error}") from error

    steps: dict[str, dict[str, float]] = {}
    for cell in cells:
        # A share of nothing has no value, so it stays out of the mean.
        if divisor := read(cell.divisor) if cell.divisor else 1.0:
            value = read(cell.dividend) / divisor / measure.unit
            steps.setdefault(cell.step, {})[cell.workload] = value
    return {step: _reduced(measure, values) for step, values in steps.items()}


def _reduced(measure: Measure, values: dict[str, float]) -> Value:
    """Only ratios have a geometric mean. The others come after the form, which a cut reverses."""
    form = _FORMS[measure.form]
    each = {workload: form(value) for workload, value in values.items()}
    if measure.reduce == "geomean":
        return Value(form(geometric_mean(list(values.values()))), each)
    return Value(_REDUCTIONS[measure.reduce](list(each.values())), each)


def _subtract(measure: Measure, series: Series, other: Series) -> Series:
    def difference(value: Value, taken: Value) -> Value:
        shared = (name for name in value.workloads if name in taken.workloads)
        each = {name: value.workloads[name] - taken.workloads[name] for name in shared}
        if measure.reduce == "geomean" or not each:
            return Value(value.overall - taken.overall, each)
        return Value(_REDUCTIONS[measure.reduce](list(each.values())), each)

    return {step: difference(value, other[step]) for step, value in series.items() if step in other}
