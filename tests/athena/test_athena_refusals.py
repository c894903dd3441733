"""What ATHENA cannot protect is refused, by the compiler or the runtime."""

import pytest
from athena_programs import HALTED, PROGRAMS, built, gcc, small
from sealsim.athena import emulator
from sealsim.athena.config import Config, Mode


def contexts(mode):
    return built("contexts", small(mode))


@pytest.mark.parametrize("mode", [Mode.baseline, Mode.mot, Mode.mst])
@pytest.mark.parametrize(
    ("place", "message"),
    [
        ("exclusive", "in uninstrumented_exclusive at contexts.c"),
        ("stack-off-chip", "a task's stack is in protected memory"),
        ("unprivileged", "unprivileged code or the NMI handler"),
    ],
)
def test_halts(mode, place, message):
    outcome = emulator.execute(contexts(mode), [place], timeout=60)
    assert (outcome.exit_code, outcome.output) == (HALTED, "")
    assert message in outcome.errors


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ("nmi", "the NMI handler"),
        ("dma-off-chip", "a DMA buffer"),
        ("double-free", "not allocated"),
    ],
)
def test_misuse_halts(place, message):
    outcome = emulator.execute(contexts(Mode.mot), [place])
    assert outcome.exit_code == HALTED
    assert message in outcome.errors


@pytest.mark.parametrize("mode", [Mode.mot, Mode.mst])
@pytest.mark.parametrize(
    ("place", "output"),
    [
        ("handler-near", "interrupted: 1\n502441\n"),
        ("handler-unprotected", "interrupted: 1\n502441\n"),
        ("thread", ""),
        ("uninstrumented", "9\n499500\n"),
        ("masked", "499500\n"),
        ("unprotected", "7\n499500\n"),
        ("dma", f"5\n{499500 - sum(range(60, 70)) + 10 * 0x01010101}\n"),
    ],
)
def test_works(mode, place, output):
    outcome = emulator.execute(contexts(mode), [place])
    assert (outcome.output, outcome.exit_code) == (output, 0)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("-flto", "link-time optimisation"),
        ("-fpic", "position-independent"),
        ("-fplugin-arg-athena-block-size=100", "a power of two"),
    ],
)
def test_the_compiler_refuses(tmp_path, flag, message):
    done = gcc(Config(), flag, "-c", PROGRAMS / "contexts.c", "-o", tmp_path / "a.o")
    assert done.returncode == 1
    assert message in done.stderr
