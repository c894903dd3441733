"""What every experiment gives: one JSON document, which `docs/commands.md` describes."""

import json
import math
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from sealsim import _core, estimates
from sealsim._core import InputError
from sealsim.names import suggest
from sealsim.overwrites import first_bytes

Document = dict[str, Any]
SCHEMA = 1
#: In the folder of a sweep: its result, and a mark that the result is not yet that of its file.
SWEEP_FILE, UNFINISHED = "results.json", "unfinished"
#: The counts of an attack's tally, and those of a crash campaign with their headings.
OUTCOMES = ("injected", "detected", "harmless", "undetected")
CRASHES = {
    "points": "crashes",
    "during_recovery": "of them in recovery too",
    "recovered": "recovered",
    "lost_writes": "lost writes",
    "false_alarms": "false alarms",
}
_MOST_BYTES = 1 << 30
_MOST_ANNOUNCED = 40


class Statistics(dict[str, float]):
    """Those of one run, by name."""

    def __missing__(self, name: str) -> NoReturn:
        advice = suggest(str(name), self, "docs/statistics.md lists them")
        raise MissingStatisticError(f"this run has no statistic '{name}'; {advice}")


class MissingStatisticError(InputError, KeyError):
    __str__ = InputError.__str__


def provenance(command: str, summary: Mapping[str, Any] | None = None, seed: int = 0) -> Document:
    """What every document starts with. `summary` is that of its trace, if it has one."""
    tools = summary["header"]["tools"] if summary else {}
    compilers = {name: version for name, version in tools.items() if name != "sealsim"}
    return {
        "schema": SCHEMA,
        "command": command,
        "version": _core.VERSION,
        "commit": _core.COMMIT,
        "build": _core.BUILD,
        "compilers": {"rustc": _core.RUSTC, **compilers},
        "trace_hash": summary["hash"] if summary else None,
        "seed": seed,
        "failures": [],
        "warnings": [],
    }


def announce(sentences: Sequence[str], prefix: str = "") -> None:
    """Prints a result's failures or warnings on standard error."""
    for sentence in sentences[:_MOST_ANNOUNCED]:
        print(f"sealsim: {prefix}{sentence}", file=sys.stderr)
    if more := len(sentences[_MOST_ANNOUNCED:]):
        print(f"sealsim: {prefix}and {more:,} more, which the JSON lists", file=sys.stderr)


def as_json(document: Document) -> str:
    return json.dumps(document, indent=2) + "\n"


def is_result(path: Path, command: str) -> bool:
    """Whether a file starts as that command's JSON does."""
    start = b"".join(first_bytes(path).split())
    return start.startswith(f'{{"schema":{SCHEMA},"command":"{command}",'.encode())


def find(path: Path) -> list[Path]:
    """A result, that of the sweep in a folder, or else all those in the folder."""
    is_sweep = (path / "points").is_dir() and (path / SWEEP_FILE).exists()
    if not path.is_dir() or is_sweep or (path / UNFINISHED).exists():
        return [path]
    if files := [file for file in sorted(path.glob("*.json")) if not _is_timeline(file)]:
        return files
    raise InputError(f"the folder {path} holds no results")


def file_of(path: Path) -> Path:
    return path / SWEEP_FILE if path.is_dir() else path


def read(path: Path) -> Document:
    """Opens a result, or the folder of a sweep."""
    path = file_of(path)
    if path.name == SWEEP_FILE and path.with_name(UNFINISHED).exists():
        raise InputError(f"the sweep in {path.parent} has not finished; run it again to resume it")
    try:
        if not path.is_file():
            raise InputError(f"{path} is not a file" if path.exists() else f"{path} does not exist")
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path}: a result may hold at most 1 GiB")
        document = json.loads(path.read_bytes(), parse_float=_finite, parse_constant=_finite)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: line {error.lineno} is not JSON: {error.msg}") from error
    except (ValueError, RecursionError) as error:
        _refuse(path, error)
    if not isinstance(document, dict) or not isinstance(document.get("schema"), int):
        _refuse(path)
    if document["schema"] != SCHEMA:
        raise InputError(f"{path} has schema {document['schema']}; install a newer sealsim")
    if not isinstance(document.get("command"), str) or "failures" not in document:
        _refuse(path)
    return document


def add_slowdowns(run: Document, baseline: Document) -> None:
    def compare(own: Document, base: Document, name: str, time: str) -> None:
        if time in own["stats"]:
            # A program that does nothing is not slowed down.
            divisor = base["stats"][time]
            own["stats"][name] = own["stats"][time] / divisor if divisor else 1.0
            estimates.note_ratio(own, base, name, time)

    compare(run, baseline, "slowdown", "seconds")
    for own, base in zip([run, *run["kernels"]], [baseline, *baseline["kernels"]], strict=False):
        compare(own, base, "kernel_slowdown", "kernel_seconds")


def _is_timeline(path: Path) -> bool:
    return b'"traceEvents"' in first_bytes(path, 64)


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


def _refuse(path: Path, cause: Exception | None = None) -> NoReturn:
    raise InputError(f"{path} is not a JSON result of sealsim") from cause
