"""How a program ended, or the import of another tool's trace. The trace keeps it."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Ending:
    #: The exit status, or minus the number of the signal that killed it.
    status: int = 0
    #: What fails the run even if the status is 0. Each of these and the warnings is a sentence.
    failures: Sequence[str] = ()
    warnings: Sequence[str] = ()
    #: The fields of its device that a CUDA program asked about, if that is known.
    asked: Sequence[str] | None = None
    #: What a script raised, as a sentence. It is reported in place of the status.
    exception: str | None = None
