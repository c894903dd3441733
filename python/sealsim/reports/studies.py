"""The section of a report about one paper."""

from dataclasses import fields

from sealsim.plotting import Chart
from sealsim.reports.blocks import Block, Section, Table
from sealsim.reproduction import tables
from sealsim.results import Document


def section(study: Document) -> Section:
    claims = [[*tables.claim_row(claim), claim["note"]] for claim in study["claims"]]
    checks = [[*tables.check_row(c), c["note"]] for c in study["trends"] + study["proportions"]]
    verdicts = [
        Table([*headings, "note"], rows, len(headings) + 1)
        for headings, rows in ((tables.CLAIM_HEADINGS, claims), (tables.CHECK_HEADINGS, checks))
        if rows
    ]
    if any("range" in claim or "repaired" in claim for claim in study["claims"]):
        headings, rows = tables.headline_table(study["claims"])
        verdicts.insert(0, Table(headings, rows, len(headings)))
    charts = {
        str(figure["file"]).removeprefix(f"{study['system']}-"): Chart(
            **{field.name: figure[field.name] for field in fields(Chart) if field.name in figure}
        )
        for figure in study["figures"]
    }
    blocks = [Block("Against the paper", tables=verdicts), Block("Figures", charts=charts)]
    return Section(study["system"], study["title"], study["about"], blocks)
