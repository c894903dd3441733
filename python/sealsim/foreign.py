"""Recognises other simulators' files by their contents, since their names say little."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sealsim._core import InputError

_SAMPLE_BYTES = 64 << 10
_HEX = r"0x[0-9a-f]+"
_ADDRESS = rf"(\d+|{_HEX})"
#: Enough to tell the two lengths of record apart. The import finds any later damage, and its place.
_CHAMPSIM_RECORDS = 16
_PACKINGS: dict[bytes, Callable[[Path], bz2.BZ2File | gzip.GzipFile | lzma.LZMAFile]] = {
    b"BZh[1-9]": bz2.BZ2File,
    b"\x1f\x8b\x08": gzip.GzipFile,
    b"\xfd7zXZ\0": lzma.LZMAFile,
}


@dataclass(frozen=True)
class Format:
    name: str
    #: Given the file's first bytes, unpacked.
    matches: Callable[[bytes], bool]
    advice: str = "it reads its own traces, and those of Accel-Sim, ChampSim and Ramulator"
    #: What `cpu_traces` calls it, if it can be imported.
    importer: str | None = None


def _lines(sample: bytes) -> list[str]:
    """Those that are whole, less comments and Valgrind's messages."""
    lines = sample.decode("utf-8-sig", "replace").splitlines()
    whole = map(str.strip, lines if len(sample) < _SAMPLE_BYTES else lines[:-1])
    return [" ".join(line.split()) for line in whole if line and not line.startswith(("#", "=="))]


def _every_line(pattern: str) -> Callable[[bytes], bool]:
    def matches(sample: bytes) -> bool:
        lines = _lines(sample)
        return bool(lines) and all(re.fullmatch(pattern, line, re.IGNORECASE) for line in lines)

    return matches


def _first_line(pattern: str) -> Callable[[bytes], bool]:
    """For a format that is imported, since the import says which later line is wrong."""
    return lambda sample: any(
        re.fullmatch(f"({pattern}) ?(#.*)?", line, re.IGNORECASE) for line in _lines(sample)[:1]
    )


def _some_line(pattern: str) -> Callable[[bytes], bool]:
    return lambda sample: any(re.match(pattern, line) for line in _lines(sample))


def _champsim(size: int) -> Callable[[bytes], bool]:
    """It has no header. A record of `size` bytes starts with a PC and two flags for a branch."""

    def matches(sample: bytes) -> bool:
        starts = range(0, len(sample) - 10, size)[:_CHAMPSIM_RECORDS]
        heads = [sample[start : start + 10] for start in starts]
        return len(sample) >= size and all(any(it[:8]) and max(it[8:]) <= 1 for it in heads)

    return matches


_CHAMPSIM = Format("a ChampSim trace", _champsim(64), importer="champsim")
_MACHINES = "its machines are presets and .toml files, and 'sealsim list' names the presets"
_RESULTS = "give it the program itself"
FORMATS = (
    # After the magic number come the header's length and its first field's tag.
    Format("a gem5 protobuf trace", lambda sample: sample[:4] + sample[5:6] == b"gem5\n"),
    Format("a Ramulator 2 read-write trace", _every_line(r"[RW] \d+(,\d+)+")),
    Format(
        "a DRAMsim3 or DRAMSim2 trace",
        _every_line(r"(0x)?[0-9a-f]+ (READ|WRITE|IFETCH|BOFF|P_\w+) \d+"),
    ),
    Format("a USIMM trace", _every_line(rf"\d+ [RW] {_HEX}( {_HEX})?")),
    Format("a trace from Valgrind's lackey", _every_line(r"[ILSM] [0-9a-f]+,\d+|SB [0-9a-f]+")),
    Format("a trace from Pin's pinatrace", _every_line(rf"{_HEX}: [RW] {_HEX}")),
    Format("a gem5 debug trace", _some_line(r"\d+: (system|board)\.[\w.]+ ?:")),
    Format("a trace from NVBit's mem_trace", _some_line("MEMTRACE: CTX ")),
    Format("gem5's statistics", _some_line("-+ Begin Simulation Statistics"), _RESULTS),
    Format("a gem5 configuration", _some_line("type=Root$"), _MACHINES),
    Format("a GPGPU-Sim configuration", _some_line("-(gpgpu|trace_opcode)_"), _MACHINES),
    Format("a Ramulator configuration", _some_line("standard = |Frontend:$"), _MACHINES),
    Format("a DRAMsim3 configuration", _some_line(r"\[dram_structure]"), _MACHINES),
    Format("a Ramulator memory trace", _first_line(rf"{_HEX} [RW]"), importer="ramulator-memory"),
    Format(
        "a Ramulator CPU trace",
        _first_line(rf"\d+ ({_ADDRESS}( {_ADDRESS}| [RW])?|-1 {_ADDRESS})"),
        importer="ramulator-cpu",
    ),
    Format(
        "a Ramulator 2 load-store trace",
        _first_line(rf"(LD|ST) {_ADDRESS}"),
        importer="ramulator-load-store",
    ),
    _CHAMPSIM,
    Format("a ChampSim trace of CloudSuite", _champsim(96), importer="cloudsuite"),
)


def identify(path: Path) -> Format | None:
    try:
        with path.open("rb") as file:
            sample = file.read(_SAMPLE_BYTES)
    except OSError:
        return None  # Whatever reads the file next says what is wrong with it.
    for magic, unpack in _PACKINGS.items():
        if re.match(magic, sample):
            try:
                with unpack(path) as unpacked:
                    sample = unpacked.read(_SAMPLE_BYTES)
            except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
                raise InputError(
                    f"{path} is damaged or cut short near its start: {error}"
                ) from None
            break
    named = _CHAMPSIM if ".champsim" in path.name.lower() else None
    return next((known for known in FORMATS if known.matches(sample)), named)


def importer(path: Path) -> str | None:
    """Refuses another simulator's file if it has none."""
    found = identify(path)
    if found and not found.importer:
        raise InputError(
            f"{path} looks like {found.name}, which sealsim cannot read; {found.advice}"
        )
    return found.importer if found else None


def refuse_as_machine(path: Path) -> None:
    """Does nothing unless the file is another simulator's."""
    if importer(path):
        raise InputError(f"{path} is a trace, and not a machine; give it as the workload")
