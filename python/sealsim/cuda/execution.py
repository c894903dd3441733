"""Runs a CUDA program on sealsim's runtime, which records its trace."""

import json
import mmap
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from sealsim import processes
from sealsim._core import VERSION, InputError
from sealsim.cuda.staging import staging
from sealsim.cuda.toolchain import (
    CLOSED_ADVICE,
    CLOSED_LIBRARIES,
    cuda_home,
    nvcc_version,
    preloaded_library,
    runtime_folder,
)
from sealsim.devices import properties
from sealsim.ending import Ending

_REBUILD = "rebuild it with 'sealsim cc', or with CUDA 13's nvcc and '-cudart shared'"


@dataclass(frozen=True)
class Execution:
    """How a program is run."""

    device: Mapping[str, Any]
    args: Sequence[str] = field(default_factory=list)
    #: Warp instructions with no block finishing, after which a kernel counts as endless.
    max_instructions: int | None = None
    #: Its working directory. By default, this process's.
    folder: Path | None = None
    #: Told where the trace will be, as the program starts.
    began: Callable[[Path], object] | None = None
    #: The names of more libraries in the runtime's folder.
    preloaded: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)


def execute(program: Path, how: Execution, trace: Path, output: IO[Any] | None) -> Ending:
    """`trace` must not exist yet. Afterwards it does only if the program ended normally."""
    _check_linkage(program)
    with staging() as stage:
        error = stage.folder / "error"
        report = stage.folder / "report"
        report.touch()
        # A list of folders cannot hold one with a colon in its name.
        environment = _environment(how, stage.existing(runtime_folder())) | {
            "SEALSIM_TRACE": str(trace.absolute()),
            "SEALSIM_ERROR": str(error),
            "SEALSIM_REPORT": str(report),
        }
        if how.began:
            how.began(trace)
        try:
            command = [str(program.absolute()), *how.args]
            done = processes.run(command, env=environment, cwd=how.folder, stdout=output)
        except OSError as failure:
            raise InputError(f"cannot run {program}: {failure.strerror}") from failure
        if error.exists():
            message = error.read_text(errors="replace")
            raise InputError(message or "the disk that holds the trace is full")
        notes = [json.loads(line) for line in report.read_bytes().splitlines()]
    status = done.returncode
    if status == -signal.SIGINT:
        raise KeyboardInterrupt
    if status < 0:
        trace.unlink(missing_ok=True)
    if not trace.exists() and status == 0:
        raise InputError(
            f"{program} never called sealsim's CUDA runtime; {_REBUILD}; or give -m cpu-dram if it "
            "needs no GPU"
        )
    warnings = [note["warning"] for note in notes if "warning" in note]
    asked = sorted({note["asked"] for note in notes if "asked" in note})
    return Ending(status, warnings=list(dict.fromkeys(warnings)), asked=asked)


def _environment(how: Execution, runtime: str) -> dict[str, str]:
    header = {
        "tools": {"sealsim": VERSION, "nvcc": nvcc_version()},
        "device": properties(how.device),
    }
    libraries = [runtime, os.environ.get("LD_LIBRARY_PATH", "")]
    # By its bare name, since this variable cannot hold a path with a space.
    preloaded = [os.environ.get("LD_PRELOAD", ""), preloaded_library().name, *how.preloaded]
    # Huge pages spare a program with large arrays most of its page faults. A later value wins.
    tunables = ["glibc.malloc.hugetlb=1", os.environ.get("GLIBC_TUNABLES", "")]
    environment = os.environ | {
        **how.environment,
        "NVTX_INJECTION64_PATH": f"{runtime}/libcudart.so.13",
        "GLIBC_TUNABLES": ":".join(filter(None, tunables)),
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, libraries)),
        "LD_PRELOAD": os.pathsep.join(filter(None, preloaded)),
        "SEALSIM_HEADER": json.dumps(header),
        "SEALSIM_PTXAS": str(cuda_home() / "bin/ptxas"),
    }
    if "rates" in how.device:
        environment["SEALSIM_RATES"] = json.dumps(how.device["rates"])
    if how.max_instructions is not None:
        environment["SEALSIM_MAX_INSTRUCTIONS"] = str(how.max_instructions)
    return environment


def _check_linkage(program: Path) -> None:
    """A program with another runtime would bypass the simulator, and fail in its own way."""
    with program.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as contents:
        for name, (stems, _) in CLOSED_LIBRARIES.items():
            if any(contents.find(f"\0lib{stem}.so".encode()) >= 0 for stem in stems):
                raise InputError(f"{program} needs {name}, which {CLOSED_ADVICE}")
        if contents.find(b"\0libcublas.so.") >= 0 or contents.find(b"\0libcublasLt.so.") >= 0:
            raise InputError(f"{program} links to NVIDIA's cuBLAS; rebuild it with 'sealsim cc'")
        has_device_code = contents.find(b"\0.nv_fatbin\0") >= 0
        if has_device_code and contents.find(b"\0libcudart.so.13\0") < 0:
            raise InputError(f"{program} has a static or an older CUDA runtime; {_REBUILD}")
