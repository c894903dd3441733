"""What a page is made of. All text in these is plain, and is escaped as it is written."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sealsim.plotting import Chart


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    #: These are aligned left, and the others right.
    text_columns: int = 1
    #: With a summary, the table is folded away under it.
    summary: str = ""
    #: The last part of its LaTeX file's name, if it has one.
    name: str = ""


@dataclass(frozen=True)
class Block:
    title: str
    note: str = ""
    #: Each under the last part of its PDF file's name.
    charts: dict[str, Chart] = field(default_factory=dict)
    tables: Sequence[Table] = ()


@dataclass(frozen=True)
class Section:
    #: For the names of its files.
    name: str
    title: str
    note: str
    blocks: Sequence[Block]
    #: For the top of the page.
    finding: str = ""
