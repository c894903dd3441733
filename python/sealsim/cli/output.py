"""Where a command's tables, JSON and verdict go."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from sealsim.api_result import Result
from sealsim.overwrites import result_file
from sealsim.results import announce, as_json
from sealsim.storage import check_writable

EXIT_CHECK_FAILED = 1
_PIPE_WIDTH = 200
_TEXT_WIDTH = 100


class Output:
    """With `--json -`, all that is meant for people goes to standard error."""

    def __init__(self, json_file: str | None = None) -> None:
        from rich.console import Console

        class PatientConsole(Console):
            def on_broken_pipe(self) -> None:
                """A reader that leaves early, as `head` does, must not cost the JSON."""
                os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())

        self._json_file = json_file
        self.stream = sys.stderr if json_file == "-" else sys.stdout
        width = None if self.stream.isatty() else _PIPE_WIDTH
        # Names come from users, so nothing is read as markup.
        self.console = PatientConsole(
            file=self.stream, width=width, markup=False, highlight=False, emoji=False
        )
        if json_file not in (None, "-"):
            check_writable(Path(json_file))
            result_file.set(Path(json_file))

    def line(self, text: str = "") -> None:
        self.console.print(text, soft_wrap=True)

    def paragraph(self, text: str) -> None:
        """Breaks its lines between words."""
        self.console.print(text, width=min(self.console.width, _TEXT_WIDTH))

    def table(
        self, headings: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1
    ) -> None:
        """The first `text_columns` are aligned left, and the rest right."""
        from rich import box
        from rich.table import Table

        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for index, heading in enumerate(headings):
            table.add_column(
                heading, justify="left" if index < text_columns else "right", overflow="fold"
            )
        for row in rows:
            table.add_row(*map(str, row))
        self.console.print(table)

    def narrow_table(self, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """A name, some figures and a remark in each row, no wider than a paragraph."""
        from rich import box
        from rich.table import Table

        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        name, *figures, remark = headings
        table.add_column(name, overflow="fold")
        for heading in figures:
            table.add_column(heading.replace(" ", "\n"), justify="right", no_wrap=True)
        table.add_column(remark, overflow="fold")
        for row in rows:
            table.add_row(*row)
        self.console.print(table, width=min(self.console.width, _TEXT_WIDTH))

    def finish(self, result: Result) -> None:
        """Writes the JSON, and then fails if any check did."""
        if self._json_file == "-":
            sys.stdout.write(as_json(result.document))
        elif self._json_file is not None:
            result.save(self._json_file)
        sys.stdout.flush()
        announce(result.failures)
        if result.failures:
            sys.exit(EXIT_CHECK_FAILED)
