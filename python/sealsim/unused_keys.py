"""Judges the keys that are set, but that cannot change a result.

`crates/sim/src/relevance.rs` finds them, for one machine and its schemes.
"""

from collections.abc import Iterable

from sealsim._core import InputError
from sealsim.results import Document

#: For each of several set-ups, the keys that were given for it and those that it does not read.
Cases = Iterable[tuple[Iterable[str], Iterable[Document]]]


def refuse(cases: Cases) -> None:
    for reason in reasons(cases).values():
        raise InputError(reason)


def reasons(cases: Cases) -> dict[str, str]:
    """One for each key that matters to none of the cases that it was given for.

    A key may repeat the value that a run records anyway, so that a result's `config` can be set.
    """
    used: set[str] = set()
    found: dict[str, str] = {}
    for given, unused in cases:
        own = {entry["key"]: entry for entry in unused if not entry["file"]}
        used |= {key.strip() for key in given} - own.keys()
        found |= {key: entry["reason"] for key, entry in own.items() if not entry["is_redundant"]}
    return {key: reason for key, reason in found.items() if key not in used}


def in_files(unused: Iterable[Document]) -> list[str]:
    """Only warnings, since a file may serve other schemes or machines in other runs."""
    return [f"{entry['file']}: {entry['reason']}" for entry in unused if entry["file"]]
