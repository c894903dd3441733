from dataclasses import replace

import pytest
from conftest import sealsim
from sealsim.batches.batch import open_batch
from sealsim.inputs import Workload
from sealsim.plans import points
from sealsim.reproduction import study
from sealsim.reproduction.graviton import extend
from sealsim.reproduction.simulation import simulate

SECTION_3 = {
    *("mmio-read", "mmio-write", "cotenant-kernel", "map-victim-page", "remap", "stale-pages"),
    *("tamper-command", "replay-command", "drop-command", "reorder-commands", "forge-quote"),
    *("forge-summary", "tamper-copy", "tamper-authdec", "bootstrap-abuse"),
    *("snoop-bus", "preempted-state"),
}
NW = ("nw", "--json", "-")
SHORT = ("--", 64)


def tallies(*args, status=0):
    runs = sealsim("attack", *NW, *args, *SHORT, status=status).json["runs"]
    return {run["scheme"]: {tally["kind"]: tally for tally in run["attacks"]} for run in runs}


def test_a_program_goes_through_the_protocol_and_verifies_with_the_same_statistics():
    timed = sealsim("run", *NW, "-s", "graviton", *SHORT).stats()
    verified = sealsim("run", *NW, "-s", "graviton", "--verify", *SHORT)
    assert verified.stats() == timed
    assert verified.json["runs"][1]["findings"] == []

    stats = timed["graviton"]
    assert (stats["graviton.ch_create"], stats["graviton.ch_measure"]) == (1, 1)
    assert stats["graviton.secure_copy_bytes"] == stats["pcie.copy_bytes"] == 3 * 65 * 65 * 4
    assert stats["graviton.command_seconds"] == pytest.approx(7 * 0.83e-6, rel=1e-3)
    added = stats["seconds"] - timed["none"]["seconds"]
    assert added == pytest.approx(stats["graviton.added_seconds"], abs=1e-6)
    assert timed["none"]["host.api_seconds"] == pytest.approx(77.65e-3 + 1.72e-3 + 2 * 50e-6)


@pytest.mark.parametrize("other", ["cc", "otp-private"])
def test_a_scheme_that_protects_pcie_takes_over_the_copies(other):
    schemes = ("-s", "graviton", "-s", f"graviton+{other}")
    stats = sealsim("run", *NW, "-m", "h100", *schemes, *SHORT).stats()
    alone, joined = stats["graviton"], stats[f"graviton+{other}"]
    assert alone["graviton.copy_seconds"] > 0 == joined["graviton.copy_seconds"]
    assert alone["graviton.command_seconds"] == joined["graviton.command_seconds"] > 0


def test_its_own_copies_are_not_in_the_clear_on_an_untrusted_link():
    options = ("-s", "graviton", "--set", "threat.pcie=true", "--verify")
    none, graviton = sealsim("run", *NW, *options, *SHORT).json["runs"]
    assert [finding["kind"] for finding in none["findings"]] == ["plaintext"]
    assert graviton["findings"] == []


def test_the_attacks_of_section_3_succeed_only_without_it():
    results = tallies("-m", "graviton", "-s", "graviton", "-s", "none", "--trials", 102, status=1)
    assert set(results["graviton"]) == set(results["none"]) == SECTION_3
    for kind in SECTION_3:
        assert results["graviton"][kind]["undetected"] == 0, kind
        assert results["none"][kind]["undetected"] > 0, kind

    seed = results["none"]["remap"]["example"]["seed"]
    again = tallies("-m", "graviton", "-s", "none", "--seed", seed, "--trials", 1, status=1)
    assert again["none"]["remap"]["example"] == results["none"]["remap"]["example"]


def test_it_shares_the_trials_with_another_boundary():
    options = ("-m", "v100", "-s", "graviton+pssm", "--set", "l2.preload=false", "--trials", 100)
    assert set(tallies(*options)["graviton+pssm"]) > SECTION_3 | {"spoof-data"}


def test_each_flaw_fails_as_published_and_holds_when_repaired():
    flaws = sealsim("flaws", "graviton", "--json", "-").json["flaws"]
    assert [(flaw["as_published"], flaw["repaired"]) for flaw in flaws] == 6 * [("fails", "holds")]


def test_bad_input_is_refused():
    run = ("run", "nw", "-s", "graviton", "--set")
    sealsim(*run, "graviton.hash=md5", status=2).refused("kangaroo12")
    sealsim(*run, "dram.capacity=1MiB", *SHORT, status=2).refused("memory is full", "dram.capacity")


def test_the_study_extends_short_runs_by_the_papers_counts(tmp_path):
    loaded = study.load("graviton")
    entry = loaded.plan.size("quick").workloads["Black-Scholes"]

    def point(*args):
        usual = points.point(loaded.lineup, entry, "hardware", {})
        return replace(usual, workload=Workload("blackscholes", args))

    with open_batch(tmp_path, False, None, None, None) as runner:
        whole = extend([point("1024")], runner)[0]["stats"]
        batch = simulate([point("1024", "1", "1")], runner)[0]["stats"]
    assert whole["whole.launches"] == 10
    assert whole["whole.copy_seconds"] == pytest.approx(10 * batch["graviton.copy_seconds"])
    assert whole["whole.context_seconds"] == pytest.approx(batch["graviton.context_seconds"])
