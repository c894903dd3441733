"""What a reader of a CPU's result could take for granted, and would be misled by."""

from collections.abc import Collection, Mapping
from typing import Any

#: Of the flushes.
_DOMINANT = 0.25


def cautions(
    header: Mapping[str, Any], config: Mapping[str, Any], settings: Collection[str]
) -> list[str]:
    """Takes the header of any trace, a run's keys, and those among them that the user set."""
    found = []
    if header.get("pool_share", 0) > _DOMINANT and not config.get("warmup.instructions"):
        found.append(
            f"{header['pool_share']:.0%} of the flushes create or open PMDK's pool, so the times "
            "say much of that and less of the program's work; leave it out with "
            "--skip pmemobj_create or --skip pmemobj_open"
        )
    if header.get("threads") and "cores" in settings:
        found.append(
            "the key cores changes nothing here: the program has its own threads or processes, "
            "so it ran once, with a core for each"
        )
    return found
