"""The Python API, and what `run` tells about a slow scheme."""

import io
import json
import os
import pty
import signal
import subprocess
import sys
from itertools import pairwise

import pytest
import sealsim
from conftest import PROGRAMS, V1, in_process
from sealsim import InputError, diagnosis, glossary

GPU, PMEM = V1 / "gpu.trace", V1 / "pmem.trace"


def test_a_program_prints_to_a_stream_that_is_no_file(tmp_path):
    assert sealsim.cc([PROGRAMS / "churn.cu", "-o", tmp_path / "churn"]) == 0
    result = sealsim.run(tmp_path / "churn", args=[8, 3], output=(output := io.StringIO()))
    assert output.getvalue() == "PASS\n"
    assert result.failures == [f"{tmp_path / 'churn'} exited with status 3"]
    table = result.to_frame()
    assert table["slowdown"].to_list() == [1, result.stats("pssm")["slowdown"]]
    assert table["config.security.minor_bits"].to_list() == [None, 7]


def test_a_signal_that_kills_a_program_is_named(tmp_path):
    (script := tmp_path / "script").write_text("#!/bin/sh\n[ $1 ] && exit $1\nkill -BUS $$\n")
    script.chmod(0o755)
    killed = sealsim.run(script)
    assert killed.failures == [f"{script} was killed by SIGBUS (Bus error)"]
    assert killed.document["workload"]["exit_code"] == 135
    assert sealsim.run(script, args=[135]).failures == [f"{script} exited with status 135"]


def test_each_kind_of_result_turns_into_a_frame():
    attacks = sealsim.attack(GPU, schemes="none", trials=6).to_frame()
    assert attacks["injected"].sum() == 6
    assert sealsim.crash(PMEM, schemes="anubis", points=3).to_frame()["crashes.recovered"][0] == 3
    assert sealsim.flaws("salus").to_frame()["repaired"].to_list() == ["holds", "holds"]
    assert "laegis" in sealsim.catalog().to_frame("schemes")["name"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sealsim.run("nw", size="tiny"), "unknown size 'tiny'"),
        (lambda: sealsim.run("nw", args="64"), "expected a list of arguments"),
        (lambda: sealsim.attack(GPU, trials=0), "trials=0: expected a whole number"),
        (lambda: sealsim.attack(GPU, seed=-1), "seed=-1"),
        (lambda: sealsim.run(PMEM, fast=True), "needs a GPU machine"),
        (lambda: sealsim.athena_run("ad", modes="fast"), "expected one of off, baseline"),
        (lambda: sealsim.load(V1 / "run.json").stats("salos"), "did you mean 'salus'"),
        (lambda: sealsim.load(V1 / "run.json").to_frame("kernel"), "did you mean 'kernels'"),
        (lambda: sealsim.load(V1 / "machine.toml"), "line 1 is not JSON"),
        (lambda: sealsim.show("l2.hit_rat"), "did you mean 'l2.hit_rate'"),
    ],
)
def test_bad_input_raises(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_other_threads_run_during_a_simulation_and_ctrl_c_ends_it():
    script = f"""
import sealsim, threading
started = threading.Event()
def announce():
    started.wait()
    print(sum(range(10**6)), flush=True)
threading.Thread(target=announce).start()
try:
    sealsim.attack({str(GPU)!r}, schemes="salus", trials=200_000, progress=lambda *_: started.set())
except KeyboardInterrupt:
    print("interrupted")
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == b"interrupted\n"
        finally:
            child.kill()


def test_only_a_terminal_gets_a_progress_bar(tmp_path):
    command = [sys.executable, "-m", "sealsim", "sweep", V1 / "sweep.toml", "-o", tmp_path]
    piped = subprocess.run(command, capture_output=True, check=True).stderr
    assert all(line.startswith(b"sealsim: warning: ") for line in piped.splitlines())
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, env=environment, check=True)
    assert b"sweeping" in os.read(screen, 4096)


@pytest.mark.parametrize("machine", sealsim.catalog().document["machines"], ids=lambda m: m["name"])
def test_the_parts_add_up_and_each_statistic_is_explained(machine):
    is_gpu = any(key["name"] == "sm.count" for key in machine["keys"])
    family = "GPU" if is_gpu else ("CPU", "Persistent")
    entries = [entry for entry in glossary.entries() if entry.group.startswith(family)]
    settings = {"timeline.parts": 2} if is_gpu else {}
    result = sealsim.run(GPU if is_gpu else PMEM, machine=machine["name"], settings=settings)
    for run in result.document["runs"]:
        stats = run["stats"]
        assert sum(diagnosis.time_parts(run).values()) == pytest.approx(stats["seconds"])
        assert sum(diagnosis.traffic_parts(stats).values()) == stats["security.bytes"]
    names = {name for run in result.document["runs"] for name in run["stats"]}
    assert [name for name in names if not any(entry.covers(name) for entry in entries)] == []


def test_a_misspelt_statistic_is_an_error_with_a_suggestion():
    stats = sealsim.load(V1 / "run.json").stats("none")
    with pytest.raises(KeyError, match=r"^this run has no .*did you mean 'l2.misses'"):
        stats["l2.mises"]
    with pytest.raises(InputError, match=r"did you mean 'drain.nvm.reads'"):
        glossary.declared("drain.nvm.reeds")
    assert [glossary.declared(name) for name in stats] == list(stats)


def test_show_explains_a_statistic_and_a_key(capsys):
    assert in_process("show", "cxl.mac_cache.hit_rate") == in_process("show", "l2.latency") == 0
    text = capsys.readouterr().out
    assert "The metadata caches" in text
    assert "l2.latency = 160    (cycles" in text


def test_a_timeline_agrees_with_the_statistics_and_changes_none(tmp_path):
    how = {"machine": "laegis", "schemes": ["cc", "laegis"], "settings": {"uvm.manage_all": False}}
    result = sealsim.run(GPU, timeline=tmp_path / "t.json", **how)
    assert result.document["runs"] == sealsim.run(GPU, **how).document["runs"]
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    for thread in {span["tid"] for span in spans}:
        own = sorted((span["ts"], span["dur"]) for span in spans if span["tid"] == thread)
        assert all(start + length <= later + 1e-6 for (start, length), (later, _) in pairwise(own))
    stats, clock = result.stats("cc"), 1e-6 * result.stats("cc")["kernel_cycles"]
    clock /= stats["kernel_seconds"]

    def cycles(*names):
        own = [span["dur"] for span in spans if span["pid"] == 2 and span["name"] in names]
        return pytest.approx(sum(own) * clock, rel=1e-3)

    (kernel,) = result.document["runs"][0]["kernels"]
    assert stats["kernel_cycles"] == cycles(kernel["name"])
    assert stats["uvm.handling_cycles"] == cycles("prepare the batch", "service the batch")
    ciphers = ("cc.encrypt_cycles", "cc.decrypt_cycles", "cc.sync_cycles", "cc.copy_cipher_cycles")
    # Three launches are encrypted too, but those take no time of their own.
    assert sum(stats[name] for name in ciphers) == cycles("encrypt", "decrypt")
    assert sum(span["name"] == "copy 8KiB" for span in spans) == 3 * 6
    assert any(event["ph"] == "C" and event["name"] == "pcie_to_gpu" for event in events)
