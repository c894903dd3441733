"""The section about one machine, as figures and tables for a paper."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from sealsim import baselines, diagnosis
from sealsim.glossary import declared
from sealsim.labels import capitalised, spaced
from sealsim.plotting.chart import Chart, Series
from sealsim.plotting.paper import MOST_BARS, MOST_STACKS
from sealsim.quantities import size_text
from sealsim.reports import breakdowns, machines, ratios
from sealsim.reports.blocks import Block, Section, Table
from sealsim.reports.breakdowns import Breakdown, Parts
from sealsim.reports.comparison import Comparison
from sealsim.results import OUTCOMES

_MEAN = "Geomean"
_METRICS = {"ipc": "Normalised IPC", "slowdown": "Normalised {cost}"}
#: For each: its parts, its heading, its axis, and what its caption should say.
_BREAKDOWNS = {
    "time": (
        breakdowns.time,
        "Where the time goes",
        "Normalised {cost}",
        "Each run's {cost} over that of {baseline}.",
    ),
    "traffic": (
        breakdowns.traffic,
        "Security traffic",
        "Security traffic (% of data traffic)",
        "The bytes that exist only for protection, in memory and on links, over the bytes that "
        "memory moves with no protection.",
    ),
    "energy": (
        breakdowns.energy,
        "Energy",
        "Normalised memory energy",
        "The energy of the memory system and its protection, without the cores, over that of "
        "{baseline}.",
    ),
}


def section(runs: Comparison) -> Section:
    figures = (_ratios, _causes, _breakdowns, _sensitivity, _attacks, _summary)
    return machines.section(runs, (*figures, _protection, _checks, machines.config))


def _ratios(runs: Comparison) -> Iterator[Block]:
    for metric, words in _metrics(runs):
        found = ratios.by_workload(runs, metric, _MEAN)
        if not found.series:
            continue
        names = [runs.names[scheme] for scheme in found.series]
        groups = found.groups()
        chart = Chart(words, {}, words, log=found.is_wide(), reference=1)
        charts = {}
        if len(groups) == 1:
            series, errors = (
                ratios.turned(_named(runs, it)) for it in (found.series, found.errors)
            )
            charts[metric] = replace(chart, series=series, errors=errors)
        else:
            for name, part in _shared_out(metric, groups, MOST_BARS // len(names)):
                charts[name] = replace(
                    chart,
                    y_label=_axis_label(words, names),
                    series=_named(runs, found.only(part)),
                    errors=_named(runs, found.errors),
                    mean=found.mean if found.mean in part else None,
                )
        what = "IPC" if metric == "ipc" else f"{runs.cost} for the whole run"
        note = f"Each scheme's {what}, over that of {runs.baseline}."
        note += " It counts only the kernels." * (metric == "ipc" and _has_kernels(runs))
        note += f" {machines.mean_note(runs, found)}"
        table = Table(["Workload", *names], found.rows(), summary="The values", name=metric)
        yield Block(words, note.strip(), _on_one_scale(charts), [table])


def _causes(runs: Comparison) -> Iterator[Block]:
    for block in machines.causes(runs):
        charts = {
            name: replace(
                chart,
                series={
                    runs.names.get(scheme, scheme): {capitalised(k): v for k, v in own.items()}
                    for scheme, own in chart.series.items()
                },
                y_label=capitalised(chart.y_label),
            )
            for name, chart in block.charts.items()
        }
        yield replace(block, charts=charts)


def _breakdowns(runs: Comparison) -> Iterator[Block]:
    for name, (split, title, axis, note) in _BREAKDOWNS.items():
        found = split(runs)
        if not (kinds := breakdowns.kinds(found)):
            continue
        if diagnosis.LINK_TRAFFIC in kinds:
            axis = axis.replace("data traffic", "data traffic in memory")
        chart = Chart(title, {}, axis.format(cost=runs.cost), kind="rows")
        charts = {}
        note = note.format(baseline=runs.baseline, cost=runs.cost)
        if means := breakdowns.means(found):
            rows = {runs.names[scheme]: parts for scheme, parts in means.items()}
            charts[name] = replace(chart, series=_stacked(kinds, rows))
            note += f" The first figure has {machines.over(breakdowns.shared(found))}."
        if len(found) > 1:
            charts |= _by_workload(runs, f"{name}-by-workload", found, chart)
        yield Block(title, note, charts)


def _by_workload(runs: Comparison, name: str, found: Breakdown, chart: Chart) -> dict[str, Chart]:
    charts = {}
    most = MOST_STACKS // (max(map(len, found.values())) + 1)
    for own, workloads in _shared_out(name, list(found), most):
        pairs = [(workload, scheme) for workload in workloads for scheme in found[workload]]
        stacks = {repr(pair): found[pair[0]][pair[1]] for pair in pairs}
        clusters = {repr(pair): (pair[0], runs.names[pair[1]]) for pair in pairs}
        series = _stacked(breakdowns.kinds(found), stacks)
        charts[own] = replace(chart, series=series, kind="stacks", clusters=clusters)
    return _on_one_scale(charts)


def _on_one_scale(parts: dict[str, Chart]) -> dict[str, Chart]:
    ends = [end for chart in parts.values() for end in chart.ends()]
    span = (min(ends), max(ends)) if len(parts) > 1 else ()
    return {name: replace(chart, span=span) for name, chart in parts.items()}


def _sensitivity(runs: Comparison) -> Iterator[Block]:
    for axis in runs.axes:
        charts, tables, covered, label = {}, [], {}, runs.axis_names[axis]
        for metric, words in _metrics(runs):
            if not (found := ratios.along(runs, axis, metric)):
                continue
            series, errors = (
                {name: {spaced(step): it for step, it in own.items()} for name, own in each.items()}
                for each in (_named(runs, found.series), _named(runs, found.errors))
            )
            name = f"{metric}-by-{axis}"
            charts[name] = Chart(
                words,
                series,
                _axis_label(words, series),
                label,
                "lines",
                found.is_wide(),
                errors=errors,
            )
            rows = [[spaced(step), *cells] for step, *cells in found.rows()]
            tables.append(Table([label, *series], rows, summary=words, name=name))
            covered[_subject(runs, metric)] = machines.over(found.shared, "geometric")
        if charts:
            yield Block(f"Sensitivity: {label}", machines.coverage(covered), charts, tables)


def _attacks(runs: Comparison) -> Iterator[Block]:
    counts: dict[str, Parts] = {}
    for own in runs.at(runs.base).values():
        for scheme, run in own.items():
            for tally in run.get("attacks", []):
                sums = counts.setdefault(runs.names[scheme], dict.fromkeys(OUTCOMES[1:], 0))
                sums |= {outcome: count + tally[outcome] for outcome, count in sums.items()}
    shares = {
        name: {outcome: 100 * count / whole for outcome, count in own.items()}
        for name, own in counts.items()
        if (whole := sum(own.values()))
    }
    if shares:
        # The worst outcome has the darkest colour.
        series = _stacked(["undetected", "harmless", "detected"], shares)
        remarks = {
            name: f"{counts[name]['undetected']:,} of {sum(counts[name].values()):,} undetected"
            for name in shares
        }
        chart = Chart("Attacks", series, "Share of attacks (%)", kind="rows", remarks=remarks)
        yield Block("Outcomes of the attacks", "Over all kinds of attack.", {"attacks": chart})


def _summary(runs: Comparison) -> Iterator[Block]:
    columns: dict[str, dict[str, str]] = {}
    covered = {}
    for metric in _METRICS:
        subject = _subject(runs, metric)
        found = ratios.by_workload(runs, metric, _MEAN)
        for group in [found.mean] if found.mean else found.shared:
            columns[capitalised(subject)] = {it: found.text(it, group) for it in found.series}
            covered[subject] = machines.over(found.shared, "geometric")
    for subject, split, heading, name, digits in (
        ("traffic", breakdowns.traffic(runs), "Traffic (%)", "security.bytes", 1),
        ("energy", breakdowns.energy(runs), "Energy", "energy.joules", 3),
    ):
        for scheme, parts in breakdowns.means(split).items():
            error = breakdowns.error_of_mean(runs, split, scheme, name)
            cell = ratios.text(sum(parts.values()), error, digits)
            columns.setdefault(heading, {})[scheme] = cell
            covered[subject] = machines.over(breakdowns.shared(split))
    columns["On chip"] = {
        scheme: size_text(run["stats"]["security.on_chip_bytes"])
        for own in runs.at(runs.base).values()
        for scheme, run in own.items()
        if declared("security.on_chip_bytes") in run["stats"]
    }
    columns = {heading: cells for heading, cells in columns.items() if cells}
    rows = [
        [runs.names[it], *(cells.get(it, "") for cells in columns.values())] for it in runs.schemes
    ]
    if columns:
        note = f"Each scheme's costs and its storage on chip. {machines.coverage(covered)}"
        yield Block("Summary", note, tables=[Table(["Scheme", *columns], rows, name="summary")])


def _protection(runs: Comparison) -> Iterator[Block]:
    rows = [
        [runs.names[scheme], ratios.text(run["stats"]["slowdown"]), run["unprotected"]]
        for own in runs.at(runs.base).values()
        for scheme, run in own.items()
        if "unprotected" in run
    ]
    if rows and len(runs.at(runs.base)) == 1:
        table = Table(["Scheme", "Time", "Does not protect against"], rows, 3, name="protection")
        yield Block("Cost and protection", baselines.NOTE, tables=[table])
    else:
        yield from machines.protection(runs)


def _checks(runs: Comparison) -> Iterator[Block]:
    for block in machines.checks(runs):
        (table,) = block.tables
        at = table.text_columns - 1
        rows = [[*row[:at], runs.names[row[at]], *row[at + 1 :]] for row in table.rows]
        headings = [capitalised(runs.axis_names.get(name, name)) for name in table.headings]
        yield replace(block, tables=[replace(table, headings=headings, rows=rows)])


def _metrics(runs: Comparison) -> Iterator[tuple[str, str]]:
    return ((metric, words.format(cost=runs.cost)) for metric, words in _METRICS.items())


def _subject(runs: Comparison, metric: str) -> str:
    return "IPC" if metric == "ipc" else runs.cost


def _axis_label(words: str, names: Collection[str]) -> str:
    """A single scheme has no legend to name it."""
    return f"{words} ({next(iter(names))})" if len(names) == 1 else words


def _has_kernels(runs: Comparison) -> bool:
    return any(declared("launches") in run["stats"] for _, run in runs.every())


def _shared_out(name: str, groups: list[str], most: int) -> Iterator[tuple[str, list[str]]]:
    """Among as few figures as hold them, evenly."""
    figures = -(-len(groups) // max(most, 1))
    for number in range(figures):
        start, end = (len(groups) * n // figures for n in (number, number + 1))
        yield (f"{name}-{number + 1}" if figures > 1 else name), groups[start:end]


def _named(runs: Comparison, series: Series) -> Series:
    return {runs.names[scheme]: values for scheme, values in series.items()}


def _stacked(kinds: list[str], stacks: dict[str, Parts]) -> Series:
    return {
        capitalised(kind): {name: parts.get(kind, 0) for name, parts in stacks.items()}
        for kind in kinds
    }
