"""Builds the programs beside this file, each once for all the tests that run it."""

import functools
import subprocess
import tempfile
from pathlib import Path

import athena_campaign as campaign
from sealsim.athena import experiment, toolchain
from sealsim.athena.config import configure
from sealsim.athena.experiment import Firmware

PROGRAMS = Path(__file__).parent / "programs"
HALTED = 134
ODD_NAME = "x$(touch ran) `touch ran`, 'a' \"b\""
_FOLDER = tempfile.TemporaryDirectory(prefix="sealsim-")


def small(mode):
    return configure(mode, *campaign.REGIONS[0])


def measure(name, config, *flags, level="2"):
    return experiment.measure(Firmware(str(PROGRAMS / name), level=level, flags=flags), config)


def gcc(config, *arguments):
    command = toolchain.gcc_command(list(map(str, arguments)), config)
    return subprocess.run(command, capture_output=True, text=True)


@functools.cache
def built(name, config):
    """Gives the linked program. Its object is beside it."""
    code = Path(tempfile.mkdtemp(dir=_FOLDER.name), f"{name}.o")
    experiment.compile_object(Firmware(str(PROGRAMS / f"{name}.c")), config, code)
    return experiment.link(code, config, code.with_suffix(".elf"), name)
