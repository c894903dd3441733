"""Where a command's tables, JSON and verdict go."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

from sealsim.storage import check_writable, write_text

EXIT_CHECK_FAILED = 1
_PIPE_WIDTH = 200


class Output:
    """With `--json -`, all that is meant for people goes to standard error."""

    def __init__(self, json_file: str | None = None) -> None:
        from rich.console import Console

        self._json_file = json_file
        self.stream = sys.stderr if json_file == "-" else sys.stdout
        width = None if self.stream.isatty() else _PIPE_WIDTH
        # Names come from users, so nothing is read as markup.
        self.console = Console(
            file=self.stream, width=width, markup=False, highlight=False, emoji=False
        )
        if json_file not in (None, "-"):
            check_writable(Path(json_file))

    def line(self, text: str = "") -> None:
        self.console.print(text, soft_wrap=True)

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

    def finish(self, document: Mapping[str, Any], failures: Sequence[str] = ()) -> None:
        """Writes the JSON, and then fails if any check did."""
        text = json.dumps(document, indent=2) + "\n"
        if self._json_file == "-":
            sys.stdout.write(text)
        elif self._json_file is not None:
            write_text(Path(self._json_file), text)
        sys.stdout.flush()
        for failure in failures:
            print(f"sealsim: {failure}", file=sys.stderr)
        if failures:
            raise typer.Exit(EXIT_CHECK_FAILED)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function of the work done and the total. It is silent in a pipe."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def size_text(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1024
    return f"{count:.1f} TiB"


def time_text(seconds: float) -> str:
    for unit, scale in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= scale:
            return f"{seconds / scale:.2f} {unit}"
    return f"{seconds * 1e6:.1f} us"
