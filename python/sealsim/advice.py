"""Splits what a scheme adds to a script's time by cause and by line, and says what would help."""

from collections import Counter
from dataclasses import dataclass

from sealsim.glossary import declared
from sealsim.quantities import time_text
from sealsim.results import Document

_CAUSES = {
    "loading": "loading",
    "launches": "launches",
    "graphs": "launches of graphs",
    "small_copies": "small copies to the GPU",
    "large_copies": "large copies",
    "waits": ".item() and other waits",
    "allocations": "allocations",
    "paging": "paging",
    "other": "events and other calls",
}
_HIDDEN = "less waiting for the GPU"
#: A larger batch makes no more of these.
_PER_CALL = ("launches", "graphs", "small_copies", "waits", "allocations", "other")
#: Of all that is added. A smaller part is not worth a sentence.
_WORTH_SAYING = 0.05


@dataclass(frozen=True)
class Part:
    cause: str
    place: str
    calls: int
    seconds: float


def is_script(run: Document) -> bool:
    return declared("operators") in run["stats"]


def has_causes(run: Document) -> bool:
    """Whether a script's run has its calls, which that of a campaign lacks."""
    return is_script(run) and bool(run.get("calls"))


def by_cause(run: Document, baseline: Document) -> list[Part]:
    """The parts add up to the difference in `seconds`. The largest comes first."""
    calls, seconds = _added(run, baseline)
    totals = {cause: sum(s for (c, _), s in seconds.items() if c == cause) for cause in _CAUSES}
    # The host waits while kernels fault.
    faults = run["stats"]["time.faults_seconds"] - baseline["stats"]["time.faults_seconds"]
    totals["paging"] += faults
    totals["waits"] -= faults
    parts = [
        Part(_CAUSES[cause], "", sum(n for (c, _), n in calls.items() if c == cause), total)
        for cause, total in totals.items()
        if total > 1e-9
    ]
    parts.sort(key=lambda part: -part.seconds)
    added = run["stats"]["seconds"] - baseline["stats"]["seconds"]
    rest = added - sum(part.seconds for part in parts)
    name = _HIDDEN if rest < 0 else "estimated apart from the calls"
    return parts + [Part(name, "", 0, rest)] * (abs(rest) > 1e-9)


def by_line(run: Document, baseline: Document, most: int = 5) -> list[Part]:
    """The lines and causes that add most."""
    calls, seconds = _added(run, baseline)
    largest = sorted(seconds, key=lambda key: -seconds[key])[:most]
    return [
        Part(_CAUSES[key[0]], key[1], calls[key], seconds[key])
        for key in largest
        if seconds[key] > 1e-9
    ]


def remedies(run: Document, baseline: Document) -> list[str]:
    parts = {part.cause: part for part in by_cause(run, baseline)}
    stats, plain = run["stats"], baseline["stats"]
    added = stats["seconds"] - plain["seconds"]
    added -= stats["loading_seconds"] - plain["loading_seconds"]
    if added <= 0:
        return []

    def exposed(*causes: str) -> float:
        return min(added, sum(parts[_CAUSES[it]].seconds for it in causes if _CAUSES[it] in parts))

    said = []
    if (launches := exposed("launches")) > _WORTH_SAYING * added:
        python = sum(it["seconds"] for it in run["calls"] if it["cause"] == "operators")
        idle = min(python, max(stats["time.host_seconds"] - launches, 0))
        said.append(
            f"CUDA graphs would save up to {time_text(launches)} of that, and up to "
            f"{time_text(idle)} of Python's own time, by making one launch of many."
        )
    if (fixed := exposed(*_PER_CALL)) > _WORTH_SAYING * added:
        said.append(
            f"Twice the batch would save about {time_text(fixed / 2)} of it on the same inputs, "
            "by making half the calls."
        )
    return said


def _added(
    run: Document, baseline: Document
) -> tuple[Counter[tuple[str, str]], dict[tuple[str, str], float]]:
    calls = Counter[tuple[str, str]]()
    seconds: dict[tuple[str, str], float] = {}
    for sign, each in (1, run), (-1, baseline):
        for call in each["calls"]:
            if call["cause"] in _CAUSES:
                key = call["cause"], call.get("place", "")
                calls[key] = call["calls"]
                seconds[key] = seconds.get(key, 0) + sign * call["seconds"]
    return calls, seconds
