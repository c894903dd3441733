"""`reproduce`, `sweep` and `report`."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import typer

from sealsim import api, estimates
from sealsim._core import InputError
from sealsim.cli import options
from sealsim.cli.output import Output
from sealsim.cli.progress import progress_bar
from sealsim.reproduction import tables
from sealsim.results import Document
from sealsim.storage import make_folder


def reproduce(
    system: Annotated[
        str, typer.Argument(metavar="SYSTEM|all|FILE.toml", help="A paper, or your own study.")
    ],
    quick: Annotated[bool, typer.Option("--quick", help="The headlines, on small inputs.")] = False,
    full: Annotated[bool, typer.Option("--full", help="The paper's own machine.")] = False,
    fast: options.Fast = False,
    folder: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="For the figures and results.")
    ] = Path("results"),
    check: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Fail if this earlier result differs.")
    ] = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    json_file: options.JsonFile = None,
) -> None:
    """Run a study: a paper's experiments against its own numbers, or your own."""
    if quick and full:
        raise InputError("--quick and --full both choose the size; give only one")
    if json_file and Path(json_file).parent == folder:
        make_folder(folder)
    output = Output(json_file)
    with progress_bar("reproducing", offers_fast=not fast) as progress:
        result = api.reproduce(
            system,
            folder,
            size="quick" if quick else "full" if full else "default",
            fast=fast,
            check=check,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    for study in result.document["studies"]:
        _print_study(output, study)
    output.line(f"The figures, notes and raw results are in {folder}")
    output.finish(result)


def sweep(
    file: Annotated[Path, typer.Argument(metavar="FILE.toml", help="The grid.")],
    folder: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="DIR", help="For the results. A sweep resumes there."
        ),
    ],
    fast: options.Fast = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Run a grid of workloads, machines, schemes and keys."""
    with progress_bar("sweeping", offers_fast=not fast) as progress:
        result = api.sweep(
            file, folder, fast=fast, jobs=jobs, scheduler=scheduler, progress=progress
        )
    output, points = Output(), result.document["points"]
    total, reused, failed = (points[name] for name in ("total", "reused", "failed"))
    counts = f"{total - reused - failed:,} run, {reused:,} reused, {failed:,} failed"
    output.line(f"{total:,} points: {counts}")
    if estimates.any_in(result.document["runs"]):
        output.line(
            "The figures are estimates. The columns that start with 'estimate.' give their errors."
        )
    output.line(f"The results are in {folder / 'results.csv'}, and as Parquet and JSON beside it.")
    output.finish(result)


def report(
    results: Annotated[
        list[Path],
        typer.Argument(metavar="RESULTS...", help="JSON results, or folders that hold them."),
    ],
    path: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FILE.html", help="The page, or for a paper also a folder."
        ),
    ],
    style: Annotated[
        Literal["page", "paper"],
        typer.Option(help="For a paper: figures that fit its columns, with CSV, LaTeX and BibTeX."),
    ] = "page",
) -> None:
    """Turn results into one HTML page, and its figures into PDF files."""
    page, *files = api.report(results, path, style=style)
    kinds = Counter(file.suffix for file in files)
    more = f" and CSV, and {kinds['.tex']} tables as LaTeX" * (style == "paper")
    Output().line(f"Wrote {page}, and beside it {kinds['.pdf']} figures as PDF{more}.")


def _print_study(output: Output, study: Document) -> None:
    output.line(f"{study['title']}\n{study['about']}".strip() + "\n")
    if study.get("fast"):
        output.line(f"{estimates.NOTE}\n")
    if tables.has_ranges(study["claims"]):
        output.table(*tables.headline_table(study["claims"]))
        output.line()
    output.table(*tables.claim_table(study["claims"]), text_columns=2)
    if checks := study["trends"] + study["proportions"]:
        output.line()
        output.table(tables.CHECK_HEADINGS, map(tables.check_row, checks))
    output.line()
