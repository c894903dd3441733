"""The pieces of work that can be stored, and sent to another computer."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from sealsim._core import InputError
from sealsim.cache import digest
from sealsim.experiments import Progress, replay_as
from sealsim.results import Document
from sealsim.simulator import Simulator, build_digest


class Task(Protocol):
    def key(self) -> str:
        """A hash of all that the result depends on, this computer's simulator included."""

    def compute(self, trace: Path | None, watch: Progress) -> Document: ...


@dataclass(frozen=True)
class Replay:
    """One scheme on one trace. It names no preset or file, so it means the same anywhere."""

    trace_hash: str
    #: The code to run. The values of a scheme file are in `config`.
    scheme: str
    config: Document
    verify: bool
    fast: bool = False
    simulator: Simulator = field(default_factory=Simulator)

    def key(self) -> str:
        build = build_digest(self.simulator.crates)
        return digest(build, self.trace_hash, self.scheme, self.config, self.verify, self.fast)

    def compute(self, trace: Path | None, watch: Progress) -> Document:
        assert trace is not None
        run = replay_as(
            self.simulator,
            self.scheme,
            self.config,
            trace,
            watch,
            fast=self.fast,
            verify=self.verify,
            trace_hash=self.trace_hash,
        )
        kept = "stats", "kernels", "calls", "findings", "estimate"
        return {name: run[name] for name in kept if name in run}


def attempt(task: Task, trace: Path | None, watch: Progress) -> Document | str:
    """Gives the result, or why this one task has none."""
    try:
        return task.compute(trace, watch)
    except (InputError, OSError, RuntimeError) as error:
        return str(error)
