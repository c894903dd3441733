"""Sweeps: their files, their store, and their workers."""

import csv
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import polars
import psutil
import pytest
import sealsim
from conftest import CRATE, V1, in_process
from sealsim import InputError, _core
from sealsim.batches import cluster

GRID = """
workloads = ["gpu.trace"]
machines = ["machine.toml"]
[keys]
cxl.resident_fraction = [0.3, 0.5]
"security.mac_cache" = ["1KiB", "2KiB"]
"""
LONGER = GRID + f"l2.latency = {list(range(100, 108))}\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The sweep's file is not in the working directory."""
    shutil.copytree(V1, tmp_path / "my inputs")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "my inputs"


def save(text):
    with open("my inputs/grid.toml", "w", encoding="utf-8-sig", newline="\r\n") as file:  # noqa: PTH123
        file.write(text)
    return file.name


def sweep(text, output="out", **options):
    return sealsim.sweep(save(text), output, **options).document


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.parametrize("machine", sealsim.catalog().document["machines"], ids=lambda m: m["name"])
def test_a_point_is_what_run_gives(machine):
    trace = "gpu.trace" if any(k["name"] == "sm.count" for k in machine["keys"]) else "pmem.trace"
    swept = sweep(f'workloads = "{trace}"\nmachines = "{machine["name"]}"')["runs"]
    direct = sealsim.run(V1 / trace, machine=machine["name"]).document["runs"]
    for point, run in zip(swept, direct, strict=True):
        assert {name: point[name] for name in run} == run


def test_the_tables_hold_every_point_with_its_whole_configuration(tmp_path):
    document = sweep(GRID)
    assert document["points"] == {"total": 12, "reused": 0, "failed": 0}
    # `none` has no MAC cache, so it runs once for the two sizes.
    assert len(list(tmp_path.glob("out/points/*.json"))) == 10
    table = polars.read_parquet("out/results.parquet")
    assert table.equals(sealsim.load("out").to_frame())
    assert polars.read_csv("out/results.csv")["slowdown"].equals(table["slowdown"])
    last = table.row(-1, named=True)
    assert (last["scheme"], last["set.security.mac_cache"]) == ("salus", "2KiB")
    assert (last["config.cxl.resident_fraction"], last["config.cxl.latency"]) == (0.5, "350ns")
    assert {f"config.{key}" for key in document["runs"][-1]["config"]} <= set(last)


def test_only_what_is_unchanged_and_whole_is_reused(folder, tmp_path, monkeypatch):
    first = sweep(GRID)
    assert sweep(GRID)["points"]["reused"] == 12
    entries = sorted(tmp_path.glob("out/points/*.json"), key=lambda path: path.stat().st_size)[-4:]
    entries[0].write_bytes(entries[0].read_bytes()[:99])
    entries[1].write_text(entries[1].read_text().replace('"launches": 3', '"launches": 4'))
    shutil.copy(entries[3], entries[2])
    again = sweep(GRID)
    assert (again["points"]["reused"], again["runs"]) == (9, first["runs"])

    assert sweep(GRID.replace("0.5]", "0.5, 0.6]"))["points"]["reused"] == 12
    machine = folder / "machine.toml"
    machine.write_text(machine.read_text().replace("350ns", "351ns"))
    assert sweep(GRID)["points"]["reused"] == 0
    monkeypatch.setattr(_core, "BUILD", "another model")
    assert sweep(GRID)["points"]["reused"] == 0


def test_a_trace_that_is_replaced_meanwhile_leaves_no_wrong_result(folder):
    other = folder / "other.trace"
    sealsim.trace("relu", other, size="small")

    def swap(done, total):
        if done and other.exists():
            other.replace(folder / "gpu.trace")

    assert "was replaced by another trace" in sweep(LONGER, jobs=1, progress=swap)["failures"][0]
    shutil.copy(V1 / "gpu.trace", folder)
    assert {
        run["stats"]["warp_instructions"] for run in sweep(GRID + "l2.latency = 100")["runs"]
    } == {8832}


def test_an_unfinished_sweep_does_not_pass_for_the_one_before_it():
    sweep(GRID)
    with pytest.raises(ZeroDivisionError):
        sweep(LONGER, progress=lambda *_: 1 / 0)
    with pytest.raises(InputError, match="has not finished"):
        sealsim.load("out")


def test_a_failed_point_does_not_stop_the_rest(folder, tmp_path, capsys):
    (folder / "=1+1").write_text("#!/bin/sh\ncat reason\nexit 3\n")
    (folder / "=1+1").chmod(0o755)
    (folder / "reason").write_text("no input")
    grid = 'workloads = ["=1+1", "gpu.trace"]\nkeys.sm.warps = [2, 64]'
    assert in_process("sweep", save(grid), "-o", "out") == 1
    assert "8 points: 2 run, 0 reused, 6 failed" in capsys.readouterr().out
    with (tmp_path / "out/results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert rows[0]["workload"] == "'=1+1"
    assert rows[0]["error"] == "'=1+1 exited with status 3; its last line was: no input"
    assert "does not fit" in rows[4]["error"]
    assert [bool(row["slowdown"]) for row in rows] == [False] * 6 + [True] * 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "names no workloads"),
        ('workload = ["nw"]', "unknown field 'workload'; did you mean 'workloads'"),
        ("workloads = [nw]", r"not TOML: .*line 1"),
        ('workloads = ["nw", "nv"]', "unknown workload 'nv'"),
        ('workloads = ["nw", "nw"]', "has 'nw' twice"),
        ('workloads = [{ name = "nw", args = "64" }]', "line 1: args must be a list"),
        ('workloads = "nw"\nsize = "tiny"', "unknown size 'tiny'"),
        ('workloads = "nw"\nschemes = []', "one or more names"),
        ('workloads = "nw"\nverify = "yes"', "true or false"),
        (
            'workloads = "nw"\nmachines = ["salus", "v100"]\nschemes = "salus"',
            "on v100: salus needs",
        ),
        ('workloads = ["nw", "btree"]\nmachines = "v100"', "needs a persistent-memory machine"),
        ('workloads = "nw"\nkeys.l2.size = ["3MiB", "4MB"]', "with l2.size=4MB: .*unknown unit"),
        ('workloads = "nw"\nkeys.l2.sise = 1', "did you mean 'l2.size'"),
        ('workloads = "nw"\nkeys.gpus = []', "a value or a list"),
        ('workloads = "nw"\nslurm.partiton = "a"', "did you mean 'partition'"),
        ('workloads = "nw"\nslurm.account = "a\\nb"', "one line of text"),
        (
            f'workloads = "nw"\nkeys.a = {[*range(101)]}\nkeys.b = {[*range(100)]}',
            "limit is 10,000",
        ),
    ],
)
def test_a_bad_file_is_refused_before_anything_runs(text, message, tmp_path):
    with pytest.raises(InputError, match=f"grid.toml: .*{message}"):
        sweep(text)
    assert not (tmp_path / "out").exists()


def test_a_killed_sweep_resumes_and_repeats_no_finished_point(tmp_path):
    def finished():
        return {path: path.stat() for path in tmp_path.glob("out/points/*.json")}

    command = [sys.executable, "-m", "sealsim", "sweep", save(LONGER), "-o", "out", "--jobs", "1"]
    with subprocess.Popen(command) as child:
        until(lambda: len(finished()) >= 5)
        child.kill()
    before = finished()
    resumed = sweep(LONGER)
    after = finished()
    assert len(before) < len(after) == 80
    assert resumed["points"]["reused"] >= len(before)
    for path, old in before.items():
        assert (after[path].st_ino, after[path].st_mtime_ns) == (old.st_ino, old.st_mtime_ns)
    assert resumed["runs"] == sweep(LONGER, "whole")["runs"]


def test_sigterm_ends_a_sweep_with_its_programs_and_their_children(folder, tmp_path):
    script = "#!/bin/sh\ntrap '' TERM\nsleep 600 &\necho $$ $! > new\nmv new pids\nwait\n"
    (folder / "slow").write_text(script)
    (folder / "slow").chmod(0o755)
    command = [sys.executable, "-m", "sealsim", "sweep", save('workloads = "slow"'), "-o", "out"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
        until((folder / "pids").exists)
        family = [psutil.Process(int(pid)) for pid in (folder / "pids").read_text().split()]
        child.terminate()
        try:
            # The pipe stays open for as long as any of them lives.
            errors = child.communicate(timeout=30)[1]
        finally:
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
    assert (child.returncode, errors) == (143, "sealsim: stopped by SIGTERM (Terminated)\n")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["points", "unfinished"]


def test_workers_give_the_local_results_though_one_dies(tmp_path, monkeypatch):
    file, quiet = tmp_path / "scheduler.json", ["--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    with ExitStack() as stack:

        def start(name, role, *options):
            (home := tmp_path / name).mkdir()
            command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host=127.0.0.1"]
            environment = os.environ | {"SEALSIM_CACHE": str(home), "TMPDIR": str(home)}
            process = subprocess.Popen([*command, *quiet, *options], cwd=home, env=environment)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        scheduler = start("head", "scheduler", "--port=0", f"--scheduler-file={file}")
        until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        workers = {
            name: start(name, "worker", address, "--no-nanny", "--nthreads=1") for name in "ab"
        }
        with cluster.distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        killed_at = []

        def kill_one(done, total):
            has_trace = any(tmp_path.glob("a/**/sealsim/*/" + "?" * 32))
            if done and has_trace and not killed_at:
                workers["a"].kill()
                killed_at.append(done)

        remote = sweep(LONGER, scheduler=address, progress=kill_one)
        assert 0 < killed_at[0] < 96
        assert remote == sweep(LONGER, "local")
        assert not any(tmp_path.glob("b/**/sealsim/*"))

        shutil.copytree(CRATE, "my inputs/probe")
        Path("my inputs/slow.toml").write_text('extends = "probe"\nprobe.latency = 9000')
        own = 'workloads = "gpu.trace"\nschemes = ["probe", "slow.toml"]'
        assert sweep(own, "own", scheduler=address) == sweep(own, "own-local")

        monkeypatch.setattr(_core, "BUILD", "another model")
        with pytest.raises(InputError, match="has another build"):
            sweep(GRID, scheduler=str(file))
        workers["b"].kill()
        monkeypatch.setattr(cluster, "WORKER_TIMEOUT", 1)
        with pytest.raises(InputError, match="has had no worker for 1 s"):
            sweep(GRID, scheduler=address)
        with pytest.raises(InputError, match="lost the Dask scheduler"):
            sweep(GRID, scheduler=address, progress=lambda *_: scheduler.kill())
        monkeypatch.setattr(cluster, "CONNECT_TIMEOUT", 0.2)
        with pytest.raises(InputError, match="cannot reach the Dask scheduler"):
            sweep(GRID, scheduler=address)
