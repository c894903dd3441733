"""Tasks and handlers use protected memory. `make athena-interrupts` tries many more periods."""

import athena_interrupts as interrupts
import pytest
from athena_programs import built, measure, small
from sealsim.athena import emulator
from sealsim.athena.config import Config, Mode, configure

GAPS = [5_000, 20_000]


@pytest.fixture(scope="module")
def expected():
    output = interrupts.preempted(Config(Mode.off), GAPS).output
    assert output.endswith("12 additions by tasks, 0 errors in handlers\n")
    return output


@pytest.mark.parametrize(
    "config",
    [
        Config(Mode.baseline),
        small(Mode.basic),
        configure(Mode.mot, *interrupts.REGIONS[0]),
        configure(Mode.mst, *interrupts.REGIONS[1]),
    ],
    ids=lambda config: config.mode,
)
def test_preempted_tasks_compute_what_the_plain_build_does(config, expected):
    outcome = interrupts.preempted(config, GAPS)
    assert (outcome.output, outcome.exit_code) == (expected, 0)
    assert outcome.stats["plaintext_bytes_off_chip"] == 0
    assert min(interrupts.switches_and_nestings(outcome)) > 0


@pytest.mark.parametrize("mode", [Mode.mot, Mode.mst])
def test_an_interrupt_waits_for_less_than_half_a_block(mode):
    """ChaCha20 takes 4,800 instructions for each block, and a miss may need two."""
    assert 1000 < interrupts.longest_wait(configure(mode, *interrupts.REGIONS[1])) < 2400


def test_atomics_lose_nothing_to_a_handler():
    outcome = emulator.execute(built("races", Config(Mode.mot, daes=True)), timeout=60)
    assert (outcome.output, outcome.exit_code) == ("done\n", 0)


def test_freertos_stacks_stay_on_chip(tmp_path):
    source = tmp_path / "stacks.c"
    source.write_text(
        """#include <stdio.h>
        typedef unsigned StackType_t;
        static unsigned char ucHeap[64];
        StackType_t stacks[2][16];
        unsigned data[16];
        int main(void) {
          void *volatile all[] = {ucHeap, stacks, data};
          for (int i = 0; i < 3; i++) printf("%x", (unsigned)all[i] >> 28);
        }"""
    )
    assert measure(source, small(Mode.mot)).output == "226"
