"""`attack`, `crash` and `flaws`."""

from typing import Annotated

import typer

from sealsim import api
from sealsim.cli import options
from sealsim.cli.output import Output
from sealsim.cli.progress import progress_bar
from sealsim.results import CRASHES, OUTCOMES, Document


def attack(
    workload: options.WorkloadName,
    args: options.ProgramArgs = None,
    machine: options.Machine = None,
    schemes: options.Schemes = None,
    settings: options.Settings = None,
    trials: Annotated[
        int, typer.Option(metavar="N", min=1, max=api.MOST_TRIALS, help="Trials for each scheme.")
    ] = 200,
    seed: options.Seed = 0,
    size: options.SizeOption = None,
    max_instructions: options.MaxInstructions = None,
    python: options.Python = None,
    skip_values: options.SkipValues = False,
    timeout: options.Timeout = None,
    cflags: options.CompilerFlags = None,
    json_file: options.JsonFile = None,
) -> None:
    """Run a program with real cryptography while a simulated adversary tampers with its memory."""
    output = Output(json_file)
    with progress_bar("attacking") as progress:
        result = api.attack(
            workload,
            args=args or [],
            size=size,
            machine=machine,
            schemes=schemes or [],
            settings=options.parse_settings(settings),
            trials=trials,
            seed=seed,
            max_instructions=max_instructions,
            python=python,
            skip_values=skip_values,
            timeout=timeout,
            cflags=cflags or [],
            output=output.stream,
            progress=progress,
        )
    for run in result.document["runs"]:
        _print_campaign(output, run)
    output.finish(result)


def crash(
    workload: options.WorkloadName,
    args: options.ProgramArgs = None,
    machine: options.Machine = None,
    schemes: options.Schemes = None,
    settings: options.Settings = None,
    points: Annotated[
        int, typer.Option(metavar="N", min=1, max=api.MOST_TRIALS, help="Crashes for each scheme.")
    ] = 200,
    seed: options.Seed = 0,
    size: options.SizeOption = None,
    cflags: options.CompilerFlags = None,
    json_file: options.JsonFile = None,
) -> None:
    """Cut the power under a persistent-memory program, recover, and check its writes."""
    output = Output(json_file)
    with progress_bar("crashing") as progress:
        result = api.crash(
            workload,
            args=args or [],
            size=size,
            machine=machine,
            schemes=schemes or [],
            settings=options.parse_settings(settings),
            points=points,
            seed=seed,
            cflags=cflags or [],
            output=output.stream,
            progress=progress,
        )
    if runs := result.document["runs"]:
        output.line(f"\n{workload} on {runs[0]['machine']}\n")
        rows = [[run["scheme"], *(f"{run['crashes'][n]:,}" for n in CRASHES)] for run in runs]
        output.table(["", *CRASHES.values()], rows)
    output.finish(result)


def flaws(
    system: Annotated[
        str | None, typer.Argument(metavar="[SYSTEM]", help="By default, all.")
    ] = None,
    json_file: options.JsonFile = None,
) -> None:
    """Show where a design fails as published, and that its repair holds."""
    output, result = Output(json_file), api.flaws(system)
    if not result.document["flaws"]:
        output.line(f"We know of no failure of {system} that follows from its paper's text.")
    for flaw in result.document["flaws"]:
        output.line(f"{flaw['id']}: {flaw['summary']}")
        rows = [
            ("basis", flaw["basis"]),
            ("sequence", flaw["sequence"]),
            ("as published", f"{flaw['as_published'].upper()}. {flaw['published_account']}"),
            ("repair", flaw["repair"]),
            ("repaired", f"{flaw['repaired'].upper()}. {flaw['repaired_account']}"),
        ]
        output.table(["", ""], rows, text_columns=2)
        output.line()
    output.finish(result)


def _print_campaign(output: Output, run: Document) -> None:
    output.line(f"\n{run['scheme']} on {run['machine']}\n")
    tallies = run["attacks"]
    if not tallies:
        output.line("There was nothing to attack.")
        return
    rows = [[tally["kind"], *(tally[name] for name in OUTCOMES)] for tally in tallies]
    total = ["all", *(sum(tally[name] for tally in tallies) for name in OUTCOMES)]
    output.table(["attack", *OUTCOMES], [*rows, total])
    for example in [tally["example"] for tally in tallies if "example" in tally][:1]:
        output.line(
            f"Undetected: {example['description']}. "
            f"Repeat it with --seed {example['seed']} --trials 1"
        )
    for finding in run["findings"]:
        output.line(f"Found {finding['kind']} {finding['count']:,} times: {finding['example']}")
