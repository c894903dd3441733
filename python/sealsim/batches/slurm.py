"""Starts a scheduler here, and its workers as Slurm jobs."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sealsim._core import InputError
from sealsim.names import suggest
from sealsim.processes import require
from sealsim.results import Document

#: The keys of a sweep's `[slurm]` table, with their types.
KEYS: dict[str, type] = {
    **dict.fromkeys(("partition", "account", "memory", "walltime", "interface", "scratch"), str),
    **dict.fromkeys(("jobs", "cores", "wait_minutes"), int),
    **dict.fromkeys(("directives", "prologue"), list),
}
_DEFAULTS: Document = {
    "jobs": 1,
    "cores": 1,
    "memory": "8GiB",
    "walltime": "01:00:00",
    "wait_minutes": 60,
}


def check(keys: Document) -> None:
    for name, value in keys.items():
        if name not in KEYS:
            raise InputError(f"unknown key 'slurm.{name}'; {suggest(name, KEYS)}")
        if KEYS[name] is int:
            if type(value) is not int or not 1 <= value <= 100_000:
                raise InputError(f"slurm.{name} must be a whole number from 1 to 100000")
            continue
        lines = value if isinstance(value, list) else [value]
        if not isinstance(value, KEYS[name]) or not all(
            isinstance(line, str) and line.isprintable() for line in lines
        ):
            kind = "a list of lines" if KEYS[name] is list else "one line"
            raise InputError(f"slurm.{name} must be {kind} of text")


def patience(keys: Document) -> float:
    """How many seconds the jobs may all wait in Slurm's queue."""
    return 60.0 * int((_DEFAULTS | keys)["wait_minutes"])


@contextmanager
def start(jobs: int | None, keys: Document) -> Iterator[Any]:
    require("sbatch", "slurm-client")
    from dask_jobqueue.slurm import SLURMCluster

    keys = _DEFAULTS | keys
    try:
        cluster = SLURMCluster(
            n_workers=jobs or keys["jobs"],
            job_name="sealsim",
            queue=keys.get("partition"),
            account=keys.get("account"),
            cores=keys["cores"],
            # The simulator releases the GIL, and threads can share one copy of a trace.
            processes=1,
            memory=keys["memory"],
            walltime=keys["walltime"],
            interface=keys.get("interface"),
            local_directory=shlex.quote(keys["scratch"]) if "scratch" in keys else None,
            job_extra_directives=keys.get("directives"),
            job_script_prologue=keys.get("prologue"),
            worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
            scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        )
    except (RuntimeError, ValueError, OSError) as error:
        # The message of a failed sbatch ends with what that printed.
        cause = " ".join(str(error).rpartition("stderr:")[2].split())
        raise InputError(f"cannot start workers under Slurm: {cause}") from error
    with cluster:
        yield cluster
