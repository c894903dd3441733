"""What a reader of a CPU's result could take for granted, and would be misled by."""

from collections.abc import Collection, Mapping
from typing import Any

from sealsim.results import Document

#: Of the flushes.
_DOMINANT = 0.25


def cautions(summary: Mapping[str, Any], run: Document, settings: Collection[str]) -> list[str]:
    """`settings` has the keys that the user set."""
    header, config, found = summary["header"], run["config"], []
    if header["pool_share"] > _DOMINANT and not config.get("warmup.instructions"):
        found.append(
            f"{header['pool_share']:.0%} of the flushes create or open PMDK's pool, so the times "
            "say much of that and less of the program's work; leave it out with "
            "--skip pmemobj_create or --skip pmemobj_open"
        )
    if header["threads"] and "cores" in settings:
        found.append(
            f"the program has its own threads or processes, so it ran once, on {config['cores']} "
            "cores, whatever the key cores says"
        )
    return found
