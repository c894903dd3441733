"""Builds a program in each mode, runs it, and compares it with the plain build."""

import mmap
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from sealsim._core import InputError
from sealsim.athena import toolchain
from sealsim.athena.config import Config, Mode, idle_settings
from sealsim.athena.emulator import Outcome, execute
from sealsim.cache import digest
from sealsim.experiments import Progress
from sealsim.processes import run_tool
from sealsim.results import Document, provenance
from sealsim.storage import check_writable
from sealsim.workloads import embedded

LEVELS = ("0", "1", "2", "3", "s", "g")
SOURCE_SUFFIXES = (".c", ".s", ".S", *toolchain.CXX_SUFFIXES)
_USUAL_TIMEOUT = 120
_ELF_MAGIC = b"\x7fELF"


@dataclass(frozen=True)
class Firmware:
    """A bundled name, a source file or a linked ELF, and how to build and run it."""

    name: str
    args: Sequence[str] = field(default_factory=list)
    level: str = "2"
    flags: Sequence[str] = field(default_factory=list)
    #: In seconds. By default 120, or none for a bundled workload.
    timeout: float | None = None
    #: The source files after the first.
    others: Sequence[str] = field(default_factory=list)

    def is_linked(self) -> bool:
        """Refuses a name that is none of the three."""
        path = Path(self.name)
        for name in [self.name, *self.others] if self.others else []:
            if not _is_source(name):
                raise InputError(
                    f"{name} is not a C, C++ or assembly file, as each of several must be"
                )
        if self.name in embedded() or _is_source(self.name):
            return False
        if not path.is_file():
            names = ", ".join(embedded())
            raise InputError(f"{self.name} is not a file, nor one of the workloads {names}")
        with path.open("rb") as file:
            if file.read(4) != _ELF_MAGIC:
                raise InputError(f"{self.name} is neither a source file nor a linked ELF")
            with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as contents:
                if contents[16:20] != b"\2\0\x28\0" or contents.find(b"--athena-report=") < 0:
                    raise InputError(f"{self.name} was not linked for ATHENA's mps2-an500 board")
        return True


def run(
    firmware: Firmware, configs: Sequence[Config], dump: Path | None, watch: Progress
) -> Document:
    """A linked program brings its own mode, so it takes no `configs`."""
    is_linked = firmware.is_linked()
    if firmware.level not in LEVELS:
        raise InputError(f"-O{firmware.level}: expected a level among {', '.join(LEVELS)}")
    if dump:
        check_writable(dump)
        if len(configs) > 1:
            raise InputError("--dump saves one run; choose it with one --mode")
    if idle := idle_settings(configs):
        raise InputError(idle[0])
    document = provenance("athena run")
    document["compilers"] |= toolchain.versions()
    if is_linked:
        runs = [_describe(_execute(Path(firmware.name), firmware, firmware.name, dump))]
    else:
        wants_plain = any(config.mode is Mode.off for config in configs)
        plain = measure(firmware, Config(Mode.off), dump=dump if wants_plain else None)
        runs = []
        for config in configs:
            watch(len(runs), len(configs))
            own = plain if config.mode is Mode.off else measure(firmware, config, dump=dump)
            runs.append(_describe(own, plain) | {"config": config.keys()})
    document |= {"baseline": str(Mode.off)}
    document |= {"workload": {"name": firmware.name, "args": list(firmware.args)}, "runs": runs}
    if firmware.others:
        document["workload"]["other_sources"] = list(firmware.others)
    for result in runs:
        title = f"{firmware.name}, in the mode {result['mode']},"
        document["failures"] += [f"{title} {text}" for text in _failures(result)]
        document["warnings"] += [f"{title} {text}" for text in _warnings(result)]
    return document


def measure(
    firmware: Firmware, config: Config, runtime: Config | None = None, dump: Path | None = None
) -> Outcome:
    """`runtime` is for linking code that was compiled for one mode to the runtime of another."""
    with tempfile.TemporaryDirectory(prefix="sealsim-") as folder:
        code, *others = (
            compile_object(replace(firmware, name=name), config, Path(folder, f"{number}.o"))
            for number, name in enumerate([firmware.name, *firmware.others])
        )
        rest = [*map(str, others), *(flag for flag in firmware.flags if _is_for_linker(flag))]
        output = Path(folder, "program.elf")
        program = link(code, runtime or config, output, firmware.name, rest)
        return _execute(program, firmware, f"{firmware.name}, in the mode {config.mode}", dump)


def compile_object(firmware: Firmware, config: Config, output: Path) -> Path:
    """Gives `output`, or the cached object of a bundled workload."""
    bundled = embedded().get(firmware.name)
    source = bundled.source if bundled else Path(firmware.name).absolute()
    arguments = [f"-O{firmware.level}", "-g1", *firmware.flags, "-c", str(source)]
    command = toolchain.gcc_command(arguments, config)

    def make(path: Path) -> Path:
        run_tool([*command, "-o", path], firmware.name)
        return path

    if bundled and not firmware.flags:
        key = digest(command, toolchain.versions(), *bundled.files())
        return toolchain.built(key, "workload.o", make)
    return make(output)


def link(code: Path, config: Config, output: Path, name: str, rest: Sequence[str] = ()) -> Path:
    """`rest` are more objects, and flags for the link."""
    command = [toolchain.GCC, *toolchain.CORTEX_M7, str(code), *rest]
    run_tool([*command, *toolchain.link_flags(config), "-o", output], name)
    return output


def _is_source(name: str) -> bool:
    return Path(name).suffix in SOURCE_SUFFIXES and Path(name).is_file()


def _is_for_linker(flag: str) -> bool:
    return flag.startswith(("-l", "-L", "-Wl,", "--specs=", "-specs="))


def _failures(result: Document) -> Iterator[str]:
    if result["exit_code"] != 0:
        yield f"exited with status {result['exit_code']}"
    elif plain_status := result.get("plain_exit_code"):
        yield f"exited with status 0, but the plain build with {plain_status}"
    if result.get("same_output") is False and not result["halt"]:
        yield "printed other output than the plain build"
    if result["bypassed"]:
        yield "wrote to protected RAM around ATHENA, as code can while the MPU is off"
    if result["mode"] != Mode.off and result["stats"].get("plaintext_bytes_off_chip"):
        yield "left plaintext off chip"


def _warnings(result: Document) -> Iterator[str]:
    if result["halt"]:
        yield f"halted: {result['halt']}"
    elif "plaintext_bytes_off_chip" not in result["stats"] and not result["bypassed"]:
        yield "exited from unprivileged code or the NMI, so its plaintext off chip was not counted"


def _execute(program: Path, firmware: Firmware, title: str, dump: Path | None) -> Outcome:
    timeout = firmware.timeout or (None if firmware.name in embedded() else _USUAL_TIMEOUT)
    try:
        return execute(program, firmware.args, timeout, dump)
    except InputError as error:
        raise InputError(f"{title}: {error}") from error


def _describe(outcome: Outcome, plain: Outcome | None = None) -> Document:
    result: Document = asdict(outcome) | {"mode": str(outcome.mode)}
    if plain is None:
        return result
    own, stats = outcome.stats, result["stats"]
    stats["added_flash_bytes"] = own["flash_bytes"] - plain.stats["flash_bytes"]
    stats["added_ram_bytes"] = own["ram_bytes"] - plain.stats["ram_bytes"]
    # A run that stopped early has no cost worth comparing.
    if outcome.exit_code == plain.exit_code and not outcome.halt:
        stats |= comparison(own, plain.stats)
    same_output = (outcome.output, outcome.errors) == (plain.output, plain.errors)
    return result | {"same_output": same_output, "plain_exit_code": plain.exit_code}


def comparison(own: dict[str, int], plain: dict[str, int]) -> dict[str, float]:
    """Translation is all that ATHENA adds besides cryptography, so it includes moving blocks."""
    added = own["instructions"] - plain["instructions"]
    return {
        "slowdown": own["instructions"] / plain["instructions"],
        "translation_instructions": added - own["crypto_instructions"],
    }
