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

_SAMPLE_BYTES = 4096
_HEX = r"0x[0-9a-f]+"
#: ChampSim's records, and those of its CloudSuite traces.
_CHAMPSIM_RECORD_BYTES = (64, 96)
_PACKINGS: dict[bytes, Callable[[Path], bz2.BZ2File | gzip.GzipFile | lzma.LZMAFile]] = {
    b"BZh": bz2.BZ2File,
    b"\x1f\x8b": gzip.GzipFile,
    b"\xfd7zXZ\0": lzma.LZMAFile,
}


@dataclass(frozen=True)
class Format:
    name: str
    #: Given the file's first bytes, unpacked.
    matches: Callable[[bytes], bool]
    advice: str = "it reads its own traces and Accel-Sim's"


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


def _some_line(pattern: str) -> Callable[[bytes], bool]:
    return lambda sample: any(re.match(pattern, line) for line in _lines(sample))


def _is_champsim(sample: bytes) -> bool:
    """It has no header. A record starts with a PC and two flags for a branch."""

    def fits(size: int) -> bool:
        records = [sample[start : start + size] for start in range(0, len(sample) - size + 1, size)]
        return bool(records) and all(any(it[:8]) and max(it[8:10]) <= 1 for it in records)

    return any(map(fits, _CHAMPSIM_RECORD_BYTES))


_MACHINES = "its machines are presets and .toml files, and 'sealsim list' names the presets"
_RESULTS = "give it the program itself"
FORMATS = (
    # After the magic number come the header's length and its first field's tag.
    Format("a gem5 protobuf trace", lambda sample: sample[:4] + sample[5:6] == b"gem5\n"),
    Format("a Ramulator memory trace", _every_line(rf"{_HEX} [RW]")),
    Format("a Ramulator CPU trace", _every_line(rf"\d+ (\d+|{_HEX})( \d+| {_HEX}| [RW])?")),
    Format("a Ramulator 2 load-store trace", _every_line(rf"(LD|ST) (\d+|{_HEX})")),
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
    Format("a ChampSim trace", _is_champsim),
)


def identify(path: Path) -> Format | None:
    try:
        with path.open("rb") as file:
            sample = file.read(_SAMPLE_BYTES)
        for magic, unpack in _PACKINGS.items():
            if sample.startswith(magic):
                with unpack(path) as unpacked:
                    sample = unpacked.read(_SAMPLE_BYTES)
                break
    except (OSError, EOFError, lzma.LZMAError, zlib.error):
        return None  # Whatever reads the file next says what is wrong with it.
    return next((known for known in FORMATS if known.matches(sample)), None)


def refuse(path: Path) -> None:
    """Does nothing unless the file is another simulator's."""
    if found := identify(path):
        raise InputError(
            f"{path} looks like {found.name}, which sealsim cannot read; {found.advice}"
        )
