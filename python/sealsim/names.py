"""What to say about a name that is not known."""

import difflib
from collections.abc import Iterable


def suggest(unknown: str, known: Iterable[str], otherwise: str | None = None) -> str:
    """The nearest known name, or else `otherwise`, or else all of them."""
    names = list(known)
    if near := difflib.get_close_matches(unknown, names, n=1):
        return f"did you mean '{near[0]}'?"
    return otherwise or f"choose from {', '.join(names)}"
