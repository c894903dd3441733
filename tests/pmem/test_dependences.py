"""A miss waits for the one that gives its address, however the value gets there."""

from pathlib import Path

import pytest
from sealsim import api
from sealsim.pmem import toolchain

LINKS, READ = 1000, 600


@pytest.fixture(scope="module")
def chase(tmp_path_factory):
    program, source = tmp_path_factory.mktemp("programs") / "chase", "programs/chase.c"
    toolchain.compile_program(Path(__file__).parent / source, program, ["-Wall", "-Werror"])
    return program


def cycles_per_link(program, *args):
    result = api.run(program, args=args, machine="dolos", schemes="none")
    assert result.failures == result.warnings == []
    return result.stats("none")["cycles"] / LINKS


@pytest.mark.parametrize("how", ["pointer", "key first", "spilled", "flags"])
def test_each_link_of_a_chain_costs_a_read(chase, how):
    assert READ < cycles_per_link(chase, how) < 1.25 * READ


def test_a_child_follows_a_chain_that_its_parent_began(chase):
    assert READ < cycles_per_link(chase, "pointer", "forked") < 1.25 * READ


def test_independent_misses_overlap(chase):
    assert cycles_per_link(chase, "independent") < READ / 3
