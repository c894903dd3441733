"""A report's figures as CSV, and its tables as LaTeX."""

import csv
import io
import re
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

from pylatexenc.latexencode import unicode_to_latex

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
    }
)
#: In letters. A column with a longer cell is set as a paragraph.
_LONGEST_CELL = 36
#: In letters of 10 points: both columns of a page, and the gap between two cells.
_PAGE_WIDTH, _GAP = 100, 2.5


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


def as_latex(table: Table, note: str = "") -> str:
    """A `tabular` alone, to go under the paper's own caption. `note` becomes a comment."""

    def row(cells: Iterable[str]) -> str:
        return " & ".join(cells) + r" \\"

    def column(index: int, cells: Sequence[str]) -> str:
        if max(map(len, cells)) > _LONGEST_CELL:
            return "p{2.2in}"
        return "l" if index < table.text_columns else "r"

    columns = list(zip(table.headings, *table.rows, strict=True))
    headings = list(map(_escaped, table.headings))
    packages = "booktabs"
    if sum(min(max(map(len, cells)), _LONGEST_CELL) + _GAP for cells in columns) > _PAGE_WIDTH:
        for index in range(table.text_columns, len(headings)):
            headings[index] = rf"\rotatebox{{90}}{{{headings[index]}}}"
            columns[index] = ("", *columns[index][1:])
            packages = "booktabs,graphicx"
    lines = [
        rf"{_CREDIT} It needs \usepackage{{{packages}}}.",
        *(f"% {line}" for line in textwrap.wrap(_escaped(note), _PAGE_WIDTH)),
        rf"\begin{{tabular}}{{{''.join(column(*each) for each in enumerate(columns))}}}",
        *(r"\toprule", row(headings), r"\midrule"),
        *(row(map(_escaped, cells)) for cells in table.rows),
        *(r"\bottomrule", r"\end{tabular}"),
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
    plain = re.sub("-(?=-)", "-{}", printable.translate(_LATEX))
    return str(unicode_to_latex(plain, non_ascii_only=True, unknown_char_warning=False))
