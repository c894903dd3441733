"""Programs give the output of their plain builds."""

import subprocess

import athena_campaign as campaign
import pytest
from athena_programs import PROGRAMS, built, measure, small
from conftest import ROOT
from sealsim.athena import emulator, experiment
from sealsim.athena.config import Config, Mode
from sealsim.athena.experiment import Firmware
from sealsim.workloads import embedded

CASES = ROOT.parent / "shared/cases/athena"
SMALL = campaign.REGIONS[0]


@pytest.mark.parametrize(
    ("name", "levels"), [("accesses.c", "02"), ("library.c", "2"), ("instructions.c", "s")]
)
def test_program(name, levels):
    firmware = Firmware(str(PROGRAMS / name))
    plain = experiment.measure(firmware, Config(Mode.off))
    assert plain.exit_code == 0
    assert plain.stats["plaintext_bytes_off_chip"] > 0
    for title, outcome in campaign.protected_runs(firmware, SMALL, levels):
        assert (outcome.output, outcome.errors) == (plain.output, ""), title
        assert outcome.stats["blocks_written"] > 0, title
        assert outcome.stats["plaintext_bytes_off_chip"] == 0, title


def test_csmith():
    """Seed 26 has a variable that is never written, which GCC would mark read-only."""
    tally = campaign.check_generated(campaign.csmith_program, 3, first_seed=26, regions=[SMALL])
    assert (tally.runs, tally.failures) == (12, 0)
    assert tally.runs_with_evictions == 12


def test_cxx():
    plain = measure("objects.cc", Config(Mode.off), level="s")
    assert (plain.exit_code, plain.output.count("is off chip")) == (0, 4)
    outcome = measure("objects.cc", small(Mode.mot))
    assert (outcome.output, outcome.exit_code) == (plain.output, 0)
    assert outcome.stats["plaintext_bytes_off_chip"] == 0


def test_newlib_nano():
    plain = measure("library.c", Config(Mode.off), "--specs=nano.specs")
    outcome = measure("library.c", Config(Mode.mot, daes=True), "--specs=nano.specs")
    assert (outcome.output, outcome.exit_code) == (plain.output, 0)
    # Nano prints no floating-point numbers.
    assert "42 layers 9" in plain.output
    assert " 455 " not in plain.output


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("thread.c", []),
        ("handler-race.c", []),
        ("libc-halt.c", []),
        ("nano-stdio.c", ["--specs=nano.specs"]),
        ("cxx-runtime.cc", []),
    ],
)
def test_shared_case(name, flags):
    if not CASES.exists():
        pytest.skip("there is no shared folder")
    outcome = measure(CASES / name, Config(Mode.mot, daes=True), *flags)
    assert (outcome.exit_code, outcome.stats["plaintext_bytes_off_chip"]) == (0, 0)


@pytest.mark.parametrize("config", [Config(Mode.off), small(Mode.mot)], ids=lambda c: c.mode)
@pytest.mark.parametrize(
    ("part", "output"),
    [("sections", "256 words saved\n"), ("tables", ""), ("allocators", ""), ("paths", "")],
)
def test_data_is_where_the_manual_says(tmp_path, monkeypatch, config, part, output):
    monkeypatch.chdir(tmp_path)
    outcome = emulator.execute(built("places", config), [part])
    assert (outcome.output, outcome.errors, outcome.exit_code) == (output, "", 0)


def test_strided_loops():
    tally = campaign.check_generated(campaign.strided_program, 2, levels="2", regions=[SMALL])
    assert (tally.runs, tally.failures) == (4, 0)


def test_the_campaign_notices_a_wrong_output():
    program = built("contexts", small(Mode.basic))
    tally = campaign.Tally()
    plain = emulator.execute(program)
    other = emulator.execute(program, ["dma"])
    campaign.compare("contexts", plain, iter([("dma", other)]), tally)
    assert tally.failures == 1


@pytest.mark.parametrize("name", embedded())
def test_workload_computes_what_it_does_on_the_host(name, tmp_path):
    source, program = embedded()[name].source, tmp_path / name
    subprocess.run(["gcc", "-Wall", "-Werror", source, "-o", program, "-lm"], check=True)
    expected = subprocess.run([program], capture_output=True, text=True, check=True).stdout
    outcome = experiment.measure(Firmware(name), Config(Mode.mot, daes=True))
    assert (outcome.output, outcome.exit_code) == (expected, 0)
