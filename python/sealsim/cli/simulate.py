"""`run`, `compare` and `trace`."""

from pathlib import Path
from typing import Annotated

import typer

from sealsim import api, glossary
from sealsim.cli import options, run_table
from sealsim.cli.output import Output
from sealsim.cli.progress import progress_bar
from sealsim.quantities import number_text
from sealsim.results import Document


def run(
    workload: options.WorkloadName,
    args: options.ProgramArgs = None,
    machine: options.Machine = None,
    schemes: options.Schemes = None,
    settings: options.Settings = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Use real cryptography, and check every read.")
    ] = False,
    fast: options.Fast = False,
    diagnose: Annotated[
        bool | None,
        typer.Option(help="Find each bottleneck by more replays. A short run without --json does."),
    ] = None,
    size: options.SizeOption = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="SCHEME", help="What slowdowns are measured against (none)."),
    ] = None,
    timeline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write what happened when, for Perfetto.")
    ] = None,
    max_instructions: options.MaxInstructions = None,
    python: options.Python = None,
    skip_values: options.SkipValues = False,
    timeout: options.Timeout = None,
    cflags: options.CompilerFlags = None,
    skip: options.Skip = None,
    start: options.Start = None,
    json_file: options.JsonFile = None,
) -> None:
    """Run a program, and compare what the schemes cost."""
    output = Output(json_file)
    with progress_bar("replaying", offers_fast=not (fast or verify)) as progress:
        result = api.run(
            workload,
            args=args or [],
            size=size,
            machine=machine,
            schemes=schemes or [],
            settings=options.parse_settings(settings),
            baseline=baseline,
            verify=verify,
            fast=fast,
            diagnose=bool(diagnose) if json_file else diagnose,
            timeline=timeline,
            max_instructions=max_instructions,
            python=python,
            skip_values=skip_values,
            timeout=timeout,
            cflags=cflags or [],
            skip=skip,
            start=start,
            output=output.stream,
            progress=progress,
        )
    if result.document["runs"]:
        run_table.show(output, result.document)
        _print_own_statistics(output, result.document)
        if verify and not result.failures:
            output.line(
                "\nVerified with AES and real MACs: every read returned the last value written."
            )
    output.finish(result)


def compare(
    workload: options.WorkloadName,
    args: options.ProgramArgs = None,
    machine: options.Machine = None,
    schemes: Annotated[
        list[str] | None,
        typer.Option(
            "--scheme",
            "-s",
            metavar="SCHEME",
            help="Add a scheme, such as your own, to the baselines.",
        ),
    ] = None,
    settings: options.Settings = None,
    size: options.SizeOption = None,
    max_instructions: options.MaxInstructions = None,
    python: options.Python = None,
    skip_values: options.SkipValues = False,
    timeout: options.Timeout = None,
    cflags: options.CompilerFlags = None,
    skip: options.Skip = None,
    start: options.Start = None,
    json_file: options.JsonFile = None,
) -> None:
    """Compare all the baselines' costs, and what each does not protect against."""
    output = Output(json_file)
    with progress_bar("comparing") as progress:
        result = api.compare(
            workload,
            args=args or [],
            size=size,
            machine=machine,
            schemes=schemes or [],
            settings=options.parse_settings(settings),
            max_instructions=max_instructions,
            python=python,
            skip_values=skip_values,
            timeout=timeout,
            cflags=cflags or [],
            skip=skip,
            start=start,
            output=output.stream,
            progress=progress,
        )
    if result.document["runs"]:
        run_table.show_baselines(output, result.document)
    output.finish(result)


def trace(
    workload: options.WorkloadName,
    path: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The trace to write.")
    ],
    args: options.ProgramArgs = None,
    machine: options.Machine = None,
    settings: options.Settings = None,
    size: options.SizeOption = None,
    max_instructions: options.MaxInstructions = None,
    python: options.Python = None,
    skip_values: options.SkipValues = False,
    timeout: options.Timeout = None,
    cflags: options.CompilerFlags = None,
    skip: options.Skip = None,
    start: options.Start = None,
) -> None:
    """Run a program, and keep its trace for later runs."""
    result = api.trace(
        workload,
        path,
        args=args or [],
        size=size,
        machine=machine,
        settings=options.parse_settings(settings),
        max_instructions=max_instructions,
        python=python,
        skip_values=skip_values,
        timeout=timeout,
        cflags=cflags or [],
        skip=skip,
        start=start,
    )
    output = Output()
    if counts := result.document["counts"]:
        words = (f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items())
        output.line(f"{path}: {', '.join(words)}")
    output.finish(result)


def _print_own_statistics(output: Output, document: Document) -> None:
    """Those that users' crates declare."""
    if found := glossary.of_crates(document.get("statistics", []), document["runs"]):
        runs = [run for run in document["runs"] if found.keys() & run["stats"].keys()]
        rows = [[name, *(number_text(run["stats"].get(name)) for run in runs)] for name in found]
        output.line()
        output.table(["", *(run["scheme"] for run in runs)], rows)
