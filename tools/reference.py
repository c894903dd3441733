"""Writes the manual's references to the statistics and the keys, from their one source."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import sealsim
from sealsim import glossary
from sealsim.quantities import value_text
from sealsim.results import Document

DOCS = Path(__file__).parent.parent / "docs"


def pages() -> dict[Path, str]:
    return {
        DOCS / "statistics.md": "\n\n".join(_statistics()) + "\n",
        DOCS / "keys.md": "\n\n".join(_keys()) + "\n",
    }


def _statistics() -> Iterator[str]:
    yield "# Statistics"
    yield (
        "`sealsim show NAME` explains one of these. `{a,b}` in a name stands for either, and a "
        "word in capitals for any.\nA run gives those of the parts that it has. `make docs` writes "
        "this page from the statistics' declarations."
    )
    for group in glossary.groups():
        yield from filter(None, [f"## {group.title}", group.about])
        rows = [(f"`{entry.pattern}`", entry.unit, entry.meaning) for entry in group.entries]
        yield _table(("Statistic", "Unit", "Meaning"), rows)


def _keys() -> Iterator[str]:
    catalog = sealsim.catalog().document
    yield "# Keys"
    yield (
        "[Configuration](configuration.md) says how to set these. Each meaning of a key is listed "
        "once, with its value in the first machine or\nscheme that has it; "
        "`sealsim show NAME` gives another's. "
        "ATHENA's keys are on [its page](systems/athena.md). `make docs`\nwrites this page."
    )
    first = {"v100": 0, "dolos": 2, "horus": 3, "thoth": 3, "full-stack": 4}
    machines = sorted(catalog["machines"], key=lambda machine: first.get(machine["name"], 1))
    seen: set[tuple[str, str]] = set()
    for kind, items in ("machine", machines), ("scheme", catalog["schemes"]):
        for item in items:
            if item.get("base", item["name"]) != item["name"]:
                yield from _scheme_file(item, items)
                continue
            keys = [key for key in item["keys"] if (key["name"], key["help"]) not in seen]
            seen |= {(key["name"], key["help"]) for key in keys}
            if keys:
                yield f"## The {kind} `{item['name']}`"
                yield _table(
                    ("Key", "Value", "Unit and limits", "Meaning", "Source"), map(_row, keys)
                )


def _scheme_file(scheme: Document, schemes: list[Document]) -> Iterator[str]:
    (base,) = (other for other in schemes if other["name"] == scheme["base"])
    yield f"## The scheme `{scheme['name']}`"
    yield f"{scheme['summary']}. It is `{base['name']}` with these values."
    rows = [_row(key) for key in scheme["keys"] if key not in base["keys"]]
    yield _table(("Key", "Value", "Source"), ((name, value, why) for name, value, *_, why in rows))


def _row(key: Document) -> tuple[str, ...]:
    return f"`{key['name']}`", value_text(key["value"]), key["expects"], key["help"], key["source"]


def _table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [headings, ("---",) * len(headings), *rows]
    return "\n".join("| " + " | ".join(c.replace("|", "\\|") for c in row) + " |" for row in lines)


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
