"""What `run` shows of a persistent-memory machine."""

from typing import Any

from sealsim.cli.output import size_text, time_text


def about(stats: dict[str, Any]) -> str:
    if not stats["instructions"]:
        return f"{stats['drain.blocks']:,} dirty blocks to drain"
    return ", ".join(f"{stats[name]:,} {name}" for name in ("instructions", "flushes", "fences"))


def column(stats: dict[str, Any]) -> dict[str, str]:
    return {
        "time": time_text(stats["seconds"]),
        "slowdown": f"{stats['slowdown']:.2f}x",
        "NVM reads": f"{stats['nvm.reads']:,}",
        "NVM writes": f"{stats['nvm.writes']:,}",
        "security traffic": size_text(stats["security.bytes"]),
        "WPQ retries": f"{stats['wpq.retries']:,}",
        "drain at power loss": time_text(stats["drain.seconds"]),
        "recovery": time_text(stats["recovery.seconds"]),
    }
