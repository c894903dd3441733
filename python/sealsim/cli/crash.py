"""`crash`."""

from typing import Annotated

import typer

from sealsim import experiments
from sealsim.cli import options
from sealsim.cli.output import Output
from sealsim.experiments import Setup
from sealsim.recording import Workload
from sealsim.workloads import bundled

_COLUMNS = {
    "points": "crashes",
    "during_recovery": "of them in recovery too",
    "recovered": "recovered",
    "lost_writes": "lost writes",
    "false_alarms": "false alarms",
}


def crash(
    workload: options.WorkloadName,
    args: options.ProgramArgs = None,
    machine: options.Machine = None,
    schemes: options.Schemes = None,
    settings: options.Settings = None,
    points: Annotated[
        int, typer.Option(metavar="N", min=1, max=10_000_000, help="Crashes for each scheme.")
    ] = 200,
    seed: options.Seed = 0,
    size: options.SizeOption = None,
    json_file: options.JsonFile = None,
) -> None:
    """Cut the power under a persistent-memory program, recover, and check its writes."""
    output = Output(json_file)
    if workload in bundled() and not args:
        size = size or options.Size.small
    setup = Setup(machine, schemes or [], options.parse_settings(settings), seed=seed)
    document = experiments.crash(Workload(workload, args or [], size), setup, points, output.stream)
    if runs := document["runs"]:
        output.line(f"\n{document['workload']['name']} on {runs[0]['machine']}\n")
        rows = [[run["scheme"], *(f"{run['crashes'][n]:,}" for n in _COLUMNS)] for run in runs]
        output.table(["", *_COLUMNS.values()], rows)
    output.finish(document, experiments.failures(document))
