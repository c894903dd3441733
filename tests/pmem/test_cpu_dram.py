"""Ordinary programs, on a CPU with volatile memory."""

import io
import json
from pathlib import Path

import pytest
from conftest import sealsim
from sealsim import InputError, api

PHASES = Path(__file__).parent / "programs/phases.c"


def stats(*args, **options):
    options = {"machine": "cpu-dram", "schemes": "none", "output": io.StringIO()} | options
    return api.run(PHASES, args=args, **options).stats("none")


def test_a_program_on_the_path_gets_a_cpu_and_the_baselines(tmp_path):
    (tmp_path / "big.tar").write_bytes(bytes(range(256)) * 100)
    shown = sealsim("run", "gzip", "--no-diagnose", "--", "-k", "big.tar", cwd=tmp_path).out
    assert (tmp_path / "big.tar.gz").exists()
    assert "gzip on cpu-dram" in shown and "DRAM reads" in shown
    assert all(name in shown for name in ("encrypt-only", "counterless", "vault", "morphable"))


def test_a_baseline_follows_the_program_to_the_cpu():
    (_, run) = api.run("true", schemes="vault", verify=True).document["runs"]
    assert (run["machine"], run["findings"]) == ("cpu-dram", [])
    assert run["stats"]["slowdown"] > 1
    with pytest.raises(InputError, match="salus needs a GPU"):
        api.run("true", schemes="salus")
    with pytest.raises(InputError, match="counter_coverage must be at most a CPU's line"):
        api.run("true", schemes="naive")


def test_a_file_is_persisted_only_in_persistent_memory(tmp_path):
    trace, words = tmp_path / "dd.trace", [f"of={tmp_path}/out", "if=/dev/zero", "conv=fsync"]
    words += ["bs=4096", "count=2", "status=none"]
    assert (
        api.run("dd", args=words, machine="dolos", schemes="none").stats("none")["flushes"] == 128
    )
    api.trace("dd", trace, args=words)
    (volatile,) = api.run(trace, schemes="none").document["runs"]
    assert (volatile["machine"], volatile["stats"]["flushes"]) == ("cpu-dram", 0)
    with pytest.raises(InputError, match="recorded for volatile memory"):
        api.run(trace, machine="dolos")
    with pytest.raises(InputError, match="only a persistent-memory machine can crash"):
        api.crash(trace, machine="cpu-dram")


def test_either_kind_of_prefetch_hides_a_scan():
    off, on = ({"core.window": 16, "l2.prefetcher": kind} for kind in ("none", "stream"))
    plain, by_l2 = stats("scan", settings=off), stats("scan", settings=on)
    by_hand = stats("prefetched scan", settings=off)
    assert (plain["l1.software_prefetches"], by_hand["l1.software_prefetches"]) == (0, 2000)
    assert by_l2["l2.used_prefetches"] > 1800
    for hidden in (by_hand, by_l2):
        assert hidden["cycles"] < 0.7 * plain["cycles"]
        assert hidden["dram.read_bytes"] == pytest.approx(plain["dram.read_bytes"], rel=0.02)


@pytest.mark.parametrize(
    ("machine", "resource", "span"),
    [("cpu-dram", "dram", "measured"), ("dolos", "nvm_banks", "fence")],
)
def test_a_timeline_shows_waits_and_loads(machine, resource, span, tmp_path):
    file = tmp_path / "timeline.json"
    result = api.run("swap", size="small", machine=machine, schemes="none", timeline=file)
    events = json.loads(file.read_text())["traceEvents"]
    (region,) = (event for event in events if event["name"] == "measured")
    assert region["dur"] == pytest.approx(result.stats("none")["seconds"] * 1e6, abs=0.002)
    assert any(event["name"] == span for event in events)
    assert any(event["name"] == resource and event["args"]["% busy"] > 0 for event in events)


def test_compare_says_what_each_baseline_gives_up():
    runs = {run["scheme"]: run for run in api.compare("true").document["runs"]}
    assert runs["vault"]["unprotected"] == "nothing found"
    assert "tampering" in runs["encrypt-only"]["unprotected"]
    assert "snooping" in runs["none"]["unprotected"]
