"""A report's figures as CSV, and its tables as LaTeX."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from sealsim import plotting, tables
from sealsim.overwrites import first_bytes
from sealsim.plotting import Chart
from sealsim.reports.blocks import Table
from sealsim.results import Document

_CREDIT = "% Written by sealsim report."
_LATEX = str.maketrans(
    {
        **{letter: f"\\{letter}" for letter in "#$%&_{}"},
        # After the end of a row, these two would be its options.
        **{letter: f"{{{letter}}}" for letter in "[*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "`": r"\textasciigrave{}",
        "±": r"$\pm$",
        "Æ": r"{\AE}",
    }
)
#: In letters. A column with a longer cell is set as a paragraph.
_LONGEST_CELL = 36


def as_csv(chart: Chart) -> str:
    """A row for each group, and a column for each series and for any errors of it."""
    columns = {name or chart.y_label: values for name, values in chart.series.items()}
    columns |= {f"{name} ±": chart.errors[name] for name in chart.series if chart.errors.get(name)}
    names = ["workload", "scheme"] if chart.clusters else [chart.x_label or "name"]
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(map(tables.inert, [*names, *columns]))
    for group in chart.groups():
        labels = map(tables.inert, chart.clusters.get(group, [group]))
        writer.writerow([*labels, *(values.get(group, "") for values in columns.values())])
    return text.getvalue()


def as_latex(table: Table) -> str:
    """A `tabular` alone, to go in a float under the paper's own caption."""

    def row(cells: Sequence[str]) -> str:
        return " & ".join(map(_escaped, cells)) + r" \\"

    def column(index: int, cells: Sequence[str]) -> str:
        if max(map(len, cells)) > _LONGEST_CELL:
            return "p{2.2in}"
        return "l" if index < table.text_columns else "r"

    columns = zip(table.headings, *table.rows, strict=True)
    lines = [
        rf"{_CREDIT} It needs \usepackage{{booktabs}}.",
        rf"\begin{{tabular}}{{{''.join(column(*each) for each in enumerate(columns))}}}",
        *(r"\toprule", row(table.headings), r"\midrule", *map(row, table.rows), r"\bottomrule"),
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def as_bibtex(citations: Iterable[Document]) -> str:
    return "\n".join([f"{_CREDIT}\n", *(str(each["bibtex"]) for each in citations)])


def is_ours(path: Path) -> bool:
    """Whether an earlier report wrote a file. A CSV file has no mark, so it goes by its figure."""
    if path.suffix in (".pdf", ".csv"):
        return plotting.is_chart(path.with_suffix(".pdf"))
    return first_bytes(path).startswith(_CREDIT.encode())


def _escaped(text: str) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return re.sub("-(?=-)", "-{}", printable.translate(_LATEX))
