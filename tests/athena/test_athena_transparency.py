"""Programs give the output of their plain builds."""

import subprocess
from pathlib import Path

import athena_campaign as campaign
import pytest
from sealsim.athena import experiment
from sealsim.athena.config import Config, Mode, configure
from sealsim.athena.experiment import Firmware
from sealsim.workloads import embedded

PROGRAMS = Path(__file__).parent / "programs"
SMALL = campaign.REGIONS[0]
BARE_CXX = ["-fno-rtti", "-fno-exceptions", "-fno-threadsafe-statics"]


@pytest.mark.parametrize(
    ("name", "levels", "flags"),
    [("accesses.c", "02", []), ("library.c", "2", []), ("objects.cc", "s", BARE_CXX)],
)
def test_program(name, levels, flags):
    firmware = Firmware(str(PROGRAMS / name), flags=flags)
    plain = experiment.measure(firmware, Config(Mode.off))
    assert plain.exit_code == 0
    assert plain.stats["plaintext_bytes_off_chip"] > 0
    for title, outcome in campaign.protected_runs(firmware, SMALL, levels):
        assert (outcome.output, outcome.errors) == (plain.output, ""), title
        assert outcome.stats["blocks_written"] > 0, title
        assert outcome.stats["plaintext_bytes_off_chip"] == 0, title


def test_csmith():
    """Seed 26 has a variable that GCC marks read-only, and yet leaves among the data."""
    tally = campaign.check_generated(campaign.csmith_program, 3, first_seed=26, regions=[SMALL])
    assert (tally.runs, tally.failures) == (12, 0)
    assert tally.runs_with_evictions == 12


def test_csmith_with_merged_variables():
    """Seed 226 has read-only variables that GCC makes aliases of one that is among the data."""
    tally = campaign.check_generated(campaign.csmith_program, 1, 226, "2", [SMALL])
    assert (tally.runs, tally.failures) == (4, 0)


def test_strided_loops():
    tally = campaign.check_generated(campaign.strided_program, 2, levels="2", regions=[SMALL])
    assert (tally.runs, tally.failures) == (4, 0)


def test_the_campaign_notices_a_wrong_output():
    firmware, tally = Firmware(str(PROGRAMS / "contexts.c")), campaign.Tally()
    plain = experiment.measure(firmware, Config(Mode.off))
    other = experiment.measure(Firmware(firmware.name, ["dma"]), configure(Mode.basic, *SMALL))
    campaign.compare("contexts", plain, iter([("dma", other)]), tally)
    assert tally.failures == 1


@pytest.mark.parametrize("name", embedded())
def test_workload_computes_what_it_does_on_the_host(name, tmp_path):
    source, program = embedded()[name].source, tmp_path / name
    subprocess.run(["gcc", "-Wall", "-Werror", source, "-o", program, "-lm"], check=True)
    expected = subprocess.run([program], capture_output=True, text=True, check=True).stdout
    outcome = experiment.measure(Firmware(name), Config(Mode.mot, daes=True))
    assert (outcome.output, outcome.exit_code) == (expected, 0)
