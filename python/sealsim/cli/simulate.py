"""`run` and `trace`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from sealsim import experiments
from sealsim.cli import options, pmem_tables
from sealsim.cli.output import Output, size_text, time_text
from sealsim.experiments import Document, Setup
from sealsim.recording import Workload


def run(
    workload: options.WorkloadName,
    args: options.ProgramArgs = None,
    machine: options.Machine = None,
    schemes: options.Schemes = None,
    settings: options.Settings = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Use real cryptography, and check every read.")
    ] = False,
    size: options.SizeOption = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="SCHEME", help="What slowdowns are measured against (none)."),
    ] = None,
    max_instructions: options.MaxInstructions = None,
    json_file: options.JsonFile = None,
) -> None:
    """Run a program, and compare what the schemes cost."""
    output = Output(json_file)
    setup = Setup(machine, schemes or [], options.parse_settings(settings), baseline)
    document = experiments.run(
        Workload(workload, args or [], size, max_instructions), setup, verify, output.stream
    )
    failures = experiments.failures(document)
    if document["runs"]:
        _print_comparison(output, document)
        if verify and not failures:
            output.line(
                "\nVerified with AES and real MACs: every read returned the last value written."
            )
    output.finish(document, failures)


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
) -> None:
    """Run a program, and keep its trace for later runs."""
    setup = Setup(machine, ["none"], options.parse_settings(settings))
    recording = experiments.trace(
        Workload(workload, args or [], size, max_instructions), setup, path
    )
    output = Output()
    summary = recording.summary
    if "flushes" in summary:
        counts = [f"{summary[name]:,} {name}" for name in ("instructions", "flushes", "fences")]
        output.line(f"{path}: {', '.join(counts)}")
    elif summary:
        output.line(
            f"{path}: {summary['launches']:,} launches, "
            f"{summary['warp_instructions']:,} warp instructions"
        )
    status = recording.exit_code
    output.finish({}, [f"{workload} exited with status {status}"] if status else [])


def _print_comparison(output: Output, document: Document) -> None:
    first = document["runs"][0]
    stats = first["stats"]
    is_pmem = "nvm.writes" in stats
    about = pmem_tables.about(stats) if is_pmem else _about(stats)
    output.line(f"\n{document['workload']['name']} on {first['machine']}: {about}\n")
    columns = [(pmem_tables.column if is_pmem else _column)(r["stats"]) for r in document["runs"]]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    output.table(["", *(run["scheme"] for run in document["runs"])], rows)
    if first["config"].get("host.computation") == "0ps":
        output.line(
            "\nThe host's own computation is left out. --set host.computation=TIME adds it."
        )
    if stats.get("sample.fraction", 1) < 1:
        output.line(f"Only {stats['sample.fraction']:.1%} of the warp instructions were timed.")


def _about(stats: dict[str, Any]) -> str:
    return (
        f"{stats['launches']:,} launches, {stats['warp_instructions']:,} warp instructions, "
        f"{size_text(stats['footprint_bytes'])} allocated"
    )


def _column(stats: dict[str, Any]) -> dict[str, str]:
    column = {
        "time, with copies": time_text(stats["seconds"]),
        "slowdown": f"{stats['slowdown']:.2f}x",
        "kernel cycles": f"{stats['kernel_cycles']:,}",
        "kernel slowdown": f"{stats['kernel_slowdown']:.2f}x",
        "IPC": f"{stats['ipc']:.1f}",
    }
    for memory, name in (("dram", "device"), ("cxl", "CXL")):
        if f"{memory}.read_bytes" in stats:
            moved = stats[f"{memory}.read_bytes"] + stats[f"{memory}.write_bytes"]
            column[f"{name} traffic in kernels"] = size_text(moved)
    if "uvm.batches" in stats:
        column["fault batches"] = f"{stats['uvm.batches']:,}"
    if "uvm.pages_to_gpu" in stats or "peer.bytes" in stats:
        column["link traffic in kernels"] = size_text(stats["link.kernel_bytes"])
    column["security traffic in kernels"] = size_text(stats["security.kernel_bytes"])
    column["security traffic in all"] = size_text(stats["security.bytes"])
    return column
