"""Says what a workload is: a bundled name, a source file, a script, an executable or a trace."""

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from sealsim import _core, foreign
from sealsim._core import InputError
from sealsim.cuda import accelsim
from sealsim.cuda.scripts import ScriptOptions
from sealsim.names import suggest
from sealsim.overwrites import named_in
from sealsim.pmem import needs
from sealsim.pmem.options import SetUp
from sealsim.pmem.toolchain import COMPILERS
from sealsim.workloads import DIRTY_CACHES, SIZES, bundled, embedded

#: What a CPU machine has in place of a device, and what it also has if its memory is DRAM.
CPU_CORES, IS_VOLATILE = "cpu_cores", "is_volatile"
DRAM_MACHINE = "cpu-dram"
_TRACE_MAGIC = b"SEALTRC\n"
_PROGRAM_MAGICS = (b"\x7fELF", b"#!")
_Kind = Literal["bundled", "trace", "accel-sim", "cpu-trace", "script", "program"]


@dataclass(frozen=True)
class Workload:
    name: str
    args: tuple[str, ...] = ()
    #: For a bundled program with no `args`.
    size: str | None = None
    max_instructions: int | None = None
    #: Where the program is found and run. By default, here.
    folder: Path | None = None
    script: ScriptOptions = field(default_factory=ScriptOptions)
    #: For the compiler of a C or C++ file.
    cflags: tuple[str, ...] = ()
    set_up: SetUp = field(default_factory=SetUp)

    @property
    def path(self) -> Path:
        return Path(self.installed or Path(self.folder or "", self.name))

    @property
    def installed(self) -> str | None:
        """The program on the PATH, if the name means nothing else."""
        name = self.name
        is_ours = name in bundled() or name in embedded()
        if is_ours or {"/", "\0"} & set(name) or os.path.lexists(Path(self.folder or "", name)):
            return None
        return shutil.which(name)

    @property
    def is_script(self) -> bool:
        return self.path.suffix.lower() == ".py"

    @property
    def is_cuda_source(self) -> bool:
        return self.path.suffix.lower() == ".cu"


def natural_machine(workload: Workload) -> str | None:
    """That of a script, or of a workload that is plainly a CPU's."""
    if workload.is_script:
        return "h100"
    if program := bundled().get(workload.name):
        return program.pmem_machine
    path = workload.path
    if not path.is_file() or not (start := _first_bytes(path)) or workload.is_cuda_source:
        return None
    is_foreign = _may_be_data(workload, start) and foreign.identify(path)
    if is_foreign and is_foreign.importer:
        return "cpu-dram"
    if is_foreign or (start != _TRACE_MAGIC and accelsim.is_accel_sim(path)):
        return None  # It may be huge, so it is not searched.
    if start == _TRACE_MAGIC:
        return _machine_of_trace(path) if _core.is_pmem_trace(path) else None
    if path.suffix in COMPILERS:
        return "dolos" if needs.source_persists(path) else DRAM_MACHINE
    if needs.uses_pmdk(path):
        return "dolos"
    # A shell script of the user's may start a CUDA program.
    is_plain = start.startswith(b"\x7fELF") or workload.installed
    return DRAM_MACHINE if is_plain and not needs.uses_cuda(path) else None


def check(workload: Workload, device: Mapping[str, int]) -> _Kind:
    """Refuses what cannot be run on this device, without running anything."""
    is_cpu, path = CPU_CORES in device, workload.path
    if workload.size not in (None, *SIZES):
        raise InputError(f"unknown size '{workload.size}'; choose from {', '.join(SIZES)}")
    if any("\0" in word for word in (workload.name, *workload.args, *workload.cflags)):
        raise InputError("a workload's name and arguments cannot hold a NUL character")
    if workload.script != ScriptOptions() and not workload.is_script:
        raise InputError("--python, --skip-values and --timeout are for a .py file")
    if workload.cflags and path.suffix not in COMPILERS:
        raise InputError("--cflag is for a C or C++ file; build a .cu file with 'sealsim cc'")
    if workload.set_up.function and not (is_cpu and _is_users_program(workload)):
        raise InputError(
            f"only your own program on a CPU machine can be searched for {workload.set_up.function}"
            "; for a trace or a bundled workload, give --skip a number of instructions"
        )
    if program := bundled().get(workload.name):
        if is_cpu != bool(program.pmem_machine):
            kind = "a persistent-memory" if program.pmem_machine else "a GPU"
            example = program.pmem_machine or "v100"
            raise InputError(f"{program.name} needs {kind} machine, such as -m {example}")
        if workload.size and workload.args:
            raise InputError("--size and program arguments both choose the input; give only one")
        if program is DIRTY_CACHES and workload.args:
            raise InputError("dirty-caches takes no arguments; set the sizes of the caches")
        return "bundled"
    if not workload.name or not os.path.lexists(path):
        raise InputError(_unknown(workload))
    start = _first_bytes(path)
    is_cpu_trace = _may_be_data(workload, start) and foreign.importer(path)
    if workload.size:
        raise InputError(f"--size is for bundled workloads; give {path} its arguments after --")
    is_trace = bool(start) and _TRACE_MAGIC.startswith(start)
    imported = not (
        is_trace or workload.is_script or workload.is_cuda_source
    ) and accelsim.is_accel_sim(path)
    if (is_trace or imported or is_cpu_trace) and workload.args:
        raise InputError(f"{path} is a trace, so it takes no program arguments")
    if is_cpu_trace and not is_cpu:
        raise InputError(f"{path} is a CPU's trace; it needs a machine such as -m cpu-dram")
    if is_cpu_trace:
        return "cpu-trace"
    if (imported or workload.is_script) and is_cpu:
        raise InputError(f"{path} needs a GPU machine, such as -m v100")
    if is_trace and not is_cpu and _core.is_pmem_trace(path):
        raise InputError(
            f"{path} is a CPU's trace; it needs a machine such as -m {_machine_of_trace(path)}"
        )
    if is_trace or imported:
        return "trace" if is_trace else "accel-sim"
    if workload.is_script:
        return "script"
    if path.suffix == ".C":
        raise InputError(
            f"{path} is C++ to a compiler; end its name in .c if it is C, and else in .cc"
        )
    if path.suffix in COMPILERS and not is_cpu:
        raise InputError(
            f"{path} is C or C++, so it needs a machine such as -m cpu-dram or -m dolos; "
            "if it uses CUDA, build it with 'sealsim cc' and run the program"
        )
    if not (is_cpu or workload.is_cuda_source or start.startswith(_PROGRAM_MAGICS)):
        what = "is not" if start else "is empty, so it is not"
        raise InputError(f"{path} {what} a .cu or .py file, an executable or a trace")
    return "program"


def files(workload: Workload) -> list[Path]:
    """Those that running it reads, as far as its name and its arguments show."""
    if workload.name in bundled():
        return []
    path = workload.path
    found = [path, *named_in(workload.args, workload.folder), Path("/dev/stdin")]
    found += named_in(workload.cflags)
    # What is wrong with a workload is for `check` and the import to say.
    with suppress(InputError, OSError, ValueError):
        if accelsim.is_accel_sim(path) and _first_bytes(path) != _TRACE_MAGIC:
            found += _core.accel_sim_files(path)
    return found


def arguments(workload: Workload) -> Sequence[str]:
    """What the program is given: its own arguments, or those of its size."""
    program = bundled().get(workload.name)
    return workload.args or (program.sizes[workload.size or "default"] if program else ())


def _machine_of_trace(path: Path) -> str:
    header = json.loads(_core.summarise_trace(path))["header"]
    may_persist = header["dirty_caches"] or "valgrind" in header["tools"]
    return "dolos" if may_persist and not header["page_cache"] else DRAM_MACHINE


def _is_users_program(workload: Workload) -> bool:
    path = workload.path
    if workload.name in bundled() or not path.is_file():
        return workload.name not in bundled()
    return path.suffix in COMPILERS or _first_bytes(path).startswith(_PROGRAM_MAGICS)


def _may_be_data(workload: Workload, start: bytes) -> bool:
    is_source = workload.path.suffix.lower() in (*COMPILERS, ".cu", ".py")
    return not (is_source or start.startswith((_TRACE_MAGIC, *_PROGRAM_MAGICS)))


def _unknown(workload: Workload) -> str:
    name = workload.name
    if name in embedded():
        return f"{name} is firmware; run it with 'sealsim athena run {name}'"
    advice = suggest(name, bundled(), "'sealsim list' names the bundled ones")
    if str(Path(name)) in bundled():
        advice = "for the bundled workload, leave out the ./"
    place = f" in {workload.folder}" if workload.folder else ""
    return f"unknown workload '{name}': there is no such file{place}; {advice}"


def _first_bytes(path: Path) -> bytes:
    if path.is_dir():
        return b""
    if not path.is_file():
        raise InputError(f"{path} is not a file")
    with path.open("rb") as file:
        return file.read(len(_TRACE_MAGIC))
