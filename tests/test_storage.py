"""Full disks, unwritable folders, and damaged or shared caches."""

import os
import resource
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import V1, Result, sealsim

RUN = ("run", "relu", "-s", "none", "--json", "-", "--", "4096")
#: No user can write here, not even root.
UNWRITABLE = "/proc/sealsim"


def with_cache(folder):
    return os.environ | {"SEALSIM_CACHE": str(folder)}


def test_two_runs_share_a_cache_and_damaged_entries_are_made_again(tmp_path):
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: sealsim(*RUN, env=with_cache(tmp_path)), range(2))
    assert first.json == second.json
    files = [path for path in tmp_path.rglob("[!.]*") if path.is_file() and not path.is_symlink()]
    entries = [path for path in files if "toolkits" not in path.parts]
    assert sorted(path.suffix for path in entries) == ["", ".so", ".trace", ".txt"]
    assert len(entries) < len(files)
    for path in files:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    again = sealsim(*RUN, env=with_cache(tmp_path))
    assert (again.json, again.err) == (first.json, first.err)


def test_a_cache_may_be_deleted_between_two_calls_of_one_process(tmp_path):
    script = (
        "import sealsim, shutil, sys\n"
        "for _ in range(2):\n"
        "    sealsim.run('relu', args=[4096], schemes='none')\n"
        "    shutil.rmtree(sys.argv[1])\n"
    )
    command = [sys.executable, "-c", script, tmp_path / "cache"]
    done = subprocess.run(command, env=with_cache(command[-1]), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_an_unwritable_cache_is_done_without():
    run = ("run", "dirty-caches", "-s", "none", "--set", "llc.size=64KiB", "--json", "-")
    assert sealsim(*run, env=with_cache(UNWRITABLE)).stats()["none"]["drain.blocks"] > 0


def test_an_unwritable_folder_is_refused_before_the_work(tmp_path):
    sweep = ("sweep", V1 / "sweep.toml", "-o")
    sealsim(*sweep, UNWRITABLE, status=2).refused(f"cannot write to the folder {UNWRITABLE}")
    (tmp_path / "file").touch()
    sealsim(*sweep, tmp_path / "file", status=2).refused("it is a file")


def test_a_write_that_fails_leaves_the_old_file(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    old = tmp_path / "result.json"
    old.write_text("earlier")
    run = sealsim("run", V1 / "gpu.trace", "--json", old, status=2, preexec_fn=limit)
    run.refused(f"cannot write {old}")
    assert "slowdown" in run.out
    assert ([*tmp_path.iterdir()], old.read_text()) == ([old], "earlier")


def test_a_reader_that_leaves_early_does_not_cost_the_result(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "sealsim", "run", V1 / "gpu.trace", "--json", tmp_path / "r"]
    subprocess.run(command, stdout=writer, check=True)
    assert "slowdown" in (tmp_path / "r").read_text()


def test_a_sweep_that_fills_its_disk_keeps_its_points_and_resumes(tmp_path):
    def on_a_small_disk(script):
        command = [
            "unshare",
            "-rm",
            "sh",
            "-c",
            f"mount -t tmpfs -o size=12k none disk && {script}",
        ]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        return Result(done.returncode, done.stdout, done.stderr)

    (tmp_path / "disk").mkdir()
    if on_a_small_disk("true").status:
        pytest.skip("this computer lets us mount no disk of our own")
    sweep = ["sweep", str(V1 / "sweep.toml"), "--jobs", "1", "-o"]
    command = shlex.join([sys.executable, "-m", "sealsim", *sweep, "disk"])
    full = on_a_small_disk(f"{command}; status=$?; cp -r disk larger; exit $status")
    full.refused("cannot write disk/points/", "No space left")
    kept = len([*tmp_path.glob("larger/points/*")])
    assert 0 < kept < 4
    assert f"{4 - kept} run, {kept} reused" in sealsim(*sweep, tmp_path / "larger").out
