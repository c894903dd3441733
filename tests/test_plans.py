"""The file that sweeps and studies share: variants, linked axes, measures, and its errors."""

import math
import shutil

import polars
import pytest
import sealsim
from conftest import V1, in_process
from pypdf import PdfReader
from sealsim import InputError

START = """workloads = ["gpu.trace"]
machines = ["machine.toml"]
schemes = [
  "pssm",
  { name = "pssm", label = "tight", keys = { "security.mac_cache" = "512B" } },
]
"""
LINKED = """
[axes.link]
label = "CXL link"
steps.near = { cxl.latency = "100ns", cxl.bandwidth_ratio = "1/4" }
steps.far = { cxl.latency = "900ns", cxl.bandwidth_ratio = "1/32" }
"""
FAR = {"cxl.latency": "900ns", "cxl.bandwidth_ratio": "1/32"}
STUDY = f"""{START}{LINKED}
[measures]
cost = {{ variant = "tight", stat = "seconds", over = "none", form = "gain" }}
curve = {{ variant = "tight", stat = "slowdown", axis = "link" }}

[[figures]]
name = "curve"
y_label = "ms"
measures = ["curve"]
lines = true
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(V1, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def save(text):
    with open("mine.toml", "w", encoding="utf-8-sig", newline="\r\n") as file:  # noqa: PTH123
        file.write(text)
    return file.name


def direct(settings, mac_cache="512B"):
    settings = settings | {"security.mac_cache": mac_cache}
    result = sealsim.run("gpu.trace", machine="machine.toml", schemes="pssm", settings=settings)
    return result.stats("pssm")


def test_one_scheme_runs_under_two_labels():
    result = sealsim.sweep(save(START), "out")
    table = polars.read_csv("out/results.csv").select("scheme", "label")
    assert table.rows() == [("none", "none"), ("pssm", "pssm"), ("pssm", "tight")]
    assert result.stats("tight") == direct({})
    assert result.stats("pssm") == direct({}, "2KiB") != result.stats("tight")


def test_a_variant_keeps_its_own_value_along_an_axis_and_may_be_the_baseline():
    text = f'baseline = "tight"\n{START}keys.security.mac_cache = ["1KiB", "2KiB"]'
    table = sealsim.sweep(save(text), "out").to_frame()
    tight, pssm = (table.filter(label=label) for label in ("tight", "pssm"))
    assert tight["config.security.mac_cache"].to_list() == ["512B", "512B"]
    assert pssm["config.security.mac_cache"].to_list() == ["1KiB", "2KiB"]
    assert pssm["slowdown"].to_list() == pytest.approx(list(pssm["seconds"] / tight["seconds"]))


def test_linked_keys_move_together_and_cross_the_other_axes():
    text = f"{START}keys.l2.latency = [100, 200]\n{LINKED}"
    table = sealsim.sweep(save(text), "out").to_frame().filter(label="tight")
    columns = ("config.l2.latency", "axis.link", "config.cxl.latency")
    assert table.select(columns).rows() == [
        (latency, *step) for latency in (100, 200) for step in (("near", "100ns"), ("far", "900ns"))
    ]
    assert table["seconds"][-1] == direct(FAR | {"l2.latency": 200})["seconds"]


def test_an_input_goes_into_the_arguments():
    text = 'workloads.nw = "nw {length}"\nschemes = "none"\nkeys.input.length = [32, 64]'
    table = sealsim.sweep(save(text), "out").to_frame()
    assert table["args"].to_list() == ["32", "64"]
    assert table["launches"].to_list() == [3, 7]


def test_a_users_study_gives_what_runs_give_and_is_a_sweep_too(tmp_path, capsys):
    assert in_process("reproduce", save(STUDY), "-o", "out") == 0
    assert "seconds under tight over seconds under none" in capsys.readouterr().out
    result = sealsim.load("out/mine.json")
    cost, curve = result.document["claims"]
    assert cost["measured"] == pytest.approx(100 * (direct({})["slowdown"] - 1))
    assert curve["measured"][1] == pytest.approx(direct(FAR)["slowdown"])
    assert [citation["key"] for citation in result.citations] == ["pssm"]
    assert "![ms](mine-curve.png)" in (tmp_path / "out/mine.md").read_text()
    sealsim.report("out", "paper", style="paper")
    assert "Ms" not in PdfReader("paper/mine-curve.pdf").pages[0].extract_text()
    drawn = polars.read_csv("paper/mine-curve.csv")
    assert drawn.to_dict(as_series=False) == {
        "CXL link": ["near", "far"],
        "tight": pytest.approx(curve["measured"]),
    }
    swept = sealsim.sweep("mine.toml", "swept").to_frame().filter(label="tight")
    assert swept["slowdown"].to_list() == pytest.approx(curve["measured"])


@pytest.mark.parametrize(("share", "verdict"), [(1.1, "match"), (1.6, "near"), (3, "miss")])
def test_a_users_claim_is_judged(share, verdict):
    paper = math.ceil(share * 100 * (direct({})["slowdown"] - 1) * 100) / 100
    claim = f'[claims.cost]\nmeasures = ["cost"]\npaper = {paper}\nunit = "%"\ncause = "Why."'
    (judged,) = sealsim.reproduce(save(STUDY + claim), "out").document["claims"]
    assert (judged["verdict"], judged["note"]) == (verdict, "Why." * (verdict != "match"))


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ('"gpu.trace"', '"nv"', 1, "unknown workload 'nv'"),
        ('  "pssm",', '  "psm",', 4, "did you mean 'pssm'"),
        ('label = "tight"', 'lable = "tight"', 5, "did you mean 'label'"),
        ('label = "tight"', 'label = "pssm"', 5, "two schemes are called 'pssm'"),
        ("mac_cache", "mac_cash", 5, "did you mean 'security.mac_cache'"),
        ('"512B"', '["512B"]', 5, "must have one value here"),
        ('"security.mac_cache" = "512B"', '"salus.fetch_on_access" = false', 5, "changes nothing"),
        ('"900ns"', '"900 parsecs"', 11, "cxl.latency"),
        ('variant = "tight", stat = "se', 'variant = "tigth", stat = "se', 14, "mean 'tight'"),
        ('stat = "seconds"', 'stat = "secs"', 14, "'secs'"),
        ('stat = "seconds", ', "", 14, "lacks the field 'stat'"),
        ('form = "gain"', 'form = "gains"', 14, "did you mean 'gain'"),
        ('axis = "link"', 'axis = "lnik"', 15, "no axis 'lnik'"),
        (', axis = "link"', "", 8, "no measure follows this axis"),
        ('name = "curve"', 'name = "../curve"', 18, "part of a file's"),
        ('["curve"]', '["kurve"]', 20, "did you mean 'curve'"),
        ("lines = true", 'lines = "yes"', 21, "true or false"),
    ],
)
def test_an_error_names_its_line_before_anything_runs(old, new, line, message, tmp_path):
    assert STUDY.count(old) == 1
    with pytest.raises(InputError, match=f"^mine.toml: line {line}: .*{message}"):
        sealsim.reproduce(save(STUDY.replace(old, new)), "out")
    assert not (tmp_path / "out").exists()


def test_a_key_on_two_axes_of_a_sweep_is_refused():
    with pytest.raises(InputError, match=r"line 12: cxl\.latency is on two axes"):
        sealsim.sweep(save(f'{START}keys.cxl.latency = ["1ns", "2ns"]\n{LINKED}'), "out")


def test_a_study_does_not_write_over_a_users_file(tmp_path):
    (tmp_path / "mine.json").write_text("my notes")
    with pytest.raises(InputError, match=r"mine\.json: it exists"):
        sealsim.reproduce(save(STUDY), ".")


def test_a_cpus_program_may_skip_its_set_up(tmp_path):
    (tmp_path / "a.c").write_text(
        "volatile int n;\n"
        "__attribute__((noinline)) void prepare(void) { while (n < 99999) n++; }\n"
        "int main(void) { prepare(); return n != 99999; }\n"
    )
    text = 'workloads = ["a.c", { name = "a.c", skip = "prepare", label = "rest" }]'
    text += '\nschemes = "none"'
    whole, rest = sealsim.sweep(save(text), "out").to_frame()["instructions"]
    assert 0 < rest < whole - 3 * 99999
    with pytest.raises(InputError, match=r"line 1: skip names a function; warmup\.instructions"):
        sealsim.sweep(save(text.replace('"prepare"', "5000")), "out")
