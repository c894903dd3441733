"""What each scheme costs against the baseline, and the means of that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import hypot

from sealsim import estimates
from sealsim.glossary import declared
from sealsim.plotting.chart import Series
from sealsim.quantities import geometric_mean, in_order
from sealsim.reports.comparison import Comparison
from sealsim.reports.merging import Step


@dataclass(frozen=True)
class Ratios:
    """One metric, for each scheme and then each group."""

    series: Series
    errors: Series
    #: The workloads that have a result in every series. Only means over those can be compared.
    shared: list[str]
    #: The name of the last group, if it is the geometric mean.
    mean: str | None = None

    def groups(self) -> list[str]:
        """With any mean last."""
        names = dict.fromkeys(name for own in self.series.values() for name in own)
        return sorted(names, key=lambda name: name == self.mean)

    def only(self, groups: Sequence[str]) -> Series:
        found = {s: {g: own[g] for g in groups if g in own} for s, own in self.series.items()}
        return {scheme: own for scheme, own in found.items() if own}

    def text(self, scheme: str, group: str) -> str:
        return text(self.series[scheme].get(group), self.errors.get(scheme, {}).get(group))

    def rows(self) -> list[list[str]]:
        return [[name, *(self.text(it, name) for it in self.series)] for name in self.groups()]

    def is_wide(self) -> bool:
        """Whether it needs a logarithmic axis."""
        values = [value for own in self.series.values() for value in own.values()]
        return min(values) > 0 and max(values) > 10 * min(values)


def by_workload(runs: Comparison, metric: str, mean: str) -> Ratios:
    """At the first step. One workload has no mean."""
    found = _at(runs, runs.base, metric)
    if len(found.shared) < 2:
        return found
    while mean in found.groups():
        mean += " of all"
    series = {name: own | {mean: _mean(own, found.shared)} for name, own in found.series.items()}
    errors = {
        name: own | {mean: _mean_error(found, name, found.shared)}
        for name, own in found.errors.items()
    }
    return Ratios(series, errors, found.shared, mean)


def along(runs: Comparison, axis: str, metric: str) -> Ratios | None:
    """The mean at each step of an axis, with the others at their first, if that is a curve."""
    place = list(runs.axes).index(axis)
    steps = {
        name: _at(runs, (*runs.base[:place], name, *runs.base[place + 1 :]), metric)
        for name in in_order(runs.axes[axis])
    }
    steps = {name: found for name, found in steps.items() if found.series}
    shared = _shared([own for found in steps.values() for own in found.series.values()])
    if len(steps) < 2 or not shared:
        return None
    series: Series = {}
    errors: Series = {}
    for name, found in steps.items():
        for scheme, own in found.series.items():
            series.setdefault(scheme, {})[name] = _mean(own, shared)
            if scheme in found.errors:
                errors.setdefault(scheme, {})[name] = _mean_error(found, scheme, shared)
    return Ratios(series, errors, shared)


def turned(series: Series) -> Series:
    """One workload's schemes go along the axis, and need no legend."""
    found: Series = {}
    for scheme, own in series.items():
        for workload, value in own.items():
            found.setdefault(workload, {})[scheme] = value
    return found


def text(value: float | None, error: float | None = None, digits: int = 3) -> str:
    margin = f" ±{error:.{digits}f}" if error else ""
    return "" if value is None else f"{value:.{digits}f}{margin}"


def _at(runs: Comparison, step: Step, metric: str) -> Ratios:
    """A slowdown is a ratio already. Any other statistic is divided by the baseline's."""
    series: Series = {scheme: {} for scheme in runs.schemes}
    errors: Series = {}
    for workload, own in runs.at(step).items():
        base = own.get(runs.baseline, {"stats": {}})
        for scheme in (name for name in runs.schemes if name in own):
            value = own[scheme]["stats"].get(declared(metric))
            error = estimates.share(own[scheme], metric)
            if value is not None and not metric.endswith("slowdown"):
                divisor = base["stats"].get(metric)
                value = value / divisor if divisor else None
                error = hypot(error, estimates.share(base, metric)) * (own[scheme] is not base)
            if value is not None:
                series[scheme][workload] = float(value)
                if error:
                    errors.setdefault(scheme, {})[workload] = value * error
    series = {scheme: own for scheme, own in series.items() if own}
    return Ratios(series, errors, _shared(list(series.values())))


def _shared(cells: list[dict[str, float]]) -> list[str]:
    return [name for name in (cells[0] if cells else []) if all(name in cell for cell in cells)]


def _mean(values: Mapping[str, float], workloads: list[str]) -> float:
    return geometric_mean([values[name] for name in workloads])


def _mean_error(found: Ratios, scheme: str, workloads: list[str]) -> float:
    """The workloads' errors are independent."""
    values, errors = found.series[scheme], found.errors[scheme]
    shares = (errors[name] / values[name] for name in workloads if name in errors)
    return _mean(values, workloads) * hypot(*shares) / len(workloads)
