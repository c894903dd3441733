"""The section of a report about one machine."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from sealsim import baselines, diagnosis, estimates
from sealsim.glossary import declared, of_crates
from sealsim.plotting import Chart
from sealsim.quantities import geometric_mean, in_order, number_text, size_text, time_text
from sealsim.reports.blocks import Block, Section, Table
from sealsim.reports.comparison import Comparison, Variant
from sealsim.results import CRASHES, OUTCOMES, Document

_MEAN = "geometric mean"
_METRICS = {"slowdown": "slowdown", "kernel_slowdown": "kernel slowdown"}
#: For each workload in the table of kernels, and the bars of one figure.
_MOST_KERNELS, _MOST_BARS = 10, 120
_Series = dict[str, dict[str, float]]


def section(runs: Comparison) -> Section:
    note = f"Slowdowns are against {runs.baseline}."
    if runs.axes:
        note += f" Unless a figure says otherwise, it has {runs.describe(runs.base)}."
    note = " ".join([note, *_cautions(runs)])
    makers = (
        _baselines,
        _slowdowns,
        _times,
        _traffic,
        _sensitivity,
        _kernels,
        _checks,
        _own_statistics,
        _points,
        _config,
    )
    blocks = [block for make in makers for block in make(runs)]
    if estimates.any_in(run for _, run in _every(runs)):
        blocks = [replace(block, charts=_as_estimates(block.charts)) for block in blocks]
    return Section(runs.machine, f"On {runs.machine}", note, blocks)


def _as_estimates(charts: dict[str, Chart]) -> dict[str, Chart]:
    return {name: replace(chart, is_estimate=True) for name, chart in charts.items()}


def _cautions(runs: Comparison) -> Iterator[str]:
    work: dict[str, set[float]] = {}
    sampled = {}
    for (workload, *_), run in _every(runs):
        stats = run["stats"]
        if declared("seconds") in stats:
            work.setdefault(workload, set()).add(
                stats.get(declared("warp_instructions"), stats.get(declared("instructions")))
            )
        if stats.get(declared("sample.fraction"), 1) < 1:
            sampled[workload] = f"{stats['sample.fraction']:.1%} of {workload}"
    if changed := [name for name, counts in work.items() if len(counts) > 1]:
        yield f"Caution: the instructions differ between the points of {', '.join(changed)}."
    if sampled:
        yield f"Only a sample was counted: {', '.join(sampled.values())}."
    if estimates.any_in(run for _, run in _every(runs)):
        yield estimates.NOTE


def _baselines(runs: Comparison) -> Iterator[Block]:
    rows = [[*name[:-1], *baselines.row(run)] for name, run in _every(runs) if "unprotected" in run]
    names = ["workload", *runs.axes]
    if rows:
        table = Table([*names, *baselines.HEADINGS], rows, len(names) + 1)
        yield Block("Cost and protection", baselines.NOTE, tables=[table])


def _slowdowns(runs: Comparison) -> Iterator[Block]:
    charts, tables, notes = {}, [], []
    for metric, words in _METRICS.items():
        series = {name: own for name, own in _values(runs, runs.base, metric).items() if own}
        if not series:
            continue
        shared = _shared(list(series.values()))
        workloads = list(dict.fromkeys(name for values in series.values() for name in values))
        mean = _MEAN
        while mean in workloads:
            mean += " of all"
        for values in series.values():
            values |= {mean: _mean(values, shared)} if shared else {}
        groups = [*workloads, mean] if shared else workloads
        errors = _errors(runs, metric)
        rows = [
            [name, *(_ratio(own.get(name), errors[s].get(name)) for s, own in series.items())]
            for name in groups
        ]
        tables.append(Table([words, *series], rows))
        shown = [*workloads[: _MOST_BARS // len(series)], *[mean] * (len(workloads) > 1)]
        series = {s: {g: own[g] for g in shown if g in own} for s, own in series.items()}
        title = f"{words.capitalize()} on {runs.machine}"
        if not set(workloads) <= set(shown):
            title += f" (the first {len(shown) - 1} of {len(workloads)}, and the mean of all)"
        chart = _ratio_chart(title, series, f"{words} over {runs.baseline}")
        charts[metric] = replace(chart, errors=errors)
        if left_out := [name for name in runs.at(runs.base) if name not in shared]:
            notes = [f"The mean leaves out what lacks a result: {', '.join(left_out)}."]
    if charts:
        yield Block("Slowdown", "".join(notes), charts, tables)


def _times(runs: Comparison) -> Iterator[Block]:
    parts: _Series = {}
    rows = []
    for label, run in _labelled(runs):
        own, slowdown = diagnosis.time_parts(run), run["stats"].get(declared("slowdown"))
        if slowdown and (whole := sum(own.values())):
            for part, amount in own.items():
                parts.setdefault(part, {})[label] = slowdown * amount / whole
            stats = run["stats"]
            total = time_text(whole) if declared("seconds") in stats else f"{whole:,} instructions"
            busy = [diagnosis.busiest(stats, prefix) for prefix in ("busy.", "kernel_busy.")]
            rows.append([label, *busy, total])
    if rows:
        used = {part: values for part, values in parts.items() if any(values.values())}
        title, axis = f"Where the time went on {runs.machine}", f"time over {runs.baseline}'s"
        headings = ["run", "busiest resource", "busiest in kernels", "time"]
        yield Block(
            "Where the time went",
            _cut(rows),
            {"time": Chart(title, _first(used, rows), axis, kind="rows", reference=1)},
            [_without_blanks(Table(headings, rows, 3, "The busiest resources"))],
        )


def _traffic(runs: Comparison) -> Iterator[Block]:
    split = {label: diagnosis.traffic_parts(run["stats"]) for label, run in _labelled(runs)}
    split = {label: parts for label, parts in split.items() if parts}
    kinds = list(dict.fromkeys(kind for parts in split.values() for kind in parts))
    shares: _Series = {kind: {} for kind in kinds}
    rows = []
    for label, parts in split.items():
        total = sum(parts.values())
        for kind in kinds:
            shares[kind][label] = 100 * parts.get(kind, 0) / total
        rows.append([label, *(size_text(parts.get(kind, 0)) for kind in kinds), size_text(total)])
    if rows:
        title = f"Where the security traffic went on {runs.machine}"
        chart = Chart(title, _first(shares, rows), "% of the run's security traffic", kind="rows")
        table = Table(["run", *kinds, "all"], rows, summary="In bytes")
        yield Block("Where the security traffic went", _cut(rows), {"traffic": chart}, [table])


def _sensitivity(runs: Comparison) -> Iterator[Block]:
    for place, (key, steps) in enumerate(runs.axes.items()):
        variants = {
            step: (*runs.base[:place], step, *runs.base[place + 1 :]) for step in in_order(steps)
        }
        charts, tables, note = {}, [], ""
        for metric, words in _METRICS.items():
            cells = {
                (scheme, step): values
                for step, variant in variants.items()
                for scheme, values in _values(runs, variant, metric).items()
                if values
            }
            shared, found = _shared(list(cells.values())), dict.fromkeys(step for _, step in cells)
            if len(found) < 2 or not shared:
                continue
            series: _Series = {}
            for (scheme, step), values in cells.items():
                series.setdefault(scheme, {})[step] = _mean(values, shared)
            title, axis = f"{words.capitalize()} against {key}", f"{words}, {_MEAN}"
            charts[f"{metric}-by-{key}"] = _ratio_chart(title, series, axis, key)
            rows = [[step, *(_ratio(own.get(step)) for own in series.values())] for step in found]
            tables.append(Table([key, *series], rows, summary=f"The values of the {words}"))
            note = f"Means over what has a result at every step: {', '.join(shared)}."
        if charts:
            yield Block(f"Sensitivity to {key}", note, charts, tables)


def _kernels(runs: Comparison) -> Iterator[Block]:
    rows = []
    for workload, own in runs.at(runs.base).items():
        kernels = {
            scheme: {str(kernel["name"]): kernel["stats"] for kernel in run.get("kernels", [])}
            for scheme, run in own.items()
        }
        base = kernels.get(runs.baseline, {})
        for name in sorted(base, key=lambda name: -base[name]["kernel_seconds"])[:_MOST_KERNELS]:
            others = [kernels.get(scheme, {}).get(name, {}) for scheme in runs.schemes]
            cost = [f"{base[name]['launches']:,}", time_text(base[name]["kernel_seconds"])]
            rows.append(
                [
                    workload,
                    name,
                    *cost,
                    *(_ratio(k.get(declared("kernel_slowdown"))) for k in others),
                ]
            )
    if rows:
        headings = ["workload", "kernel", "launches", f"time under {runs.baseline}", *runs.schemes]
        summary = f"The slowdown of each workload's {_MOST_KERNELS} longest kernels"
        yield Block("Kernels", tables=[Table(headings, rows, 2, summary)])


def _checks(runs: Comparison) -> Iterator[Block]:
    attacks, crashes = [], []
    for name, run in _every(runs):
        if tallies := run.get("attacks"):
            attacks.append([*name, *(f"{sum(t[n] for t in tallies):,}" for n in OUTCOMES)])
        if counts := run.get("crashes"):
            crashes.append([*name, *(f"{counts[n]:,}" for n in CRASHES)])
    names = ["workload", *runs.axes, "scheme"]
    for title, columns, rows in (
        ("Attacks", OUTCOMES, attacks),
        ("Crashes", CRASHES.values(), crashes),
    ):
        if rows:
            headings = [*names, *columns]
            yield Block(title, tables=[Table(headings, rows, len(names))])


def _own_statistics(runs: Comparison) -> Iterator[Block]:
    found = of_crates(runs.statistics, (run for _, run in _every(runs)))
    if not found:
        return
    rows = [
        [*name, *(number_text(run["stats"].get(statistic)) for statistic in found)]
        for name, run in _every(runs)
        if found.keys() & run["stats"].keys()
    ]
    names = ["workload", *runs.axes, "scheme"]
    meanings = [[name, entry.unit, entry.meaning] for name, entry in found.items()]
    tables = [
        Table([*names, *found], rows, len(names)),
        Table(["statistic", "unit", "meaning"], meanings, 3),
    ]
    yield Block("Your schemes' own statistics", tables=tables)


def _points(runs: Comparison) -> Iterator[Block]:
    rows = [
        [
            *name,
            str(run.get("error") or ""),
            time_text(run["stats"]["seconds"]) if declared("seconds") in run["stats"] else "",
            *(_ratio(run["stats"].get(declared(metric))) for metric in _METRICS),
        ]
        for name, run in _every(runs)
    ]
    names = ["workload", *runs.axes, "scheme", "error"]
    table = Table([*names, "time", *_METRICS.values()], rows, len(names), f"{len(rows):,} points")
    yield Block("Every point", tables=[_without_blanks(table)])


def _config(runs: Comparison) -> Iterator[Block]:
    varied = [[key, ", ".join(values)] for key, values in runs.axes.items()]
    fixed = [list(item) for item in runs.fixed.items()]
    tables = [
        Table(["key that varies", "values"], varied, 2),
        Table(["key", "value"], fixed, 2, f"{len(fixed)} keys with one value"),
    ]
    if varied or fixed:
        yield Block("Configuration", tables=[table for table in tables if table.rows])


def _values(runs: Comparison, variant: Variant, metric: str) -> _Series:
    """For each scheme, and then for each workload that has it."""
    found = runs.at(variant)
    return {
        scheme: {
            workload: float(own[scheme]["stats"][metric])
            for workload, own in found.items()
            if scheme in own and declared(metric) in own[scheme]["stats"]
        }
        for scheme in runs.schemes
    }


def _errors(runs: Comparison, metric: str) -> _Series:
    """Those of the values that the main figures show."""
    errors: _Series = {scheme: {} for scheme in runs.schemes}
    for workload, own in runs.at(runs.base).items():
        for scheme in errors.keys() & own.keys():
            if error := estimates.errors(own[scheme]).get(metric):
                errors[scheme][workload] = float(error)
    return errors


def _shared(cells: list[dict[str, float]]) -> list[str]:
    """Means can be compared only over the same workloads."""
    return [name for name in (cells[0] if cells else []) if all(name in cell for cell in cells)]


def _mean(values: Mapping[str, float], workloads: list[str]) -> float:
    return geometric_mean([values[name] for name in workloads])


def _ratio_chart(title: str, series: _Series, axis: str, key: str = "") -> Chart:
    values = [value for own in series.values() for value in own.values()]
    is_wide = min(values) > 0 and max(values) > 10 * min(values)
    return Chart(title, series, axis, key, "lines" if key else "bars", is_wide, reference=1)


def _labelled(runs: Comparison) -> Iterator[tuple[str, Document]]:
    for workload, own in runs.at(runs.base).items():
        yield from ((f"{workload}: {scheme}", run) for scheme, run in own.items())


def _every(runs: Comparison) -> Iterator[tuple[list[str], Document]]:
    for (workload, variant), own in runs.runs.items():
        yield from (([workload, *variant, scheme], run) for scheme, run in own.items())


def _first(series: _Series, rows: list[list[str]]) -> _Series:
    labels = [row[0] for row in rows[:_MOST_BARS]]
    return {part: {name: own.get(name, 0) for name in labels} for part, own in series.items()}


def _cut(rows: list[list[str]]) -> str:
    return f"The figure has the first {_MOST_BARS} runs." if len(rows) > _MOST_BARS else ""


def _without_blanks(table: Table) -> Table:
    kept = [index for index in range(len(table.headings)) if any(row[index] for row in table.rows)]
    headings, *rows = ([row[index] for index in kept] for row in (table.headings, *table.rows))
    return Table(headings, rows, sum(index < table.text_columns for index in kept), table.summary)


def _ratio(value: float | None, error: float | None = None) -> str:
    margin = f" ±{error:.3f}" if error else ""
    return "" if value is None else f"{value:.3f}{margin}"
