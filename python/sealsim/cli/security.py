"""`attack` and `flaws`."""

from typing import Annotated

import typer

from sealsim import experiments
from sealsim.cli import options
from sealsim.cli.output import Output
from sealsim.experiments import Document, Setup
from sealsim.recording import Workload
from sealsim.workloads import bundled

_OUTCOMES = ("injected", "detected", "harmless", "undetected")


def attack(
    workload: options.WorkloadName,
    args: options.ProgramArgs = None,
    machine: options.Machine = None,
    schemes: options.Schemes = None,
    settings: options.Settings = None,
    trials: Annotated[
        int, typer.Option(metavar="N", min=1, max=10_000_000, help="Trials for each scheme.")
    ] = 200,
    seed: options.Seed = 0,
    size: options.SizeOption = None,
    max_instructions: options.MaxInstructions = None,
    json_file: options.JsonFile = None,
) -> None:
    """Run a program with real cryptography while a simulated adversary tampers with its memory."""
    output = Output(json_file)
    if workload in bundled() and not args:
        size = size or options.Size.small
    setup = Setup(machine, schemes or [], options.parse_settings(settings), seed=seed)
    document = experiments.attack(
        Workload(workload, args or [], size, max_instructions), setup, trials, output.stream
    )
    for run in document["runs"]:
        _print_campaign(output, run)
    output.finish(document, experiments.failures(document))


def flaws(
    system: Annotated[
        str | None, typer.Argument(metavar="[SYSTEM]", help="By default, all.")
    ] = None,
    json_file: options.JsonFile = None,
) -> None:
    """Show where a design fails as published, and that its repair holds."""
    output, document = Output(json_file), experiments.flaws(system)
    if not document["flaws"]:
        output.line(f"We know of no failure of {system} that follows from its paper's text.")
    for flaw in document["flaws"]:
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
    broken = [flaw["id"] for flaw in document["flaws"] if flaw["repaired"] == "fails"]
    output.finish(document, [f"the repair of {name} does not hold" for name in broken])


def _print_campaign(output: Output, run: Document) -> None:
    output.line(f"\n{run['scheme']} on {run['machine']}\n")
    tallies = run["attacks"]
    if not tallies:
        output.line("The program reads nothing from memory, so there was nothing to attack.")
        return
    rows = [[tally["kind"], *(tally[name] for name in _OUTCOMES)] for tally in tallies]
    total = ["all", *(sum(tally[name] for tally in tallies) for name in _OUTCOMES)]
    output.table(["attack", *_OUTCOMES], [*rows, total])
    for example in [tally["example"] for tally in tallies if "example" in tally][:1]:
        output.line(
            f"Undetected: {example['description']}. "
            f"Repeat it with --seed {example['seed']} --trials 1"
        )
    for finding in run["findings"]:
        output.line(f"Found {finding['kind']} {finding['count']:,} times: {finding['example']}")
