"""The papers to cite for the schemes that a result used, and what papers call those schemes."""

import functools
import tomllib
from collections.abc import Iterable, Mapping
from typing import Any

from sealsim.storage import PACKAGE

_Table = dict[str, Any]
#: For each kind of BibTeX entry, the field that says where it appeared.
_VENUES = {"inproceedings": "booktitle", "phdthesis": "school", "techreport": "institution"}


def of(document: Mapping[str, Any]) -> list[_Table]:
    """A result from before they were recorded gets those that we know now."""
    if "citations" in document:
        return list(document["citations"])
    return of_runs(document.get("runs", []))


def of_runs(runs: Iterable[Mapping[str, Any]]) -> list[_Table]:
    """A user's scheme file is cited for the code that it runs, and a crate for nothing."""
    users: dict[str, dict[str, None]] = {}
    for run in runs:
        names = run.get("scheme", "athena").split("+")
        codes = run["base"].split("+") if "base" in run else names
        for name, code in zip(names, codes, strict=False):
            for paper in _scheme(name if name in _known()["schemes"] else code).get("cite", []):
                users.setdefault(paper, {})[name] = None
    return [_citation(paper, list(schemes)) for paper, schemes in users.items()]


def merged(lists: Iterable[list[_Table]]) -> list[_Table]:
    found: dict[str, _Table] = {}
    for each in (each for own in lists for each in own):
        earlier = found.get(each["key"], each)["schemes"]
        found[each["key"]] = each | {"schemes": list(dict.fromkeys(earlier + each["schemes"]))}
    return list(found.values())


def printed_name(scheme: str) -> str:
    """As a paper spells it. Any other name stays as it is."""
    return " + ".join(_scheme(part).get("name", part) for part in scheme.split("+"))


def _citation(key: str, schemes: list[str]) -> _Table:
    paper = _known()["papers"][key]
    kind = paper.get("kind", "inproceedings")
    *others, last = authors = paper["authors"]
    names = f"{', '.join(others)} and {last}" if others else last
    fields = {
        "author": " and ".join(authors) if kind != "techreport" else f"{{{last}}}",
        "title": f"{{{paper['title']}}}",
        _VENUES[kind]: paper["venue"],
        "year": paper["year"],
    }
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items())
    return {
        "key": key,
        "schemes": schemes,
        "text": f'{names}, "{paper["title"]}", {paper["venue"]}, {paper["year"]}.',
        "bibtex": f"@{kind}{{{key},\n{lines}}}\n",
    }


def _scheme(name: str) -> _Table:
    return dict(_known()["schemes"].get(name, {}))


@functools.cache
def _known() -> _Table:
    return tomllib.loads((PACKAGE / "citations.toml").read_text("utf-8"))
