"""Shows how far a command has come, and says so early if it will take long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from sealsim.experiments import Progress

LONG_SECONDS = 600
#: Before this, the start-up would be much of the time.
_EARLIEST_SECONDS = 15


class Forecast:
    """Speaks once, when the pace so far would take the work past ten minutes."""

    def __init__(self, advice: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._advice = advice
        self._clock = clock
        #: The time and the work done when that was first known.
        self._first: tuple[float, int] | None = None
        self._has_spoken = False

    def update(self, done: int, total: int) -> None:
        if self._has_spoken or not total:
            return
        began, first = self._first = self._first or (self._clock(), done)
        elapsed = self._clock() - began
        # With nothing done yet, it cannot be faster than if one step ended now.
        seconds = elapsed * (total - first) / max(done - first, 1)
        if elapsed >= _EARLIEST_SECONDS and seconds > LONG_SECONDS:
            self._has_spoken = True
            pace = f"at this pace it will take about {seconds / 60:,.0f} minutes"
            print(f"sealsim: {pace}; {self._advice}", file=sys.stderr)


@contextmanager
def progress_bar(label: str, offers_fast: bool = False) -> Iterator[Progress]:
    forecast = Forecast("on a GPU machine, --fast gives an estimate much sooner")
    with _bar(label) as show:

        def update(done: int, total: int) -> None:
            show(done, total)
            if offers_fast:
                forecast.update(done, total)

        yield update


@contextmanager
def _bar(label: str) -> Iterator[Progress]:
    """In a pipe there is none. It appears at its first use, after what a program has printed."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    import rich.console
    import rich.progress

    console = rich.console.Console(stderr=True)
    bar = rich.progress.Progress(console=console, transient=True, redirect_stdout=False)
    task = bar.add_task(label)
    with ExitStack() as shown:

        def update(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total or None)
            if not bar.live.is_started:
                shown.enter_context(bar)

        yield update
