"""What Triton and Numba need, besides the driver API."""

import functools
from collections.abc import Callable, Sequence
from typing import Any


def adapt_numba(driver: Any) -> None:
    """Its machine code then holds its PTX."""
    driver._Linker.__init__ = functools.partialmethod(driver._Linker.__init__, lineinfo=True)


def adapt_triton(testing: Any) -> None:
    """Autotuning would run each candidate a thousand times, and get the same estimate from each."""

    def time_once(
        fn: Callable[[], object],
        warmup: float = 0,
        rep: float = 0,
        grad_to_none: object = None,
        quantiles: Sequence[float] | None = None,
        return_mode: str = "mean",
    ) -> float | list[float]:
        events = testing.runtime.driver.active.get_device_interface().Event
        start, end = events(enable_timing=True), events(enable_timing=True)
        start.record()
        fn()
        end.record()
        end.synchronize()
        milliseconds = float(start.elapsed_time(end))
        if quantiles and len(quantiles) > 1:
            return [milliseconds] * len(quantiles)
        return [milliseconds] if return_mode == "all" else milliseconds

    testing.do_bench = time_once
