"""What `run` and `compare` print."""

import functools
from collections.abc import Callable

from sealsim import advice, baselines, diagnosis, estimates
from sealsim.cli.output import Output
from sealsim.cuda.scripts import CAPABILITY
from sealsim.diagnosis import Stats
from sealsim.glossary import declared
from sealsim.quantities import size_text, time_text
from sealsim.results import Document


def show(output: Output, document: Document) -> None:
    """A column for each scheme, and why the slow ones are slow."""
    runs = document["runs"]
    first, stats = runs[0], [run["stats"] for run in runs]
    about, column = _texts(stats[0])
    where = first["machine"] + _cores(first)
    output.line(f"\n{document['workload']['name']} on {where}: {about(stats[0])}\n")
    kinds = list(dict.fromkeys(kind for own in stats for kind in diagnosis.traffic_parts(own)))
    (baseline,) = (run for run in runs if run["scheme"] == document["baseline"])
    if advice.is_script(first):
        column = functools.partial(_script_column, baseline=baseline["stats"])
    columns = [column(run) | _causes(run["stats"], kinds) for run in runs]
    rows = [[name, *(own[name] for own in columns)] for name in columns[0]]
    output.table(["", *(run["scheme"] for run in runs)], rows)
    for run in filter(diagnosis.is_slowed, runs):
        output.paragraph(f"\n{diagnosis.explain(run, baseline)}")
        if advice.is_script(run):
            _print_advice(output, run, baseline)
    if any(diagnosis.is_slowed(run) and "reliefs" not in run for run in runs):
        output.line("--diagnose finds the bottleneck, by replaying with more of each resource.")
    if estimates.any_in(runs):
        timed = max(run["estimate"]["timed_share"] for run in runs)
        output.paragraph(f"\n{estimates.NOTE} At most {timed:.1%} of the work was timed.")
    _print_cautions(output, first)


def show_baselines(output: Output, document: Document) -> None:
    """A row for each scheme."""
    first = document["runs"][0]
    where = first["machine"] + _cores(first)
    about = _texts(first["stats"])[0](first["stats"])
    output.paragraph(f"\n{document['workload']['name']} on {where}: {about}\n")
    rows = [baselines.row(run) for run in document["runs"]]
    output.narrow_table(list(rows[0]), [list(row.values()) for row in rows])
    output.paragraph(f"\n{baselines.NOTE}")
    _print_cautions(output, first)


def _texts(stats: Stats) -> tuple[Callable[[Stats], str], Callable[[Document], dict[str, str]]]:
    """What gives the line about a run, and its column, on this kind of machine."""
    if not diagnosis.is_cpu(stats):
        return _about_gpu, _gpu_column
    return (
        (_about_pmem, _pmem_column)
        if declared("nvm.writes") in stats
        else (_about_dram, _dram_column)
    )


def _cores(run: Document) -> str:
    cores = run["config"]["cores"] if diagnosis.is_cpu(run["stats"]) else 1
    if cores == 1 or not run["stats"]["instructions"]:
        return ""
    has_threads = declared("thread_stall_cycles") in run["stats"]
    return f", with threads on {cores} cores" if has_threads else f", as {cores} copies"


def _print_cautions(output: Output, run: Document) -> None:
    is_script, config = advice.is_script(run), run["config"]
    # A script's small kernels mislead only where memory is what is protected.
    if (not is_script or config["threat.memory"]) and (notes := diagnosis.size_notes(run)):
        output.paragraph(f"\n{' '.join(notes)}")
    if share := run["stats"].get(declared("modelled_share")):
        output.paragraph(
            f"\nOf the kernels' time, {share:.0%} is modelled from operands and {1 - share:.0%} is "
            "executed."
        )
    if is_script:
        output.paragraph(
            f"\nEach operator takes the host {config['host.operator_time']} (host.operator_time). "
            f"The script was shown compute capability {CAPABILITY / 10}, so it used no wgmma."
        )
    elif config.get("host.computation") == "0ps":
        output.line(
            "\nThe host's own computation is left out. --set host.computation=TIME adds it."
        )
    if (fraction := run["stats"].get(declared("sample.fraction"), 1)) < 1:
        output.line(f"Only {fraction:.1%} of the warp instructions were counted.")


def _print_advice(output: Output, run: Document, baseline: Document) -> None:
    def figures(part: advice.Part) -> list[str]:
        sign = "-" * (part.seconds < 0)
        return [f"{part.calls:,}" if part.calls else "", sign + time_text(abs(part.seconds))]

    output.line()
    causes = [[part.cause, *figures(part)] for part in advice.by_cause(run, baseline)]
    output.table(["cause", "calls", "added"], causes)
    output.line()
    lines = [[part.place, part.cause, *figures(part)] for part in advice.by_line(run, baseline)]
    output.table(["line", "cause", "calls", "added"], lines, text_columns=2)
    if remedies := advice.remedies(run, baseline):
        output.paragraph(f"\n{' '.join(remedies)}")


def _causes(stats: Stats, kinds: list[str]) -> dict[str, str]:
    traffic = diagnosis.traffic_parts(stats)
    column = {f"  {kind}": size_text(traffic.get(kind, 0)) for kind in kinds}
    column["busiest resource"] = diagnosis.busiest(stats)
    if stats.get(declared("launches")):
        column["busiest in kernels"] = diagnosis.busiest(stats, "kernel_busy.")
    return column


def _about_gpu(stats: Stats) -> str:
    work = "operators" if declared("operators") in stats else "warp_instructions"
    return (
        f"{stats['launches']:,} launches, {stats[work]:,} {work.replace('_', ' ')}, "
        f"{size_text(stats['footprint_bytes'])} allocated"
    )


def _script_column(run: Document, baseline: Stats) -> dict[str, str]:
    """Python's own speed decides much of a ratio, so the added time comes first."""
    stats, usual = run["stats"], _gpu_column(run)
    added = stats["seconds"] - baseline["seconds"]
    column = {
        "time, with copies": "",
        "added": "-" * (added < 0) + time_text(abs(added)),
        "slowdown": "",
    }
    own, plain = (each["seconds"] - each["loading_seconds"] for each in (stats, baseline))
    if stats["loading_seconds"] and plain > 0:
        column["time after loading"] = time_text(own)
        column["slowdown after loading"] = f"{own / plain:.2f}x"
    return column | usual


def _gpu_column(run: Document) -> dict[str, str]:
    stats = run["stats"]

    def cell(as_text: Callable[[float], str], *names: str) -> str:
        return estimates.marked(as_text(sum(stats[name] for name in names)), run, *names)

    column = {
        "time, with copies": cell(time_text, "seconds"),
        "slowdown": cell("{:.2f}x".format, "slowdown"),
        "kernel cycles": cell("{:,}".format, "kernel_cycles"),
        "kernel slowdown": cell("{:.2f}x".format, "kernel_slowdown"),
        "IPC": cell("{:.1f}".format, "ipc"),
    }
    for memory, name in (("dram", "device"), ("cxl", "CXL")):
        if declared(f"{memory}.read_bytes") in stats:
            moved = (f"{memory}.read_bytes", f"{memory}.write_bytes")
            column[f"{name} traffic in kernels"] = cell(size_text, *moved)
    if declared("uvm.batches") in stats:
        column["fault batches"] = cell("{:,}".format, "uvm.batches")
    if declared("uvm.pages_to_gpu") in stats or declared("peer.bytes") in stats:
        column["link traffic in kernels"] = cell(size_text, "link.kernel_bytes")
    column["security traffic in kernels"] = cell(size_text, "security.kernel_bytes")
    column["security traffic in all"] = cell(size_text, "security.bytes")
    return column


def _about_pmem(stats: Stats) -> str:
    if not stats["instructions"]:
        return f"{stats['drain.blocks']:,} dirty blocks to drain"
    return ", ".join(f"{stats[name]:,} {name}" for name in ("instructions", "flushes", "fences"))


def _pmem_column(run: Document) -> dict[str, str]:
    stats = run["stats"]
    return {
        "time": time_text(stats["seconds"]),
        "slowdown": f"{stats['slowdown']:.2f}x",
        "NVM reads": f"{stats['nvm.reads']:,}",
        "NVM writes": f"{stats['nvm.writes']:,}",
        "WPQ retries": f"{stats['wpq.retries']:,}",
        "drain at power loss": time_text(stats["drain.seconds"]),
        "recovery": time_text(stats["recovery.seconds"]),
        "security traffic": size_text(stats["security.bytes"]),
    }


def _about_dram(stats: Stats) -> str:
    misses = 1000 * stats["llc.misses"] / max(stats["instructions"], 1)
    return f"{stats['instructions']:,} instructions, {misses:.2f} last-level misses in a thousand"


def _dram_column(run: Document) -> dict[str, str]:
    stats = run["stats"]
    return {
        "time": time_text(stats["seconds"]),
        "slowdown": f"{stats['slowdown']:.2f}x",
        "IPC": f"{stats['ipc']:.2f}",
        "DRAM reads": size_text(stats["dram.read_bytes"]),
        "DRAM writes": size_text(stats["dram.write_bytes"]),
        "security traffic": size_text(stats["security.bytes"]),
    }
