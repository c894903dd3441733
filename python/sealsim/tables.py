"""Results as data frames, and as CSV and Parquet files."""

import io
import re
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl

from sealsim import estimates
from sealsim._core import InputError
from sealsim.names import suggest
from sealsim.overwrites import first_bytes
from sealsim.results import Document
from sealsim.storage import write_bytes

#: A spreadsheet runs a cell that starts with one of these.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_POINT = ("workload", "args", "machine", "scheme")
_ORIGIN = ("trace_hash", "seed", "version", "commit", "build")
_Rows = Iterator[Document]


def frame(document: Document, table: str | None) -> pl.DataFrame:
    tables = _TABLES.get(document["command"], {})
    if not tables:
        raise InputError(f"the result of {document['command']} has no tables")
    if table is not None and table not in tables:
        raise InputError(f"this result has no table '{table}'; {suggest(table, tables)}")
    rows = list(tables[table or next(iter(tables))](document))
    # Sorted so that a sweep's columns do not depend on which of its points came first.
    names = sorted(dict.fromkeys(name for row in rows for name in row), key=_column_group)
    return pl.DataFrame([_column(name, [row.get(name) for row in rows]) for name in names])


def write(table: pl.DataFrame, stem: Path) -> None:
    """Writes `stem` as Parquet, and as CSV in which no text can be taken for a formula."""
    parquet = io.BytesIO()
    table.write_parquet(parquet)
    write_bytes(stem.with_suffix(".parquet"), parquet.getvalue())
    safe = table.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$1"))
    write_bytes(stem.with_suffix(".csv"), safe.write_csv().encode())


def inert(text: str) -> str:
    """For a cell of a CSV file."""
    return re.sub(_FORMULA, r"'\1", text)


def lists_points(path: Path) -> bool:
    """Whether a CSV or Parquet file has the first columns of our tables of runs and kernels."""
    if path.suffix == ".csv":
        return first_bytes(path).startswith(f"{','.join(_POINT)},".encode())
    try:
        with path.open("rb") as file:
            return tuple(pl.read_parquet_schema(file))[: len(_POINT)] == _POINT
    except (OSError, pl.exceptions.PolarsError):
        return False


def _column_group(name: str) -> int:
    if name in (*_POINT, "label", "mode", "estimate"):
        return 0
    return {"axis": 1, "set": 1, "estimate": 3, "base": 3, "config": 4}.get(
        name.partition(".")[0], 3 if name in _ORIGIN else 2
    )


def _column(name: str, values: list[object]) -> pl.Series:
    kinds = {type(value) for value in values if value is not None}
    if kinds == {int}:
        is_huge = any(isinstance(value, int) and value >= 2**63 for value in values)
        return pl.Series(name, values, pl.UInt64 if is_huge else pl.Int64)
    if kinds and kinds <= {int, float}:
        return pl.Series(name, values, pl.Float64, strict=False)
    if kinds == {bool}:
        return pl.Series(name, values, pl.Boolean)
    # A file's name need not be valid Unicode.
    text = [v if v is None else str(v).encode(errors="backslashreplace").decode() for v in values]
    return pl.Series(name, text, pl.String)


def _identity(document: Document, run: Document) -> Document:
    workload = run.get("workload") or document["workload"]
    row = {
        "workload": workload.get("label", workload["name"]),
        "args": shlex.join(workload["args"]),
    }
    names = ("machine", "scheme", "label", "mode", "daes")
    row |= {name: run[name] for name in names if name in run}
    row |= {f"axis.{name}": step for name, step in run.get("steps", {}).items()}
    settings = run.get("settings", {}) | run.get("keys", {})
    return row | {f"set.{key}": value for key, value in settings.items()}


def _errors(counted: Document) -> Document:
    """A column that marks an estimate, and one for the error of each statistic."""
    errors = {f"estimate.{name}": error for name, error in estimates.errors(counted).items()}
    return {"estimate": True, **errors} if "estimate" in counted else {}


def _runs(document: Document) -> _Rows:
    for run in document["runs"]:
        crashes = {f"crashes.{name}": value for name, value in run.get("crashes", {}).items()}
        yield {
            **_identity(document, run),
            **{name: run[name] for name in ("error", "unprotected") if name in run},
            **({"warnings": "; ".join(run["warnings"]) or None} if "warnings" in run else {}),
            **{name: run["stats"][name] for name in ("slowdown",) if name in run["stats"]},
            **run["stats"],
            **_errors(run),
            **crashes,
            **({"base": run["base"]} if "base" in run else {}),
            **{name: run.get(name, document[name]) for name in _ORIGIN},
            **{f"config.{key}": value for key, value in run.get("config", {}).items()},
        }


def _kernels(document: Document) -> _Rows:
    for run in document["runs"]:
        for kernel in run["kernels"]:
            yield (
                _identity(document, run)
                | {"kernel": kernel["name"]}
                | kernel["stats"]
                | _errors(kernel)
            )


def _attacks(document: Document) -> _Rows:
    for run in document["runs"]:
        for tally in run["attacks"]:
            counts = {name: value for name, value in tally.items() if name != "example"}
            yield _identity(document, run) | counts


def _claims(document: Document) -> _Rows:
    """A claim with several values has a row for each."""
    for claim in document["claims"]:
        paper, ours = (
            value if isinstance(value, list) else [value]
            for value in (claim["paper"], claim["measured"])
        )
        for index in range(max(len(paper), len(ours))):
            own = ours[index] if index < len(ours) else None
            row = claim | {"paper": paper[min(index, len(paper) - 1)], "measured": own}
            if isinstance(errors := claim.get("error"), list):
                row["error"] = errors[index] if index < len(errors) else None
            yield row


def _listed(name: str) -> Callable[[Document], _Rows]:
    def rows(document: Document) -> _Rows:
        for item in document[name]:
            yield {key: v for key, v in item.items() if not isinstance(v, list | dict)}

    return rows


_Tables = dict[str, Callable[[Document], _Rows]]
_REPLAYS: _Tables = {"runs": _runs, "kernels": _kernels}
#: For each command. The first is its default.
_TABLES: dict[str, _Tables] = {
    "run": _REPLAYS,
    "compare": _REPLAYS,
    "sweep": _REPLAYS,
    "attack": {"attacks": _attacks, **_REPLAYS},
    "crash": {"runs": _runs},
    "athena run": {"runs": _runs},
    "reproduce": {"claims": _claims},
    "flaws": {"flaws": _listed("flaws")},
    "doctor": {"checks": _listed("checks")},
    "list": {name: _listed(name) for name in ("workloads", "machines", "schemes")},
}
