"""Runs a linked program on QEMU's mps2-an500, and reads the report that its board code writes."""

import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sealsim._core import InputError
from sealsim.athena.config import Mode
from sealsim.athena.toolchain import QEMU, require
from sealsim.processes import run_tool
from sealsim.storage import copy_file

OFF_CHIP_BYTES = 16 << 20
_RUN = 16
_LONGEST_LINE, _MOST_ARGUMENTS = 900, 31
_MOST_OUTPUT = 16 << 20
#: No core dump when the emulated core locks up, and no file over 32 MiB from endless printing.
_LIMITS = ("sh", "-c", 'ulimit -c 0; ulimit -f 65536; exec "$@"', "sh")


@dataclass(frozen=True)
class Outcome:
    mode: Mode
    daes: bool
    exit_code: int
    output: str
    #: The program's standard error, and the runtime's message if it halted.
    errors: str
    stats: dict[str, int]


def qemu_command(program: Path, words: Sequence[str], ram: str) -> list[str]:
    """`ram` is the file that holds the off-chip RAM, and `words` are the command line."""
    line = "".join(f",arg={word.replace(',', ',,')}" for word in words)
    backend = f"memory-backend-file,id=ram,size={OFF_CHIP_BYTES},share=on"
    return [
        *(QEMU, "-machine", "mps2-an500,memory-backend=ram", "-nodefaults", "-display", "none"),
        *("-object", f"{backend},mem-path={ram.replace(',', ',,')}"),
        *("-icount", "shift=7,align=off,sleep=off", "-accel", "tcg,tb-size=64"),
        *("-semihosting-config", f"enable=on,target=native{line}"),
        *("-kernel", str(program.absolute())),
    ]


def execute(
    program: Path, args: Sequence[str] = (), timeout: float | None = None, dump: Path | None = None
) -> Outcome:
    """`dump` gets the off-chip RAM as it is after the run."""
    require(QEMU)
    _check_arguments(args)
    with tempfile.TemporaryDirectory(prefix="sealsim-") as folder:
        ram, out, err = (Path(folder, name) for name in ("ram", "out", "err"))
        with tempfile.TemporaryFile() as report, out.open("wb") as o, err.open("wb") as e:
            # By descriptor, since the program splits its command line at spaces.
            words = ["program", f"--athena-report=/dev/fd/{report.fileno()}", *args]
            try:
                status = subprocess.run(
                    [*_LIMITS, *qemu_command(program, words, str(ram))],
                    stdin=subprocess.DEVNULL,
                    stdout=o,
                    stderr=e,
                    pass_fds=[report.fileno()],
                    timeout=timeout,
                    check=False,
                ).returncode
            except subprocess.TimeoutExpired:
                raise InputError(f"it had not ended after {timeout:g} s; see --timeout") from None
            header, complete, plaintext = report.read().partition(b"\n\n")
        output, errors = _text(out), _without_qemu_warnings(_text(err))
        if not complete:
            cause = "it overflowed its stack, or crashed" if "Lockup" in errors else errors.strip()
            raise InputError(f"it stopped with no report: {cause or f'status {status}'}")
        if dump:
            copy_file(ram, dump)
        with ram.open("rb") as file:
            exposed = count_plaintext(file.read(len(plaintext)), plaintext)
    fields = dict(line.split() for line in header.decode().splitlines())
    mode = Mode(fields.pop("mode"))
    stats = {name: int(value, 16) for name, value in fields.items()}
    daes, halt_pc = bool(stats.pop("daes")), stats.pop("halt_pc")
    if halt_pc:
        errors = f"{errors.rstrip()}, in {_function_at(program, halt_pc)}\n"
    # After a halt the program's data cannot be read, so nothing is claimed about it.
    if stats.pop("has_data"):
        stats["plaintext_bytes_off_chip"] = exposed
    return Outcome(mode, daes, status, output, errors, stats)


def count_plaintext(dump: bytes, data: bytes) -> int:
    """The bytes of `dump` in aligned runs of 16 that are also runs of `data`, zeros apart."""
    known = set(_runs(data)) - {bytes(_RUN)}
    return _RUN * sum(run in known for run in _runs(dump))


def _runs(data: bytes) -> list[bytes]:
    return [data[at : at + _RUN] for at in range(0, len(data) - _RUN + 1, _RUN)]


def _check_arguments(args: Sequence[str]) -> None:
    if any(not word or " " in word for word in args):
        raise InputError("the board cannot pass a program an empty argument, or one with a space")
    if len(args) > _MOST_ARGUMENTS or len(" ".join(args).encode(errors="replace")) > _LONGEST_LINE:
        raise InputError(f"the board takes {_MOST_ARGUMENTS} arguments, of {_LONGEST_LINE} bytes")


def _text(path: Path) -> str:
    if path.stat().st_size > _MOST_OUTPUT:
        raise InputError(f"it printed more than {_MOST_OUTPUT >> 20} MiB")
    return path.read_bytes().decode(errors="replace")


def _without_qemu_warnings(errors: str) -> str:
    lines = errors.splitlines(keepends=True)
    return "".join(line for line in lines if not line.startswith(f"{QEMU}: warning:"))


def _function_at(program: Path, pc: int) -> str:
    command = ["arm-none-eabi-addr2line", "-Cfsp", "-e", str(program), hex(pc)]
    return run_tool(command, str(program)).strip().partition(" at ??")[0]
