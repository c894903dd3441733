"""The commands as a user runs them, and what they say to bad input."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from conftest import PROGRAMS, V1, Result, in_process, sealsim
from sealsim import _core, recording
from sealsim.pmem import execution as pmem

SMALL = ("--set", "sm.count=2", "--set", "dram.channels=2", "--set", "l2.size=16KiB")


@pytest.fixture
def here(capfd):
    """As `sealsim`, without starting another Python."""

    def run(*args, status=0):
        result = Result(in_process(*args), *capfd.readouterr())
        assert status in (None, result.status), result.err
        return result

    return run


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("é d") / "churn"
    sealsim("cc", PROGRAMS / "churn.cu", "-o", path)
    return path


@pytest.fixture(scope="module")
def trace(program):
    sealsim("trace", program, "-o", program.with_suffix(".trace"))
    return program.with_suffix(".trace")


def test_the_main_job_prints_the_programs_result_and_one_table():
    out = sealsim("run", PROGRAMS / "churn.cu", "-m", "salus").out
    assert out.startswith("PASS\n")
    assert ["none", "pssm", "salus"] in [line.split() for line in out.splitlines()]


@pytest.mark.parametrize("machine", ["salus", "laegis", "multi-gpu", "full-stack"])
def test_verify_gives_the_statistics_of_a_timing_run(here, trace, machine):
    run = ("run", trace, "-m", machine, *SMALL, "--set", "l2.sets=8", "--json", "-")
    timed, verified = here(*run), here(*run, "--verify")
    assert timed.stats() == verified.stats()
    none, *protected = verified.json["runs"]
    assert [finding["kind"] for finding in none["findings"]] == ["plaintext"]
    for result in protected:
        assert result["findings"] == []
        assert result["stats"]["security.bytes"] > 0
    assert (none["stats"]["slowdown"], none["stats"]["security.bytes"]) == (1, 0)


def test_a_result_says_where_it_came_from(program):
    result = sealsim("run", program, "-s", "salus", "--baseline", "pssm", "--json", "-", "--", "16")
    document = result.json
    assert result.err.startswith("PASS")
    assert document["schema"] == 1
    assert document["workload"] == {"name": str(program), "args": ["16"], "exit_code": 0}
    assert {"version", "commit", "compilers", "trace_hash", "seed"} <= set(document)
    assert [run["scheme"] for run in document["runs"]] == ["none", "salus", "pssm"]
    assert document["runs"][1]["config"]["cxl.resident_fraction"] == 0.35
    assert result.stats()["pssm"]["slowdown"] == 1


def test_a_program_that_fails_gives_status_1_and_still_a_result(here, program, tmp_path):
    result = here("run", program, "--json", tmp_path / "r.json", "--", "8", "3", status=1)
    assert "exited with status 3" in result.err
    assert json.loads((tmp_path / "r.json").read_text())["workload"]["exit_code"] == 3


def test_a_failed_programs_trace_replays_as_a_failure(here, program, tmp_path):
    here("trace", program, "-o", trace := tmp_path / "failed", "--", "8", "3", status=1)
    here("trace", trace, "-o", tmp_path / "copy", status=1)
    for command in ["run"], ["attack", "--trials", "1"]:
        result = here(*command, tmp_path / "copy", "--json", "-", status=1)
        assert "copy records exited with status 3" in result.err
        assert (result.json["workload"]["exit_code"], bool(result.json["runs"])) == (3, True)
    (tmp_path / "grid.toml").write_text('workloads = "failed"')
    assert "status 3" in here("sweep", tmp_path / "grid.toml", "-o", tmp_path, status=1).err


def test_a_failed_persistent_memory_trace_does_too(here, tmp_path):
    shutil.copy(V1 / "pmem.trace", trace := tmp_path / "failed")
    _core.append_ending(trace, '{"status": 4, "failures": ["it forked"], "warnings": ["beware"]}')
    document = here("crash", trace, "-s", "anubis", "--points", 2, "--json", "-", status=1).json
    assert document["failures"][0].endswith("exited with status 4")
    stored, of_its_age = document["warnings"]
    assert (document["failures"][1:], stored) == (["it forked"], "beware")
    assert of_its_age.endswith("record it again")


def test_a_failed_bundled_run_is_neither_a_success_later_nor_kept(here, tmp_path, monkeypatch):
    def fill(trace, output):
        return recording.Ending(pmem.write_dirty_caches(trace, output) + statuses.pop(0))

    statuses = [0, 5, 0]
    monkeypatch.setattr(recording, "cache_folder", lambda _: tmp_path)
    monkeypatch.setattr(recording, "_fill_caches", fill)
    run = ("run", "dirty-caches", "-s", "none", "--set", "llc.size=64KiB")
    here(*run)
    next(tmp_path.glob("*.trace")).unlink()
    here(*run, status=1)
    for _ in range(2):
        here(*run)
    assert statuses == []


def test_an_attacks_memory_follows_what_the_program_touches(tmp_path, monkeypatch):
    # Each thread has a heap of its own, which huge pages round up, and work goes to any thread.
    monkeypatch.setenv("RAYON_NUM_THREADS", "1")
    monkeypatch.setenv("MIMALLOC_ALLOW_THP", "0")
    monkeypatch.setenv("MIMALLOC_PURGE_DELAY", "0")

    def peak_kib(gibibytes):
        script = f"""
import re, sealsim
for machine, scheme in ("v100", "pssm"), ("laegis", "cc"):
    how = dict(args=[{gibibytes}], machine=machine, schemes=scheme, trials=3)
    assert not sealsim.attack({str(tmp_path / "sparse")!r}, **how).failures
print(re.search(r"VmHWM:(.*)kB", open("/proc/self/status").read())[1])
"""
        return int(subprocess.check_output([sys.executable, "-c", script]))

    sealsim("cc", PROGRAMS / "sparse.cu", "-o", tmp_path / "sparse")
    assert peak_kib(2) < 1.5 * peak_kib(0)


def test_attacks_succeed_only_without_protection(here, trace):
    attack = ("attack", trace, "-m", "salus", *SMALL, "--trials", "30", "--json", "-")
    for run in here(*attack).json["runs"]:
        assert sum(tally["injected"] for tally in run["attacks"]) == 30
        assert sum(tally["detected"] for tally in run["attacks"]) > 15
    result = here(*attack, "-s", "none", status=1)
    assert "attacks went undetected" in result.err
    assert result.json["runs"][0]["findings"][0]["kind"] == "plaintext"


def test_flaws_fail_as_published_and_hold_when_repaired(here):
    flaws = here("flaws", "salus", "--json", "-").json["flaws"]
    assert [(flaw["as_published"], flaw["repaired"]) for flaw in flaws] == [("fails", "holds")] * 2


def test_list_and_show_explain_what_there_is(here):
    catalog = here("list", "--json", "-").json
    assert {"nw", "bfs", "gemm"} <= {workload["name"] for workload in catalog["workloads"]}
    for item in catalog["machines"] + catalog["schemes"]:
        for key in item["keys"]:
            assert key["source"] and not key["source"].startswith("preset"), key
    assert "cxl.resident_fraction = 0.35" in here("show", "salus").out


def test_an_ascii_locale_is_no_obstacle():
    assert "L\\xc6GIS" in sealsim("list", env=os.environ | {"PYTHONIOENCODING": "ascii"}).out


def test_a_machine_file_extends_a_preset_however_it_was_saved(here, trace, tmp_path):
    text = 'extends = "salus"\r\nschemes = ["salus"]\r\n\r\n[l2]\r\nsize = "3 MiB"\r\n'
    (tmp_path / "my gpu.toml").write_bytes(text.encode("utf-8-sig"))
    _, run = here("run", trace, "-m", tmp_path / "my gpu.toml", "--json", "-").json["runs"]
    assert (run["machine"], run["scheme"], run["config"]["l2.size"]) == ("my gpu", "salus", "3MiB")


@pytest.mark.parametrize(
    ("arguments", "phrases"),
    [
        ("--set l2.sise=4MiB", ["unknown key 'l2.sise'", "did you mean 'l2.size'"]),
        ("--set l2.size=4MB", ["l2.size=4MB", "unknown unit 'MB'"]),
        ("--set l2.size=5000B", ["impossible geometry", "l2.size"]),
        ("--set l2.size", ["expected KEY=VALUE"]),
        ("--set gpus=33", ["from 1 to 32"]),
        ("--set cxl.resident_fraction=0.5", ["needs CXL memory"]),
        ("--set sm.warps=2", ["kernel mix", "does not fit"]),
        ("--set sample.launches=9", ["none of the program's 3 launches"]),
        ("--set sample.launches=3-1", ["expected numbers from 1"]),
        ("-s pssm --set security.mac_cache=200B", ["impossible geometry"]),
        ("-m v101", ["unknown machine 'v101'", "did you mean 'v100'"]),
        ("-s salos", ["unknown scheme 'salos'", "did you mean 'salus'"]),
        ("-s pssm+salus", ["both protect the memory boundary"]),
        ("--json no/such/folder.json", ["does not exist"]),
    ],
)
def test_a_bad_option_is_refused(here, trace, arguments, phrases):
    here("run", trace, *arguments.split(), status=None).refused(*phrases)


def test_an_unknown_name_is_refused(here):
    here("run", "hotspat", status=None).refused("did you mean 'hotspot'")
    here("show", "salos", status=None).refused("did you mean 'salus'")
    here("flaws", "salos", status=None).refused("did you mean 'salus'")
    here("reproduce", "salos", status=None).refused("did you mean 'salus'")


def test_a_truncated_or_damaged_trace_is_refused(here, trace, tmp_path):
    whole, path = trace.read_bytes(), tmp_path / "cut.trace"
    for length in 5, len(whole) // 2, len(whole) - 1:
        path.write_bytes(whole[:length])
        here("run", path, status=None).refused(str(path), "truncated")
    middle = len(whole) // 2
    path.write_bytes(whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :])
    here("run", path, status=None).refused(str(path))
