"""The section of a report about one study."""

from dataclasses import fields, replace

from sealsim.citations import printed_name
from sealsim.labels import capitalised, spaced
from sealsim.plotting.chart import Chart, Series
from sealsim.reports import findings
from sealsim.reports.blocks import Block, Section, Table
from sealsim.reproduction import tables
from sealsim.results import Document


def section(study: Document, is_for_paper: bool) -> Section:
    verdicts = []
    if tables.has_ranges(study["claims"]):
        headings, rows = tables.headline_table(study["claims"])
        verdicts.append(Table(headings, rows, len(headings), name="headlines"))
    checks = study["trends"] + study["proportions"]
    for name, items, (headings, rows) in (
        ("claims", study["claims"], tables.claim_table(study["claims"])),
        ("checks", checks, (list(tables.CHECK_HEADINGS), list(map(tables.check_row, checks)))),
    ):
        if any(item["note"] for item in items):
            headings = [*headings, "note"]
            rows = [[*row, item["note"]] for row, item in zip(rows, items, strict=True)]
        verdicts += [Table(headings, rows, len(headings), name=name)] if rows else []
    title = "Against the paper" if tables.is_judged(study["claims"]) else "Measures"
    blocks = [Block(title, tables=verdicts)]
    for figure in study["figures"]:
        name = str(figure["file"]).removeprefix(f"{study['system']}-")
        chart = Chart(**{it.name: figure[it.name] for it in fields(Chart) if it.name in figure})
        chart = _for_paper(chart) if is_for_paper else chart
        blocks.append(Block(chart.title or capitalised(name), charts={name: chart}))
    return Section(
        study["system"], study["title"], study["about"], blocks, findings.of_study(study)
    )


def _for_paper(chart: Chart) -> Chart:
    mean = capitalised(chart.mean) if chart.mean else None
    groups = {
        name: mean if mean and name == chart.mean else spaced(name) for name in chart.groups()
    }
    names = {name: printed_name(name) for name in chart.series}
    if len(set(groups.values())) < len(groups) or len(set(names.values())) < len(names):
        return chart

    def renamed(series: Series) -> Series:
        return {names[s]: {groups[g]: v for g, v in own.items()} for s, own in series.items()}

    return replace(
        chart,
        series=renamed(chart.series),
        errors=renamed(chart.errors),
        mean=mean,
    )
