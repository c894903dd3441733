"""What ATHENA cannot protect is refused, by the compiler, the linker or the runtime."""

import functools
import subprocess
from pathlib import Path

import athena_campaign as campaign
import pytest
from sealsim._core import InputError
from sealsim.athena import emulator, experiment, toolchain
from sealsim.athena.config import Config, Mode, configure
from sealsim.athena.experiment import Firmware
from sealsim.processes import run_tool

CONTEXTS = Firmware(str(Path(__file__).parent / "programs/contexts.c"))
PROTECTED = [mode for mode in Mode if mode is not Mode.off]
HALTED = 134


def small(mode):
    return configure(mode, *campaign.REGIONS[0])


def gcc(config, *arguments):
    command = toolchain.gcc_command(list(map(str, arguments)), config)
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @functools.cache
    def build(mode):
        folder = tmp_path_factory.mktemp(mode)
        code = experiment.compile_object(CONTEXTS, small(mode), folder / "contexts.o")
        return experiment.link(code, small(mode), folder / "contexts.elf", "contexts")

    return build


@pytest.mark.parametrize("mode", PROTECTED)
@pytest.mark.parametrize(
    ("place", "message"),
    [
        ("uninstrumented", "uninstrumented code touched protected memory"),
        ("handler-far", "an interrupt handler or an RTOS thread"),
        ("thread", "an interrupt handler or an RTOS thread"),
    ],
)
def test_halts(built, mode, place, message):
    outcome = emulator.execute(built(mode), [place])
    assert (outcome.exit_code, outcome.output) == (HALTED, "")
    assert message in outcome.errors
    assert ("in uninstrumented_load at contexts.c" in outcome.errors) == (place == "uninstrumented")


@pytest.mark.parametrize(
    ("place", "message"), [("dma-off-chip", "a DMA buffer"), ("double-free", "not allocated")]
)
def test_misuse_halts(built, place, message):
    outcome = emulator.execute(built(Mode.mot), [place])
    assert outcome.exit_code == HALTED
    assert message in outcome.errors


@pytest.mark.parametrize("mode", [Mode.mot, Mode.mst])
@pytest.mark.parametrize(
    ("place", "output"),
    [
        ("handler-near", "interrupted: 1\n502441\n"),
        ("handler-unprotected", "interrupted: 1\n502441\n"),
        ("masked", "499500\n"),
        ("unprotected", "7\n499500\n"),
        ("dma", f"5\n{499500 - sum(range(60, 70)) + 10 * 0x01010101}\n"),
    ],
)
def test_works(built, mode, place, output):
    outcome = emulator.execute(built(mode), [place])
    assert (outcome.output, outcome.exit_code) == (output, 0)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("RAM (rw) : ORIGIN = 0x20000000", "RAM (rw) : ORIGIN = 0x70000000", "the stack must"),
        ("FLASH (rx) : ORIGIN = 0x00000000", "FLASH (rx) : ORIGIN = 0x90000000", "code and const"),
        ("*libathena.a:(.bss .bss.* COMMON)", "", "keys must be on chip"),
        ("*libathena.a:(.bss .bss.* COMMON)", "", "the mapping region must be on chip"),
        ("LENGTH = 14M", "LENGTH = 13M", "eighths"),
    ],
)
def test_the_link_fails_on_an_unsafe_layout(built, tmp_path, old, new, message):
    script, text = tmp_path / "board.ld", (toolchain.BOARD / "board.ld").read_text()
    assert old in text
    script.write_text(text.replace(old, new))
    flags = toolchain.link_flags(small(Mode.mot))
    flags[flags.index("-T") + 1] = script
    code = built(Mode.mot).with_suffix(".o")
    with pytest.raises(InputError, match=message):
        command = [toolchain.GCC, *toolchain.CORTEX_M7, code, *flags, "-o", tmp_path / "a.elf"]
        run_tool(command, "it")


@pytest.mark.parametrize(
    ("mode", "runtime", "symbol"),
    [
        (Mode.mot, Config(Mode.mot, daes=True), "athena_mot_block32_entries3"),
        (Mode.mst, small(Mode.basic), "athena_mst_block32"),
    ],
)
def test_the_link_fails_on_other_settings(built, tmp_path, mode, runtime, symbol):
    with pytest.raises(InputError, match=f"undefined reference to `{symbol}'"):
        experiment.link(built(mode).with_suffix(".o"), runtime, tmp_path / "a.elf", "it")


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("-flto", "link-time optimisation"),
        ("-fpic", "position-independent"),
        ("-fplugin-arg-athena-block-size=100", "a power of two"),
    ],
)
def test_the_compiler_refuses(tmp_path, flag, message):
    done = gcc(Config(), flag, "-c", CONTEXTS.name, "-o", tmp_path / "a.o")
    assert done.returncode == 1
    assert message in done.stderr
