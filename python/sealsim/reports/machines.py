"""The section of a report about one machine."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from sealsim import advice, baselines, diagnosis, estimates
from sealsim.glossary import declared, of_crates
from sealsim.plotting.chart import Chart, Series
from sealsim.quantities import magnitude, number_text, size_text, time_text
from sealsim.reports import breakdowns, findings, ratios
from sealsim.reports.blocks import Block, Section, Table
from sealsim.reports.cases import variant_text
from sealsim.reports.comparison import Comparison
from sealsim.reports.ratios import Ratios
from sealsim.results import CRASHES, OUTCOMES, Document

_MEAN = "geometric mean"
_METRICS = {"slowdown": "slowdown", "kernel_slowdown": "kernel slowdown"}
#: For each workload in the table of kernels, and the bars of one figure.
_MOST_KERNELS, _MOST_BARS = 10, 72
_Maker = Callable[[Comparison], Iterator[Block]]


def section(runs: Comparison, makers: Sequence[_Maker] = ()) -> Section:
    note = f"Slowdowns are against {runs.baseline}."
    if runs.axes:
        note += f" Unless a figure says otherwise, it has {runs.describe(runs.base)}."
    note = " ".join([note, *_cautions(runs), *_variants(runs)])
    makers = makers or (
        protection,
        _slowdowns,
        causes,
        _times,
        _traffic,
        _sensitivity,
        _kernels,
        checks,
        _own_statistics,
        _points,
        config,
    )
    blocks = [block for make in makers for block in make(runs)]
    if estimates.any_in(run for _, run in runs.every()):
        blocks = [replace(block, charts=_as_estimates(block.charts)) for block in blocks]
    return Section(runs.machine, f"On {runs.machine}", note, blocks, findings.of_machine(runs))


def mean_note(runs: Comparison, found: Ratios) -> str:
    left_out = [name for name in runs.at(runs.base) if name not in found.shared]
    if found.mean and left_out:
        return f"The mean leaves out what lacks a result: {', '.join(left_out)}."
    return ""


def over(workloads: list[str], kind: str = "arithmetic") -> str:
    names = ", ".join(workloads)
    return f"the {kind} mean of {names}" if len(workloads) > 1 else f"the value for {names}"


def coverage(means: Mapping[str, str]) -> str:
    """Says what each of some figures is the mean of, since a workload may lack one of them."""
    subjects: dict[str, list[str]] = {}
    for subject, mean in means.items():
        subjects.setdefault(mean, []).append(subject)
    return " ".join(f"For {' and '.join(names)}, it gives {it}." for it, names in subjects.items())


def _variants(runs: Comparison) -> Iterator[str]:
    for label, run in {name[-1]: run for name, run in runs.every()}.items():
        if run.get("keys"):
            yield f"{label} is {variant_text(run)}."


def _as_estimates(charts: dict[str, Chart]) -> dict[str, Chart]:
    return {name: replace(chart, is_estimate=True) for name, chart in charts.items()}


def _cautions(runs: Comparison) -> Iterator[str]:
    shown = runs.at(runs.base)
    if absent := dict.fromkeys(name for name, _ in runs.runs if name not in shown):
        yield f"Caution: that leaves out {', '.join(absent)}, which ran only with other keys."
    work: dict[tuple[str, str], set[float]] = {}
    sampled = {}
    for (workload, *_), run in runs.every():
        stats = run["stats"]
        if declared("seconds") in stats:
            # An axis may change the arguments on purpose.
            args = repr(run.get("workload", {}).get("args"))
            work.setdefault((workload, args), set()).add(
                stats.get(declared("warp_instructions"), stats.get(declared("instructions")))
            )
        if stats.get(declared("sample.fraction"), 1) < 1:
            sampled[workload] = f"{stats['sample.fraction']:.1%} of {workload}"
    if changed := dict.fromkeys(name for (name, _), counts in work.items() if len(counts) > 1):
        yield f"Caution: the instructions differ between the points of {', '.join(changed)}."
    if sampled:
        yield f"Only a sample was counted: {', '.join(sampled.values())}."
    if estimates.any_in(run for _, run in runs.every()):
        yield estimates.NOTE


def protection(runs: Comparison) -> Iterator[Block]:
    found = [(name, baselines.row(run)) for name, run in runs.every() if "unprotected" in run]
    names = ["workload", *runs.axes]
    if found:
        rows = [[*name[:-1], *cells.values()] for name, cells in found]
        table = Table([*names, *found[0][1]], rows, len(names) + 1, name="protection")
        yield Block("Cost and protection", baselines.NOTE, tables=[table])


def _slowdowns(runs: Comparison) -> Iterator[Block]:
    for metric, words in _METRICS.items():
        found = ratios.by_workload(runs, metric, _MEAN)
        if not found.series:
            continue
        groups, note = found.groups(), mean_note(runs, found)
        if len(groups) > (most := max(_MOST_BARS // len(found.series), 2)):
            groups = [*groups[: most - 1], found.mean or groups[most - 1]]
            note += " The figure has only the first workloads. The table and the mean have all."
        chart = _ratio_chart(
            words, found, f"{words.replace('slowdown', runs.cost)} over {runs.baseline}'s"
        )
        chart = replace(chart, series=found.only(groups))
        if len(groups) == 1:
            series, errors = map(ratios.turned, (found.series, found.errors))
            chart = replace(chart, series=series, errors=errors)
        table = Table(["workload", *found.series], found.rows(), summary="The values")
        yield Block(words.capitalize(), note.strip(), {metric: chart}, [table])


def causes(runs: Comparison) -> Iterator[Block]:
    """For scripts, whose calls say why a scheme adds time."""
    for workload, own in runs.at(runs.base).items():
        base = own.get(runs.baseline)
        if base is None or not advice.has_causes(base):
            continue
        parts = {name: advice.by_cause(own[name], base) for name in runs.schemes if name in own}
        series = {
            name: {part.cause: part.seconds * 1e3 for part in each}
            for name, each in parts.items()
            if each
        }
        if series:
            title = f"What adds time to {workload}"
            chart = Chart(title, series, "added time (ms)")
            if len(series) == 1:
                title = f"What {next(iter(series))} adds to {workload}"
                chart = Chart(title, {"": next(iter(series.values()))}, chart.y_label, kind="rows")
            rows = [
                [name, part.cause, f"{part.calls:,}", f"{part.seconds * 1e3:,.3f}"]
                for name, each in parts.items()
                for part in each
            ]
            name = "causes" if len(runs.at(runs.base)) == 1 else f"causes-{workload}"
            table = Table(["scheme", "cause", "calls", "added (ms)"], rows, 2, "The values", name)
            yield Block(title, charts={name: chart}, tables=[table])


def _times(runs: Comparison) -> Iterator[Block]:
    found = breakdowns.time(runs)
    parts: Series = {kind: {} for kind in breakdowns.kinds(found)}
    rows = []
    for workload, own in runs.at(runs.base).items():
        for scheme, split in found.get(workload, {}).items():
            label, stats = f"{workload}: {scheme}", own[scheme]["stats"]
            for kind, values in parts.items():
                values[label] = split.get(kind, 0)
            whole = sum(diagnosis.time_parts(own[scheme]).values())
            total = time_text(whole) if declared("seconds") in stats else f"{whole:,} instructions"
            busy = [diagnosis.busiest(stats, prefix) for prefix in ("busy.", "kernel_busy.")]
            rows.append([label, *busy, total])
    if rows:
        title, axis = "Where the time went", f"{runs.cost} over {runs.baseline}'s"
        headings = ["run", "busiest resource", "busiest in kernels", "time"]
        yield Block(
            title,
            _cut(rows),
            {"time": Chart(title, _first(parts, rows), axis, kind="rows", reference=1)},
            [_without_blanks(Table(headings, rows, 3, "The busiest resources"))],
        )


def _traffic(runs: Comparison) -> Iterator[Block]:
    split = {label: diagnosis.traffic_parts(run["stats"]) for label, run in _labelled(runs)}
    split = {label: parts for label, parts in split.items() if parts}
    kinds = list(dict.fromkeys(kind for parts in split.values() for kind in parts))
    most = max((sum(parts.values()) for parts in split.values()), default=0)
    unit = size_text(most).partition(" ")[2]
    amounts: Series = {kind: {} for kind in kinds}
    rows = []
    for label, parts in split.items():
        for kind in kinds:
            amounts[kind][label] = parts.get(kind, 0) / (magnitude(f"1{unit}") or 1)
        sizes = [*(parts.get(kind, 0) for kind in kinds), sum(parts.values())]
        rows.append([label, *map(size_text, sizes)])
    if rows:
        title = "Where the security traffic went"
        chart = Chart(title, _first(amounts, rows), unit, kind="rows")
        table = Table(["run", *kinds, "all"], rows, summary="The values")
        yield Block(title, _cut(rows), {"traffic": chart}, [table])


def _sensitivity(runs: Comparison) -> Iterator[Block]:
    for axis in runs.axes:
        charts, tables, covered = {}, [], {}
        for metric, words in _METRICS.items():
            if not (found := ratios.along(runs, axis, metric)):
                continue
            covered[f"the {words}"] = over(found.shared, "geometric")
            label = f"{words}, {_MEAN}" if len(found.shared) > 1 else words
            charts[f"{metric}-by-{axis}"] = _ratio_chart(words, found, label, runs.axis_names[axis])
            summary = f"The values of the {words}"
            tables.append(Table([axis, *found.series], found.rows(), summary=summary))
        if charts:
            yield Block(f"Sensitivity to {axis}", coverage(covered), charts, tables)


def _kernels(runs: Comparison) -> Iterator[Block]:
    rows = []
    for workload, own in runs.at(runs.base).items():
        kernels = {
            scheme: {str(kernel["name"]): kernel for kernel in run.get("kernels", [])}
            for scheme, run in own.items()
        }
        base = {name: it["stats"] for name, it in kernels.get(runs.baseline, {}).items()}
        for name in sorted(base, key=lambda name: -base[name]["kernel_seconds"])[:_MOST_KERNELS]:
            others = [kernels.get(scheme, {}).get(name, {"stats": {}}) for scheme in runs.schemes]
            cost = [f"{base[name]['launches']:,}", time_text(base[name]["kernel_seconds"])]
            rows.append(
                [
                    workload,
                    name,
                    *cost,
                    *(_with_error(kernel, "kernel_slowdown") for kernel in others),
                ]
            )
    if rows:
        headings = ["workload", "kernel", "launches", f"time under {runs.baseline}", *runs.schemes]
        summary = f"The slowdown of each workload's {_MOST_KERNELS} longest kernels"
        yield Block("Kernels", tables=[Table(headings, rows, 2, summary)])


def checks(runs: Comparison) -> Iterator[Block]:
    attacks, crashes = [], []
    for name, run in runs.every():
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
            yield Block(title, tables=[Table(headings, rows, len(names), name=title.lower())])


def _own_statistics(runs: Comparison) -> Iterator[Block]:
    found = of_crates(runs.statistics, (run for _, run in runs.every()))
    if not found:
        return
    rows = [
        [*name, *(number_text(run["stats"].get(statistic)) for statistic in found)]
        for name, run in runs.every()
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
            *(_with_error(run, metric) for metric in _METRICS),
        ]
        for name, run in runs.every()
    ]
    names = ["workload", *runs.axes, "scheme", "error"]
    table = Table([*names, "time", *_METRICS.values()], rows, len(names), f"{len(rows):,} points")
    yield Block("Every point", tables=[_without_blanks(table)])


def config(runs: Comparison) -> Iterator[Block]:
    varied = [[key, ", ".join(values)] for key, values in runs.axes.items()]
    fixed = [list(item) for item in runs.fixed.items()]
    tables = [
        Table(["key that varies", "values"], varied, 2),
        Table(["key", "value"], fixed, 2, f"{len(fixed)} keys with one value"),
    ]
    if varied or fixed:
        yield Block("Configuration", tables=[table for table in tables if table.rows])


def _ratio_chart(title: str, found: Ratios, axis: str, key: str = "") -> Chart:
    kind: Literal["lines", "bars"] = "lines" if key else "bars"
    return Chart(title, found.series, axis, key, kind, found.is_wide(), 1, errors=found.errors)


def _with_error(counted: Document, name: str) -> str:
    return ratios.text(counted["stats"].get(declared(name)), estimates.errors(counted).get(name))


def _labelled(runs: Comparison) -> Iterator[tuple[str, Document]]:
    for workload, own in runs.at(runs.base).items():
        yield from ((f"{workload}: {scheme}", run) for scheme, run in own.items())


def _first(series: Series, rows: list[list[str]]) -> Series:
    labels = [row[0] for row in rows[:_MOST_BARS]]
    return {part: {name: own.get(name, 0) for name in labels} for part, own in series.items()}


def _cut(rows: list[list[str]]) -> str:
    return f"The figure has the first {_MOST_BARS} runs." if len(rows) > _MOST_BARS else ""


def _without_blanks(table: Table) -> Table:
    kept = [index for index in range(len(table.headings)) if any(row[index] for row in table.rows)]
    headings, *rows = ([row[index] for index in kept] for row in (table.headings, *table.rows))
    return Table(headings, rows, sum(index < table.text_columns for index in kept), table.summary)
