"""What does a memory-protection scheme cost on your program, and does it hold?

The names in `__all__` are the API, which `docs/api.md` describes. The modules are internal.
"""

from sealsim._core import VERSION as __version__
from sealsim._core import InputError
from sealsim.api import (
    athena_cc,
    athena_run,
    attack,
    catalog,
    cc,
    compare,
    crash,
    doctor,
    flaws,
    load,
    new_scheme,
    report,
    reproduce,
    run,
    show,
    sweep,
    trace,
)
from sealsim.api_result import Result

__all__ = [
    "InputError",
    "Result",
    "__version__",
    "athena_cc",
    "athena_run",
    "attack",
    "catalog",
    "cc",
    "compare",
    "crash",
    "doctor",
    "flaws",
    "load",
    "new_scheme",
    "report",
    "reproduce",
    "run",
    "show",
    "sweep",
    "trace",
]
