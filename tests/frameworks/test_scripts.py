"""PyTorch, Hugging Face, Triton and Numba, unmodified."""

import io
import re
import subprocess
import sys
import venv
from pathlib import Path

import pytest
import sealsim
from conftest import ROOT
from conftest import sealsim as command
from sealsim import advice
from sealsim._core import InputError
from sealsim.cuda import scripts

SCRIPTS = Path(__file__).parent / "scripts"
#: Enough of the driver API to count as using the GPU, with no slow import.
PREAMBLE = "import ctypes, sys, time; ctypes.CDLL('libcuda.so.1').cuCtxSynchronize()\n"


def run(script, **how):
    output = io.StringIO()
    result = sealsim.run(script, **{"machine": "h100", "schemes": "cc"} | how, output=output)
    return result, output.getvalue()


def written(folder, text, name="script.py"):
    (folder / name).write_bytes(text.encode())
    return folder / name


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    trace = tmp_path_factory.mktemp("calls") / "calls.trace"
    assert not sealsim.trace(SCRIPTS / "calls.py", trace).failures
    return trace


def test_models_give_the_values_of_the_cpu():
    names = re.findall(r"^def (\w+)\(\):", (SCRIPTS / "models.py").read_text(), re.MULTILINE)
    result, printed = run(SCRIPTS / "models.py", args=names, settings={"scale": "1/8", "gpus": 2})
    assert (result.failures, printed.split()) == ([], names)
    assert any("aten::nonzero needs its own results" in it for it in result.document["warnings"])
    plain, protected = result.document["runs"]
    assert plain["stats"]["modelled_share"] == 1
    assert protected["stats"]["kernel_cycles"] == plain["stats"]["kernel_cycles"]
    assert {"convolution_weight_gradient", "cublasLtMatmul"} < {
        it["name"] for it in plain["kernels"]
    }


@pytest.mark.parametrize(
    ("script", "kernels"),
    [
        (ROOT / "validation/operators/triton_kernels.py", ["matmul", "attention"]),
        ("numba_sum.py", ["add"]),
    ],
)
def test_a_scripts_own_kernels_are_executed(script, kernels):
    result, _ = run(SCRIPTS / script)
    assert not result.failures
    found = result.document["runs"][0]["kernels"]
    assert not any(it.get("modelled") for it in found)
    assert result.stats("none")["launches"] < 10
    assert all(name in it["name"] for name, it in zip(kernels, found, strict=True))


def test_added_time_is_split_by_cause_and_by_line(calls):
    plain, protected = run(calls)[0].document["runs"]
    parts = {part.cause: part for part in advice.by_cause(protected, plain)}
    added = protected["stats"]["seconds"] - plain["stats"]["seconds"]
    assert sum(part.seconds for part in parts.values()) == pytest.approx(added)
    assert parts["small copies to the GPU"].calls == 10
    assert parts["small copies to the GPU"].seconds == pytest.approx(10 * 21.9e-6, rel=0.15)
    assert parts["loading"].seconds == pytest.approx((4 << 20) * (1 / 2.74e9 - 1 / 10.6e9), rel=0.2)
    lines = {(part.place, part.cause) for part in advice.by_line(protected, plain)}
    assert {("calls.py:5", "loading"), ("calls.py:10", ".item() and other waits")} < lines


def test_the_host_pays_for_each_operator_in_a_range(calls):
    def stats(time):
        settings = {"sample.range": "steps", "host.operator_time": time}
        return run(calls, settings=settings)[0].document["runs"][0]["stats"]

    slow, slower = stats("1ms"), stats("2ms")
    assert (slow["operators"], slow["loading_seconds"]) == (40, 0)
    assert slower["seconds"] - slow["seconds"] == pytest.approx(0.04)


def test_the_table_gives_the_added_time_before_the_ratio(calls):
    printed = command("run", calls, "-m", "h100", "-s", "cc").out
    order = ["added", "slowdown", "after loading", "calls.py:9", "CUDA graphs", "100% is modelled"]
    places = [" ".join(printed.split()).index(text) for text in order]
    assert places == sorted(places)


def test_attacks_on_a_model_are_detected(calls):
    for machine, scheme in ("h100", "cc"), ("v100", "pssm"):
        how = {"machine": machine, "schemes": scheme, "settings": {"scale": "1/16"}, "trials": 12}
        result = sealsim.attack(calls, **how)
        assert not result.failures
        assert sum(tally["detected"] for tally in result.document["runs"][0]["attacks"]) > 3


def test_a_large_model_takes_no_memory(tmp_path):
    script = """
import re, torch
table = torch.nn.Embedding(1 << 17, 1 << 12).cuda()
layer = torch.nn.Linear(4096, 1 << 16, device="cuda")
assert layer(table(torch.arange(4, device="cuda"))).argmax().item() == 0
assert (torch.arange(5000, device="cuda") % 2).sum().item() == 2500
assert int(re.search("RssAnon:(.*)kB", open("/proc/self/status").read())[1]) < 1 << 20
"""
    result = sealsim.trace(written(tmp_path, script), tmp_path / "trace", skip_values=True)
    assert (result.failures, result.document["warnings"]) == ([], [scripts.SKIPPED_VALUES])


def test_indexing_touches_the_rows_that_it_selects_and_a_result_ends_loading(tmp_path):
    script = """
import torch
table, rows = torch.empty(4096, 1024, device="cuda"), torch.arange(256, device="cuda")
rows.sum().item()
table[rows] = torch.zeros((), device="cuda")
table[:4] @ table[:1024]
"""
    plain = run(written(tmp_path, script), schemes="none")[0].document["runs"][0]
    (put,) = (it["stats"] for it in plain["kernels"] if "index_put" in it["name"])
    assert put["blocks"] == 256 * 4096 // (16 << 10)
    loading = {it.get("place") for it in plain["calls"] if it["cause"] == "loading"}
    assert "script.py:4" in loading and not loading & {"script.py:5", "script.py:6"}


def test_one_sample_prices_large_modelled_launches(tmp_path):
    script = """
import torch
weights = [torch.empty(2048, 2048, device="cuda") for _ in range(3)]
state = torch.empty(4, 2048, device="cuda")
for each in weights * 4:
    state = (state @ each).relu()
"""
    how = {"machine": "h100", "settings": {"scale": "1/8"}}
    assert not sealsim.trace(written(tmp_path, script), tmp_path / "trace", **how).failures
    exact, estimate = (
        run(tmp_path / "trace", schemes="none", fast=fast, **how)[0].document["runs"][0]
        for fast in (False, True)
    )
    assert estimate["estimate"]["timed_share"] < 0.1
    for name in "kernel_cycles", "dram.read_bytes":
        assert estimate["stats"][name] == pytest.approx(exact["stats"][name], rel=0.05)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nraise ValueError('no such thing')", "script.py:3: ValueError: no such thing"),
        ("import json\njson.loads('')", "script.py:3: JSONDecodeError: Expecting value"),
        ("def broken(:", "script.py:2: SyntaxError: invalid syntax"),
        ("import cupy as cp", "script.py:2: CuPy needs NVIDIA's own driver"),
        ("sys.exit(3)", "script.py exited with status 3"),
    ],
)
def test_a_script_that_fails_gets_one_message(tmp_path, capfd, text, message):
    (failure,) = run(written(tmp_path, PREAMBLE + text))[0].failures
    assert message in failure
    assert "Traceback" not in capfd.readouterr().err


def test_a_script_that_hangs_or_never_uses_the_gpu_is_told_so(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="never used the GPU"):
        run(written(tmp_path, "print(1)"))
    busy = "while True:\n  ctypes.CDLL('libcuda.so.1').cuCtxSynchronize(); time.sleep(0.01)"
    with pytest.raises(InputError, match=r"script.py:3: .* still running after 2 s"):
        run(written(tmp_path, PREAMBLE + busy), timeout=2)
    monkeypatch.setattr(scripts, "IDLE_SECONDS", 2)
    with pytest.raises(InputError, match=r"script.py:2: .* no CUDA call for 2 s"):
        run(written(tmp_path, PREAMBLE + "time.sleep(1000)"))


def test_a_script_runs_as_python_would_run_it_under_any_interpreter(tmp_path):
    venv.create(tmp_path / "plain")
    python = tmp_path / "plain/bin/python"
    written(tmp_path, "WORD = 'né'", "beside.py")
    text = f"\ufeff{PREAMBLE}import beside, os\nos.fork() or sys.exit()\nos.wait()\n"
    text += "print(__name__, beside.WORD, sys.argv[1:], sys.prefix)\n"
    script = written(tmp_path, text.replace("\n", "\r\n"), "my $script.PY")
    printed = run(script, args=["-x", "a b"], python=python)[1]
    assert printed == f"__main__ né ['-x', 'a b'] {tmp_path / 'plain'}\n"
    (failure,) = run(written(tmp_path, "import torch"), python=python)[0].failures
    assert "install sealsim[torch]" in failure
    for wrong, why in ("absent", "no such program"), ("true", "not Python"):
        with pytest.raises(InputError, match=why):
            run(script, python=wrong)
    with pytest.raises(InputError, match=r"are for a \.py file"):
        run("bfs", skip_values=True)


def test_sealsim_itself_needs_no_torch():
    check = "import sys, sealsim.cli, sealsim.api; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize("name", ["torch_mlp", "triton_softmax", "numba_stencil"])
def test_the_shared_cases_pass(name):
    script = ROOT.parent / f"shared/cases/python/{name}.py"
    if not script.exists():
        pytest.skip("the shared cases are absent")
    result, printed = run(script)
    assert (result.failures, printed) == ([], "PASS\n")
