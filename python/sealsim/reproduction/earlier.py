"""`reproduce --check`: compares results with those of an earlier run."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sealsim._core import InputError
from sealsim.reproduction.tables import number_text
from sealsim.results import Document, read


def read_claims(path: Path) -> dict[str, Document]:
    try:
        claims = read(path)["claims"]
        for claim in claims:
            _numbers(claim["measured"]), str(claim["verdict"])
        return {claim["id"]: claim for claim in claims}
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is not a JSON result of 'sealsim reproduce'") from error


def differences(claims: list[Document], earlier: dict[str, Document]) -> Iterator[str]:
    for claim in claims:
        if not (old := earlier.get(claim["id"])):
            yield f"{claim['id']} is not in the earlier result"
        elif old["verdict"] != claim["verdict"] or not _same(old["measured"], claim["measured"]):
            yield f"{claim['id']} is now {_describe(claim)}, but was {_describe(old)}"
    # The earlier result may also hold other studies.
    names = {claim["id"] for claim in claims}
    studies = {name.partition(".")[0] for name in names}
    for name in earlier:
        if name not in names and name.partition(".")[0] in studies:
            yield f"{name} is only in the earlier result"


def _numbers(measured: Any) -> list[float]:
    values = [] if measured is None else measured if isinstance(measured, list) else [measured]
    return [value + 0.0 for value in values]


def _same(old: Any, new: Any) -> bool:
    before, after = _numbers(old), _numbers(new)
    return len(before) == len(after) and all(map(math.isclose, before, after))


def _describe(claim: Document) -> str:
    verdict = f" ({claim['verdict']})" * bool(claim["verdict"])
    return (number_text(claim["measured"], 10) + verdict).strip()
