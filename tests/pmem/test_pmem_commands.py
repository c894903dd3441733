import io
from pathlib import Path

import pytest
from conftest import sealsim
from sealsim import InputError, api
from sealsim.experiments import Setup
from sealsim.pmem import toolchain
from sealsim.workloads import bundled

PROGRAMS = [
    name
    for name, program in bundled().items()
    if program.source.suffix == ".c" and program.pmem_machine
]
SMALL_CACHES = ["--set", "l1.size=4KiB", "--set", "l2.size=12KiB", "--set", "llc.size=48KiB"]


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_workload_is_correct_under_real_cryptography(name, tmp_path):
    toolchain.compile_program(
        bundled()[name].source, tmp_path / name, ["-fsyntax-only", "-Wall", "-Wextra", "-Werror"]
    )
    output = io.StringIO()
    result = api.run(name, size="small", schemes="dolos-partial", verify=True, output=output)
    assert output.getvalue() == "40 transactions of 256 bytes: correct\n"
    assert result.failures == []
    # Four of five YCSB operations write, and each value is four lines.
    assert result.stats("none")["write_requests"] > 4 * 30


def test_crash_reports_each_scheme_of_the_machine():
    # With caches this small, a copy of the machine is cheap.
    options = ("-m", "thoth", *SMALL_CACHES, "--points", 6, "--json", "-")
    runs = sealsim("crash", "hashmap", *options, "--", 5, 64).json["runs"]
    assert [run["scheme"] for run in runs] == ["anubis-strict", "thoth-wtsc", "thoth-wtbc"]
    for run in runs:
        counts = [run["crashes"][n] for n in ("points", "recovered", "lost_writes", "false_alarms")]
        assert counts == [6, 6, 0, 0]
        assert run["config"]["cores"] == 4


def test_crash_fails_when_a_write_is_lost():
    options = ("-s", "anubis", "--set", "anubis.recoverable=false", "--points", 5, "--json", "-")
    result = sealsim("crash", "hashmap", *options, status=1)
    assert result.json["runs"][0]["crashes"]["lost_writes"] > 0
    assert "anubis: power failed at persistent write" in result.err


def test_attack_reaches_the_vault():
    options = ("-s", "horus-dlm", "--trials", 40, "--json", "-")
    (run,) = sealsim("attack", "dirty-caches", *SMALL_CACHES, *options).json["runs"]
    detected = {tally["kind"] for tally in run["attacks"] if tally["detected"]}
    assert {"spoof-data", "spoof-mac", "spoof-log"} <= detected


def test_dirty_caches_measures_the_drain():
    stats = sealsim("run", "dirty-caches", *SMALL_CACHES, "--verify", "--json", "-").stats()
    assert stats["none"]["nvm.writes"] == stats["none"]["drain.blocks"] == 1024
    assert stats["epd-lazy"]["seconds"] == stats["epd-lazy"]["drain.seconds"]
    assert stats["epd-lazy"]["slowdown"] > 2 * stats["horus-slm"]["slowdown"]


@pytest.mark.parametrize(
    ("workload", "setup", "message"),
    [
        ("hashmap", Setup("v100"), "needs a persistent-memory machine"),
        ("hashmap", Setup(schemes=["salus"]), "salus needs a GPU"),
        ("nw", Setup("dolos"), "needs a GPU machine"),
        ("nw", Setup("v100", ["anubis"]), "anubis needs persistent memory"),
        ("hashmap", Setup("dolos", ["pssm"]), "pssm protects volatile memory or a GPU"),
        ("hashmap", Setup(schemes=["dolos-ful"]), "did you mean 'dolos-full'"),
        ("hashmap", Setup(schemes=["anubis+thoth-wtsc"]), "cannot be joined"),
        ("hashmap", Setup("dolos", ["horus-slm"]), "needs persistent caches"),
        ("dirty-caches", Setup("dolos"), "needs persistent caches"),
        ("hashmap", Setup(settings={"wpq.entry": 4}), r"did you mean 'wpq\.entries'"),
        ("hashmap", Setup(settings={"wpq.entries": 3}), "leaves this form of Dolos no entry"),
        ("hashmap", Setup(settings={"nvm.block": "96B"}), "64B, 128B or 256B"),
        ("hashmap", Setup("thoth", settings={"wpq.entries": 8}), "must leave some"),
        ("hashmap", Setup("thoth", settings={"pub.size": "1KiB"}), "a crash may add"),
        ("hashmap", Setup("thoth", settings={"nvm.size": "1TiB"}), "32-bit addresses"),
        (__file__, Setup("dolos"), "needs a GPU machine"),
        (Path(__file__).parents[2] / "Makefile", Setup("dolos"), "file, an x86-64"),
    ],
)
def test_bad_input_is_refused(workload, setup, message):
    with pytest.raises(InputError, match=message):
        api.run(workload, machine=setup.machine, schemes=setup.schemes, settings=setup.settings)


def test_a_gpu_cannot_crash():
    sealsim("crash", "nw", "-m", "salus", status=2).refused("only a persistent-memory machine")
