"""Runs a Python script on sealsim's runtime. `sealsim.frameworks` is the other side."""

import json
import os
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import IO, Any

from sealsim import _core, processes
from sealsim._core import InputError
from sealsim.cache import cache_folder, cached, digest
from sealsim.cuda import toolchain
from sealsim.cuda.execution import Execution, execute
from sealsim.ending import Ending
from sealsim.storage import PACKAGE

#: What every script is told. Triton and PyTorch would use `wgmma` and TMA on anything newer than
#: Ampere, and no tensor cores on anything older.
CAPABILITY = 80
#: With no `timeout`, a script that makes no CUDA call for so many seconds counts as hung.
IDLE_SECONDS = 300
SKIPPED_VALUES = (
    "the values of large tensors were not computed, so the script's tokens and losses are "
    "meaningless, and so are early stopping and the routing of experts"
)
_FIND_TORCH = """
import importlib.util, sys
spec = importlib.util.find_spec("torch")
print(sys.version_info >= (3, 11), spec and spec.origin or "")
"""
#: In what `nm` prints. The real libraries can say their own versions and errors.
_CLOSED_CALL = re.compile(
    r" U (?!\w*(?:Version|Property|Error))((?:cublas|cufft|cusolver|cusparse(?!Lt)|nccl)\w+)"
)


@dataclass(frozen=True)
class ScriptOptions:
    #: The interpreter. By default, sealsim's own.
    python: str | None = None
    skip_values: bool = False
    #: In seconds, for the script itself.
    timeout: float | None = None


def execute_script(
    script: Path, options: ScriptOptions, how: Execution, trace: Path, output: IO[Any]
) -> Ending:
    python = _interpreter(options.python)
    preloaded = ["libcudart.so.13", *_stand_ins(python)]
    # What is compiled here links to our runtime, so a real GPU must not be given it.
    caches = {"TRITON_CACHE_DIR": "triton", "TORCHINDUCTOR_CACHE_DIR": "inductor"}
    environment = {name: str(cache_folder(folder)) for name, folder in caches.items()}
    environment["TRITON_LIBCUDA_PATH"] = str(toolchain.runtime_folder())
    with tempfile.TemporaryDirectory(prefix="sealsim-") as folder:
        failure, hang = Path(folder, "failure"), Path(folder, "hang")
        told = vars(options) | {"failure": str(failure), "hang": str(hang), "idle": IDLE_SECONDS}
        name = os.path.relpath(script, how.folder or ".")
        args = [str(PACKAGE / "frameworks/boot.py"), json.dumps(told), name, *how.args]
        device = {**how.device, "capability": CAPABILITY}
        # Its footprint keeps growing, so replay could not start early.
        how = replace(
            how, device=device, args=args, began=None, preloaded=preloaded, environment=environment
        )
        ending = execute(python, how, trace, output)
        if hang.exists() and hang.stat().st_size:
            raise InputError(_describe_hang(name, hang.read_text(errors="replace"), options))
        if failure.exists():
            trace.unlink(missing_ok=True)
            return Ending(ending.status, exception=failure.read_text("utf-8"))
    if not ending.status and not _uses_gpu(trace):
        raise InputError(f"{script} never used the GPU; does it move its model with .to('cuda')?")
    warnings = [*ending.warnings, *[SKIPPED_VALUES] * options.skip_values]
    asked = [name for name in ending.asked or [] if name != "capability"]
    return replace(ending, warnings=warnings, asked=asked)


def _interpreter(name: str | None) -> Path:
    if found := shutil.which(name or sys.executable):
        return Path(found)
    raise InputError(f"--python {name}: there is no such program")


def _stand_ins(python: Path) -> list[str]:
    """The library that takes PyTorch's calls to NVIDIA's closed ones, if there is a PyTorch."""
    done = processes.run([python, "-c", _FIND_TORCH], stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL)
    is_recent, _, origin = os.fsdecode(done.stdout).rstrip("\n").rpartition("\n")[2].partition(" ")
    if is_recent != "True":
        raise InputError(f"--python {python}: this is not Python 3.11 or later")
    callers = sorted(Path(origin).parent.glob("lib/libtorch_cuda*.so")) if origin else []
    if not callers:
        return []
    source = Path(__file__).with_name("stand_ins.c")
    versions = [(str(each), each.stat().st_size, each.stat().st_mtime_ns) for each in callers]
    library = toolchain.runtime_folder() / f"libsealsim-closed-{digest(source, versions)}.so"

    def build(path: Path) -> None:
        listed = processes.run_tool([processes.require("nm", "binutils"), "-Du", *callers], python)
        names = " ".join(f"X({name})" for name in sorted(set(_CLOSED_CALL.findall(listed))))
        toolchain.compile_library(source, path, f"-DNAMES={names}")

    return [cached(library, build).name]


def _uses_gpu(trace: Path) -> bool:
    return bool(json.loads(_core.summarise_trace(trace))["uses_gpu"])


def _describe_hang(script: str, stacks: str, options: ScriptOptions) -> str:
    """faulthandler lists each thread's lines from the innermost."""
    lines = re.findall(rf'File "{re.escape(script)}", line (\d+)', stacks)
    place = Path(script).name + (f":{lines[0]}" if lines else "")
    if options.timeout:
        return f"{place}: the script was still running after {options.timeout:g} s (--timeout)"
    return (
        f"{place}: the script made no CUDA call for {IDLE_SECONDS} s, so it seems to hang; "
        "if it is only slow, give it longer with --timeout"
    )
