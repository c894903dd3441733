"""What the functions of the Python API give."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from sealsim import citations, estimates
from sealsim._core import InputError
from sealsim.names import suggest
from sealsim.overwrites import Files
from sealsim.results import Document, Statistics, as_json
from sealsim.storage import write_text

if TYPE_CHECKING:
    import polars


@dataclass(frozen=True)
class Result:
    """What a command gave."""

    #: What `--json` writes.
    document: Document = field(repr=False)
    #: Those of the command, which `save` must not replace.
    _files: Files = field(default_factory=Files, repr=False, compare=False)

    @property
    def failures(self) -> list[str]:
        """The checks that failed, each as a sentence. With any, the command exits with 1."""
        return list(self.document["failures"])

    @property
    def warnings(self) -> list[str]:
        """What did not fail, but bears on how to read the result, each as a sentence."""
        return list(self.document.get("warnings", []))

    @property
    def citations(self) -> list[Document]:
        """The papers to cite for its schemes, each with its `schemes`, `text` and `bibtex`."""
        return citations.of(self.document)

    def stats(self, scheme: str) -> dict[str, float]:
        """The statistics of the one run under a scheme or a label, or in one of ATHENA's modes."""
        return Statistics(self._run(scheme)["stats"])

    def errors(self, scheme: str) -> dict[str, float]:
        """How far off each of those statistics may be either way. Only `fast` makes any above 0."""
        run = self._run(scheme)
        return Statistics(dict.fromkeys(run["stats"], 0.0) | estimates.errors(run))

    def _run(self, scheme: str) -> Document:
        runs = [
            (run.get("label") or run.get("scheme") or run.get("mode"), run)
            for run in self.document.get("runs", [])
        ]
        found = [run for name, run in runs if name == scheme]
        if not runs:
            raise InputError("; ".join(["this result has no runs", *self.failures]))
        if not found:
            advice = suggest(scheme, dict.fromkeys(name for name, _ in runs))
            raise InputError(f"this result has no run under '{scheme}'; {advice}")
        if len(found) > 1:
            raise InputError(f"this result has {len(found)} runs under {scheme}; use to_frame()")
        run: Document = found[0]
        return run

    def to_frame(self, table: str | None = None) -> "polars.DataFrame":
        """A Polars data frame. By default it has a row for each run, claim or flaw."""
        from sealsim.tables import frame

        return frame(self.document, table)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the JSON, whole or not at all."""
        self._files.check(Path(path))
        write_text(Path(path), as_json(self.document))

    def __repr__(self) -> str:
        return f"<Result of {self.document['command']}, with {len(self.failures)} failures>"
