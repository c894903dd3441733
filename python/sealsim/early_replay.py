"""Replays a trace while its program is still writing it."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

from sealsim._core import InputError
from sealsim.processes import Cancelled
from sealsim.results import Document
from sealsim.simulator import Progress

#: In seconds. A program that ends sooner has nothing worth overlapping.
_DELAY = 0.5
_POLL = 0.05


class EarlyReplay:
    """Only a head start: if it fails for any reason, the whole trace is replayed as usual."""

    def __init__(self, replay: Callable[[Path, Progress], list[Document]]) -> None:
        self._replay = replay
        self._pool = ThreadPoolExecutor(1)
        self._runs: Future[list[Document] | None] | None = None
        self._program_ended = threading.Event()
        self._is_cancelled = False
        self._progress = (0, 0)

    def __enter__(self) -> "EarlyReplay":
        return self

    def __exit__(self, *_: object) -> None:
        self._is_cancelled = True
        self._program_ended.set()
        self._pool.shutdown()

    def begin(self, trace: Path) -> None:
        """Comes as the program starts."""
        self._runs = self._pool.submit(self._run, trace)

    def finish(self, watch: Progress) -> list[Document] | None:
        """Comes once the trace is known to be whole."""
        self._program_ended.set()
        while self._runs and wait([self._runs], _POLL).not_done:
            watch(*self._progress)
        return self._runs.result() if self._runs else None

    def _run(self, trace: Path) -> list[Document] | None:
        while not self._program_ended.wait(_DELAY):
            if trace.exists():
                try:
                    return self._replay(trace, self._note)
                except InputError:
                    break
        return None

    def _note(self, done: int, total: int) -> None:
        if self._is_cancelled:
            raise Cancelled
        self._progress = (done, total)
