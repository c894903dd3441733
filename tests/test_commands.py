"""The commands as a user runs them, and what they say to bad input."""

import json
import os

import pytest
from conftest import PROGRAMS, sealsim

SMALL = ("--set", "sm.count=2", "--set", "dram.channels=2", "--set", "l2.size=16KiB")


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
def test_verify_gives_the_statistics_of_a_timing_run(trace, machine):
    run = ("run", trace, "-m", machine, *SMALL, "--set", "l2.sets=8", "--json", "-")
    timed, verified = sealsim(*run), sealsim(*run, "--verify")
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


def test_a_program_that_fails_gives_status_1_and_still_a_result(program, tmp_path):
    result = sealsim("run", program, "--json", tmp_path / "r.json", "--", "8", "3", status=1)
    assert "exited with status 3" in result.err
    assert json.loads((tmp_path / "r.json").read_text())["workload"]["exit_code"] == 3


def test_attacks_succeed_only_without_protection(trace):
    attack = ("attack", trace, "-m", "salus", *SMALL, "--trials", "30", "--json", "-")
    for run in sealsim(*attack).json["runs"]:
        assert sum(tally["injected"] for tally in run["attacks"]) == 30
        assert sum(tally["detected"] for tally in run["attacks"]) > 15
    result = sealsim(*attack, "-s", "none", status=1)
    assert "attacks went undetected" in result.err
    assert result.json["runs"][0]["findings"][0]["kind"] == "plaintext"


def test_flaws_fail_as_published_and_hold_when_repaired():
    flaws = sealsim("flaws", "salus", "--json", "-").json["flaws"]
    assert [(flaw["as_published"], flaw["repaired"]) for flaw in flaws] == [("fails", "holds")] * 2


def test_list_and_show_explain_what_there_is():
    catalog = sealsim("list", "--json", "-").json
    assert {"nw", "bfs", "gemm"} <= {workload["name"] for workload in catalog["workloads"]}
    for item in catalog["machines"] + catalog["schemes"]:
        for key in item["keys"]:
            assert key["source"] and not key["source"].startswith("preset"), key
    assert "cxl.resident_fraction = 0.35" in sealsim("show", "salus").out


def test_an_ascii_locale_is_no_obstacle():
    assert "L\\xc6GIS" in sealsim("list", env=os.environ | {"PYTHONIOENCODING": "ascii"}).out


def test_a_machine_file_extends_a_preset_however_it_was_saved(trace, tmp_path):
    text = 'extends = "salus"\r\nschemes = ["salus"]\r\n\r\n[l2]\r\nsize = "3 MiB"\r\n'
    (tmp_path / "my gpu.toml").write_bytes(text.encode("utf-8-sig"))
    _, run = sealsim("run", trace, "-m", tmp_path / "my gpu.toml", "--json", "-").json["runs"]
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
def test_a_bad_option_is_refused(trace, arguments, phrases):
    sealsim("run", trace, *arguments.split(), status=None).refused(*phrases)


def test_an_unknown_name_is_refused():
    sealsim("run", "hotspat", status=None).refused("did you mean 'hotspot'")
    sealsim("show", "salos", status=None).refused("did you mean 'salus'")
    sealsim("flaws", "salos", status=None).refused("did you mean 'salus'")
    sealsim("reproduce", "salos", status=None).refused("did you mean 'salus'")


def test_a_truncated_or_damaged_trace_is_refused(trace, tmp_path):
    whole, path = trace.read_bytes(), tmp_path / "cut.trace"
    for length in 5, len(whole) // 2, len(whole) - 1:
        path.write_bytes(whole[:length])
        sealsim("run", path, status=None).refused(str(path), "truncated")
    middle = len(whole) // 2
    path.write_bytes(whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :])
    sealsim("run", path, status=None).refused(str(path))
