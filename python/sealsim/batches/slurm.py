"""Starts a scheduler here, and its workers as Slurm jobs."""

import shlex
import subprocess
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
    **dict.fromkeys(("jobs", "cores"), int),
    **dict.fromkeys(("directives", "prologue"), list),
}
_DEFAULTS: Document = {"jobs": 1, "cores": 1, "memory": "8GiB", "walltime": "01:00:00"}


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


def has_jobs(cluster: Any) -> bool:
    """Whether any of its jobs still runs or waits. If Slurm does not answer, one may."""
    listing = subprocess.run(["squeue", "--me", "-ho", "%A"], capture_output=True, text=True)
    own = {str(job.job_id) for job in list(cluster.workers.values())}
    return listing.returncode != 0 or bool(own & set(listing.stdout.split()))


@contextmanager
def start(jobs: int | None, keys: Document) -> Iterator[Any]:
    require("sbatch", "slurm-client")
    from dask_jobqueue.slurm import SLURMCluster

    keys = _DEFAULTS | keys
    try:
        cluster: Any = SLURMCluster(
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
        raise InputError(f"cannot start workers under Slurm: {error}") from error
    with cluster:
        # dask-jobqueue submits in the background, where a refusal would go unseen.
        script = cluster.job_script()
        trial = subprocess.run(
            ["sbatch", "--test-only"], input=script, capture_output=True, text=True
        )
        if trial.returncode:
            raise InputError(f"Slurm refuses the workers' job: {' '.join(trial.stderr.split())}")
        cluster.scale(jobs=jobs or keys["jobs"])
        yield cluster
