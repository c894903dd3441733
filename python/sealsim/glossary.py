"""What each statistic means. `glossary.toml` holds the text, for `show` and for the manual."""

import functools
import itertools
import re
import tomllib
from dataclasses import dataclass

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
    return [
        Group(title, table.get("about", ""), [Entry(title, *row) for row in table["statistics"]])
        for title, table in tables.items()
    ]


def entries() -> list[Entry]:
    return [entry for group in groups() for entry in group.entries]
