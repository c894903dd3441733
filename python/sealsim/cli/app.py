"""The table of commands."""

from typing import Annotated

import typer

from sealsim._core import VERSION
from sealsim.cli import athena, batches, explain, security, simulate

app = typer.Typer(
    help="What does a memory-protection scheme cost on your program, and does it hold?",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"sealsim {VERSION}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    pass


def _cc() -> None:
    """Run nvcc, linking to sealsim's CUDA runtime."""


app.command("run")(simulate.run)
app.command("compare")(simulate.compare)
app.command("attack")(security.attack)
app.command("crash")(security.crash)
app.command("flaws")(security.flaws)
app.command("reproduce")(batches.reproduce)
app.command("sweep")(batches.sweep)
app.command("report")(batches.report)
app.command("trace")(simulate.trace)
app.command("cc")(_cc)  # For the help alone: `main` hands `cc` over before any parsing.
app.add_typer(athena.app, name="athena")
app.command("list")(explain.list_all)
app.command("show")(explain.show)
app.command("new-scheme")(explain.new_scheme)
app.command("doctor")(explain.doctor)
