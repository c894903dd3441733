"""Tells from a program's files what kind of machine it is written for."""

import mmap
import os
import re
import subprocess
from pathlib import Path

from sealsim.processes import require

#: PMDK, and a flush as an intrinsic or in a string of assembly.
_PERSISTS_IN_SOURCE = re.compile(rb'libpmem|(_mm_|_ia32_|"\s*)cl(wb|flush)')
_PMDK = re.compile(rb"libpmem")
#: A program that links the runtime statically still names the driver's library.
_CUDA = re.compile(rb"libcuda|_cudart")


def source_persists(source: Path) -> bool:
    return _mentions(source, _PERSISTS_IN_SOURCE)


def uses_pmdk(program: Path) -> bool:
    return _mentions(program, _PMDK)


def uses_cuda(program: Path) -> bool:
    """Whether an executable, or a library that it links to, needs a GPU."""
    if _mentions(program, _CUDA):
        return True
    command = [require("ldd", "libc-bin"), str(program.absolute())]
    listed = subprocess.run(command, capture_output=True, check=False).stdout
    libraries = (Path(os.fsdecode(name)) for name in re.findall(rb"=> (/.*) \(0x", listed))
    return bool(_CUDA.search(listed)) or any(_mentions(each, _CUDA) for each in libraries)


def _mentions(path: Path, pattern: re.Pattern[bytes]) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as contents:
        return pattern.search(contents) is not None
