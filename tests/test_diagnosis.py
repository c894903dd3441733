"""What `run` says of a bottleneck, and of a program that is too small for its machine."""

import io

import pytest
import sealsim
from conftest import V1, in_process
from sealsim import InputError, diagnosis

GPU = V1 / "gpu.trace"


def run(workload, *args, **how):
    return sealsim.run(workload, args=args, output=io.StringIO(), **how).document["runs"]


@pytest.mark.parametrize(
    ("options", "phrases"),
    [
        ("-m laegis -s cc --set cc.page_time=1ms", ["adds 60.", " thread. What doubling"]),
        (
            "-m h100 -s cc --set cc.launch_overhead=9ms",
            ["host's calls", "Bottleneck: protected calls"],
        ),
        ("-m h100 -s cc --set cc.gpu_bandwidth=10MB/s", ["Bottleneck: GPU cipher"]),
        ("-m multi-gpu -s otp-shared --set otp.aes_latency=9000", ["Bottleneck: pad buffers"]),
    ],
)
def test_run_names_a_bottleneck_that_was_planted(options, phrases, capsys):
    assert in_process("run", GPU, *options.split()) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_a_relief_is_the_run_under_its_settings():
    how = {"machine": "h100", "schemes": "cc", "settings": {"cc.gpu_bandwidth": "10MB/s"}}
    none, cc = run(GPU, diagnose=True, **how)
    assert "reliefs" not in none
    assert "reliefs" not in run(GPU, **how)[1]
    (relief,) = (it for it in cc["reliefs"] if it["resource"] == "gpu_cipher")
    assert relief["settings"] == {"cc.gpu_bandwidth": "20MB/s"}
    doubled = run(GPU, **how | {"settings": relief["settings"]})[1]
    assert relief["seconds"] == doubled["stats"]["seconds"] < 0.6 * cc["stats"]["seconds"]
    with pytest.raises(InputError, match="give only one"):
        run(GPU, diagnose=True, fast=True, **how)


def test_the_busiest_resource_is_no_bottleneck_if_another_is_close_behind():
    settings = {"scale": "1/32", "l2.preload": False}
    none, pssm = run("relu", "262144", schemes="pssm", settings=settings, diagnose=True)
    assert diagnosis.busiest(pssm["stats"], "kernel_busy.").startswith("AES engine, 9")
    assert "aes_engine" in [relief["resource"] for relief in pssm["reliefs"]]
    assert "None of these is a bottleneck" in diagnosis.explain(pssm, none)


@pytest.mark.parametrize(
    ("values", "scale", "phrases"),
    [
        (1024, 1, ["data fits in L2 (6.0 MiB)", "they use 4 of 80", "scale=1/32"]),
        (65536, "1/32", ["Much of the program's data fits in L2 (192.0 KiB of 512.0 KiB)"]),
        (131072, "1/32", []),
    ],
)
def test_a_small_program_is_told_so(values, scale, phrases):
    (none,) = run("relu", str(values), schemes="none", settings={"scale": scale})
    notes = diagnosis.size_notes(none)
    assert len(notes) == len(phrases)
    assert all(phrase in note for phrase, note in zip(phrases, notes, strict=True)), notes
