"""Sizes, times and keys' values, as people read them."""

import re
import statistics
from fractions import Fraction

_PREFIXES = {
    **{name: 1000.0**power for power, name in enumerate([*"fpnum", "", *"kMGT"], -5)},
    **{f"{name}i": 1024.0**power for power, name in enumerate("KMGT", 1)},
}


def size_text(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1024
    return f"{count:.1f} TiB"


def time_text(seconds: float) -> str:
    for unit, scale in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= scale:
            return f"{seconds / scale:.2f} {unit}"
    return f"{seconds * 1e6:.1f} us"


def energy_text(joules: float) -> str:
    for unit, scale in (("J", 1.0), ("mJ", 1e-3)):
        if joules >= scale:
            return f"{joules / scale:.2f} {unit}"
    return f"{joules * 1e6:.1f} uJ"


def value_text(value: object) -> str:
    """A key's value, as `--set` takes it."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def in_order(values: list[str]) -> list[str]:
    """From the least to the greatest, if they are all quantities. Otherwise, as they are."""
    sizes = [size for size in map(magnitude, values) if size is not None]
    if len(sizes) < len(values):
        return values
    return [value for _, value in sorted(zip(sizes, values, strict=True))]


def magnitude(value: str) -> float | None:
    """A quantity in bytes, hertz, seconds or joules, a plain number or a fraction."""
    if re.fullmatch(r"[0-9]+/[1-9][0-9]*", value):
        return float(Fraction(value))
    number = r"([0-9]+(?:\.[0-9]+)?(?:e-?[0-9]+)?)"
    found = re.fullmatch(number + r" ?([a-zA-Z]*?)(?:B/s|B|Hz|s|J)?", value)
    return float(found[1]) * _PREFIXES[found[2]] if found and found[2] in _PREFIXES else None


def scaled(value: object, factor: float) -> object:
    """A key's number or quantity, as a result records it, times a factor. A count stays whole."""
    if isinstance(value, int | float):
        return type(value)(value * factor)
    number, unit = re.split(r"(?<=\d)(?=[a-zA-Z])", str(value), maxsplit=1)
    return f"{float(number) * factor:.12g}{unit}"


def geometric_mean(values: list[float]) -> float:
    return statistics.geometric_mean(values) if all(values) else 0.0


def number_text(value: float | None) -> str:
    """A count in full, any other number to four figures, and nothing for one that is absent."""
    if value is None:
        return ""
    return f"{value:,}" if isinstance(value, int) else f"{value:.4g}"
