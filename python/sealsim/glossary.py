"""What each statistic means, for `show` and for the manual.

The simulator declares those that it counts. `glossary.toml` adds those that Python computes, and
introduces each group.
"""

import functools
import itertools
import json
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass

from sealsim import _core
from sealsim._core import InputError
from sealsim.names import suggest
from sealsim.results import Document
from sealsim.storage import PACKAGE


@dataclass(frozen=True)
class Entry:
    group: str
    #: `{a,b}` in it stands for either, and a word in capitals for any word.
    pattern: str
    unit: str
    meaning: str

    def names(self) -> list[str]:
        pieces = [piece.split(",") for piece in re.split(r"[{}]", self.pattern)]
        return ["".join(choice) for choice in itertools.product(*pieces)]

    def covers(self, statistic: str) -> bool:
        if self.pattern.islower():
            return statistic in self.names()
        shapes = (re.sub("[A-Z]+", r"\\w+", re.escape(name)) for name in self.names())
        return any(re.fullmatch(shape, statistic) for shape in shapes)


@dataclass(frozen=True)
class Group:
    title: str
    about: str
    entries: list[Entry]


@functools.cache
def groups() -> list[Group]:
    tables = tomllib.loads((PACKAGE / "glossary.toml").read_text("utf-8"))
    rows = {title: table.get("statistics", []) for title, table in tables.items()}
    for title, statistics in json.loads(_core.statistics()):
        rows[title] += [(each["name"], each["unit"], each["meaning"]) for each in statistics]
    return [
        Group(title, table.get("about", ""), [Entry(title, *row) for row in rows[title]])
        for title, table in tables.items()
    ]


def of_crates(statistics: Iterable[Document], runs: Iterable[Document]) -> dict[str, Entry]:
    """Those of the runs' statistics that users' crates declare, each with its declaration."""
    own = crate_entries(statistics)
    names = sorted({name for run in runs for name in run["stats"]}) if own else []
    return {name: entry for name in names for entry in own if entry.covers(name)}


def crate_entries(statistics: Iterable[Document]) -> set[Entry]:
    return {Entry("", each["name"], each["unit"], each["meaning"]) for each in statistics}


def entries() -> list[Entry]:
    return [entry for group in groups() for entry in group.entries]


@functools.cache
def declared(name: str) -> str:
    """Checks a name that a run may lack, so that a misspelt one is not taken for absent."""
    if not any(entry.covers(name) for entry in entries()):
        known = (each for entry in entries() for each in entry.names())
        advice = suggest(name, known, "docs/statistics.md lists them")
        raise InputError(f"there is no statistic '{name}'; {advice}")
    return name
