"""`--fast` as a user meets it. `crates/sim/tests/gpu/fast.rs` checks the estimates themselves."""

import polars as pl
import pytest
import sealsim as api
from conftest import Result, in_process
from sealsim import estimates
from sealsim.cli.progress import Forecast

SMALL = {"sm.count": 2, "dram.channels": 2, "l2.size": "16KiB"}
SETS = [word for key, value in SMALL.items() for word in ("--set", f"{key}={value}")]
ARGS = ["128", "128", "80"]


@pytest.fixture
def here(capfd):
    return lambda *args: Result(in_process(*args), *capfd.readouterr())


@pytest.fixture(scope="module")
def pair():
    return [
        api.run("stencil2d", args=ARGS, schemes="pssm", settings=SMALL, fast=fast)
        for fast in (False, True)
    ]


def test_an_estimate_is_within_its_error_and_an_exact_run_has_none(pair):
    exact, fast = pair
    assert not any(exact.errors("pssm").values())
    assert not estimates.any_in(exact.document["runs"])
    assert all(run["estimate"]["timed_share"] < 0.5 for run in fast.document["runs"])
    for name in "seconds", "slowdown", "kernel_slowdown", "ipc":
        ours, error = fast.stats("pssm")[name], fast.errors("pssm")[name]
        assert abs(ours - exact.stats("pssm")[name]) <= error < ours / 10, name
    assert fast.errors("pssm")["launches"] == fast.errors("none")["slowdown"] == 0


def test_tables_frames_and_reports_say_that_it_is_one(pair, here, tmp_path):
    printed = here("run", "stencil2d", "--fast", *SETS, "--", *ARGS).out
    assert estimates.NOTE in " ".join(printed.split())
    assert any(line.startswith("slowdown") and "±" in line for line in printed.splitlines())
    for result, is_estimate in zip(pair, (False, True), strict=True):
        for table in "runs", "kernels":
            assert ("estimate.kernel_cycles" in result.to_frame(table).columns) == is_estimate
        page = api.report(result, tmp_path / f"{is_estimate}.html")[0].read_text()
        assert (estimates.NOTE in page) == ("(estimates)" in page) == is_estimate


def test_a_sweep_keeps_estimates_apart_from_exact_points(tmp_path):
    grid = tmp_path / "grid.toml"
    keys = "".join(f'"{key}" = ["{value}"]\n' for key, value in SMALL.items())
    workload = f'{{ name = "stencil2d", args = {ARGS} }}'
    grid.write_text(f'workloads = [{workload}]\nschemes = ["pssm"]\n[keys]\n{keys}')
    for fast, reused in (True, 0), (False, 0), (True, 2):
        assert api.sweep(grid, tmp_path / "out", fast=fast).document["points"]["reused"] == reused
        assert ("estimate.slowdown" in pl.read_csv(tmp_path / "out/results.csv").columns) == fast
    grid.write_text(f"verify = true\n{grid.read_text()}")
    with pytest.raises(api.InputError, match="verify checks every access"):
        api.sweep(grid, tmp_path / "out", fast=True)


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("relu --verify", "--verify checks every access"),
        ("relu --timeline t.json", "--timeline shows every access"),
        ("hashmap -m dolos", "needs a GPU machine"),
    ],
)
def test_what_cannot_be_estimated_is_refused(here, words, phrase):
    here("run", "--fast", *words.split()).refused(phrase)


def test_errors_carry_over_to_a_figure_from_several_runs():
    runs = {
        "exact": {"stats": {"seconds": 2.0}},
        "fast": {"stats": {"seconds": 8.0}, "estimate": {"errors": {"seconds": 0.4}}},
    }

    def derive(runs):
        exact, fast = (run["stats"]["seconds"] for run in runs.values())
        return {"ratio": fast / exact, "certain": exact}

    assert estimates.propagate(derive, runs) == {"ratio": pytest.approx(0.2)}

    def total(runs):
        return {"sum": sum(run["stats"]["seconds"] for run in runs.values())}

    many = dict.fromkeys(range(25), runs["fast"])
    assert estimates.propagate(total, many) == {"sum": pytest.approx(5 * 0.4)}


@pytest.mark.parametrize(("done", "said"), [(100, 0), (10, 1), (0, 1)])
def test_a_run_that_is_heading_past_ten_minutes_says_so_once(capsys, done, said):
    now = [0]
    forecast = Forecast("try --fast", lambda: now[0])
    for now[0], share in (0, 0), (1, 0), (20, 1), (40, 2):
        forecast.update(share * done, 1000)
    assert capsys.readouterr().err.count("minutes; try --fast") == said
