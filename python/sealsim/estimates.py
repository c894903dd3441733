"""The errors of what `--fast` estimates, carried over to the figures that are derived from it."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeVar

#: A run, or one of its kernels.
Counted = dict[str, Any]
_Key = TypeVar("_Key", bound=Hashable)
_Name = TypeVar("_Name")

NOTE = "These figures are estimates. ± gives two standard deviations of the error."


def any_in(runs: Iterable[Counted]) -> bool:
    return any("estimate" in run for run in runs)


def errors(counted: Counted) -> dict[str, float]:
    """By statistic. One that is left out is certain."""
    found: dict[str, float] = counted.get("estimate", {}).get("errors", {})
    return found


def share(counted: Counted, *names: str) -> float:
    """The error of a statistic, or of the sum of several, as a share of it."""
    value = sum(counted["stats"].get(name, 0) for name in names)
    return sum(errors(counted).get(name, 0) for name in names) / value if value else 0.0


def note_ratio(own: Counted, base: Counted, ratio: str, name: str) -> None:
    """Gives `ratio`, which is a statistic over the baseline's, its error."""
    if own is not base and "estimate" in own:
        errors(own)[ratio] = own["stats"][ratio] * math.hypot(share(own, name), share(base, name))


def marked(text: str, counted: Counted, *names: str) -> str:
    """Adds the error to the text of a statistic, or of a sum."""
    if not (error := share(counted, *names)):
        return text
    return f"{text} ±{error:.1%}" if error >= 0.0005 else f"{text} ±0.1%"


def propagate(
    derive: Callable[[Mapping[_Key, Counted]], Mapping[_Name, float]], runs: Mapping[_Key, Counted]
) -> dict[_Name, float]:
    """The errors of figures that depend on several runs, whose own errors are independent."""
    best = derive(runs)
    squares = dict.fromkeys(best, 0.0)
    for key, run in runs.items():
        for sign in (-1, 1) if errors(run) else ():
            for name, value in derive({**runs, key: _shifted(run, sign)}).items():
                squares[name] += (value - best[name]) ** 2 / 2
    return {name: math.sqrt(total) for name, total in squares.items() if total}


def _shifted(run: Counted, sign: int) -> Counted:
    stats = run["stats"]
    # No count may reach 0, since it may be a divisor.
    moved = {n: max(stats[n] + sign * error, stats[n] / 2) for n, error in errors(run).items()}
    return run | {"stats": stats | moved}
