"""Runs the script as `python` would, and says in one sentence why it failed or where it hung."""

import faulthandler
import functools
import json
import os
import runpy
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import IO

from . import compilers, native, places
from .imports import AfterImport

#: These hold NVIDIA's own runtime, which needs the driver's private interface.
_CLOSED = {"cupy": "CuPy", "cupyx": "CuPy"}
_EXTRAS = {"torch", "triton"}


def main() -> None:
    """The first argument is JSON, from `sealsim.cuda.scripts`. The script's own follow."""
    options = json.loads(sys.argv[1])
    sys.argv = sys.argv[2:]
    sys.path.insert(0, str(Path(sys.argv[0]).resolve().parent))
    sys.modules.update(dict.fromkeys(_CLOSED))  # type: ignore[arg-type]
    native.begin_script(places.note)
    adapt_torch = functools.partial(_adapt_torch, skips_values=options["skip_values"])
    hooks: dict[str, Callable[[ModuleType], None]] = {
        "torch": adapt_torch,
        "torchvision": adapt_torch,
        "triton.testing": compilers.adapt_triton,
        "numba.cuda.cudadrv.driver": compilers.adapt_numba,
    }
    AfterImport(hooks).install()
    # It stays open until the process ends, which may be where it hangs.
    _watch(Path(options["hang"]).open("w"), options["timeout"], options["idle"])  # noqa: SIM115
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    except Exception as error:
        Path(options["failure"]).write_text(explain(error), "utf-8", "replace")
        sys.stdout.flush()
        sys.exit(1)


def explain(error: BaseException) -> str:
    lines = [(it.filename, it.lineno) for it in traceback.extract_tb(error.__traceback__)]
    what = f"{type(error).__name__}: {error}".removesuffix(": ")
    if isinstance(error, SyntaxError):
        lines.append((error.filename or sys.argv[0], error.lineno))
        what = f"{type(error).__name__}: {error.msg}"
    if isinstance(error, ModuleNotFoundError):
        missing = (error.name or "").partition(".")[0]
        if missing in _CLOSED:
            what = f"{_CLOSED[missing]} needs NVIDIA's own driver; use PyTorch, Triton or Numba"
        else:
            remedy = "sealsim[torch]" if missing in _EXTRAS else "it"
            what += f" in {sys.executable}; install {remedy}, or name an interpreter with --python"
    return f"{places.describe(reversed(lines)) or sys.argv[0]}: {what}"


def _watch(report: IO[str], timeout: float | None, idle: float) -> None:
    """faulthandler's timer ends even a process whose interpreter is stuck."""
    deadline = time.monotonic() + (timeout or idle)

    def start() -> None:
        left = max(deadline - time.monotonic(), 0.001)
        faulthandler.dump_traceback_later(left, file=report, exit=True)

    def postpone_while_active() -> None:
        nonlocal deadline
        last = native.activity()
        while True:
            time.sleep(min(1, idle / 4))
            if (now := native.activity()) != last:
                last, deadline = now, time.monotonic() + idle
                start()

    start()
    # A forked child would lack the timer's thread, and wait for it at exit.
    os.register_at_fork(before=faulthandler.cancel_dump_traceback_later, after_in_parent=start)
    if not timeout:
        threading.Thread(target=postpone_while_active, daemon=True).start()


def _adapt_torch(module: ModuleType, skips_values: bool) -> None:
    from . import pytorch

    pytorch.adapt(module.__name__, skips_values)
