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
        (', over = "none"', "", 14, "a gain is that of a ratio"),
        ('form = "gain"', "workloads = []", 14, "names none"),
        ('form = "gain"', "parts = 3", 14, "needs a {} in stat"),
        ('"gpu.trace"', '{ name = "gpu.trace", label = "_a" }', 14, "cost needs workloads"),
        ("lines = true", "[ranges]\nalso.repairs.l2.latency = 9", 22, "called 'repairs'"),
    ],
)
def test_an_error_names_its_line_before_anything_runs(old, new, line, message, tmp_path):
    assert STUDY.count(old) == 1
    with pytest.raises(InputError, match=f"^mine.toml: line {line}: .*{message}"):
        sealsim.reproduce(save(STUDY.replace(old, new)), "out")
    assert not (tmp_path / "out").exists()


PAIR = """
workloads = { a = "gpu.trace", b = "relu 4096", _a = "nw 32" }
machines = "machine.toml"
keys.l2.latency = [200, 100, 400]
[measures]
curve = { variant = "none", stat = "kernel_cycles", axis = "l2.latency" }
"""


def study(text):
    return sealsim.reproduce(save(PAIR + text), "out").document["studies"][0]


def test_the_least_cut_is_the_least_and_a_trend_ascends():
    cut = 'variant = "salus", over = "pssm", stat = "security.bytes", form = "cut"'
    found = study(f"""
        least = {{ {cut}, reduce = "min" }}
        most = {{ {cut}, reduce = "max" }}
        [[trends]]
        text = "A slower L2 costs cycles"
        measures = "curve"
        direction = "rises"
    """)
    least, most = (found["measures"][name][""] for name in ("least", "most"))
    assert [least["overall"], most["overall"]] == sorted(set(least["workloads"].values()))
    assert found["trends"][0]["verdict"] == "holds"


def test_a_stacks_mean_adds_up_and_workloads_stay_apart():
    share = 'variant = "pssm", over_stat = "security.bytes", workloads = ["a", "b", "_a"]'
    kinds = ["counter", "mac", "tree", "reencryption"]
    text = "".join(
        f'{k} = {{ {share}, stat = "security.{k}_bytes", label = "{k}" }}\n' for k in kinds
    )
    found = study(
        f'{text}[[figures]]\nname = "f"\ny_label = ""\nstacked = true\nmeasures = {kinds}'
    )
    parts = found["figures"][0]["series"].values()
    sums = {group: sum(part[group] for part in parts) for group in next(iter(parts))}
    assert sums == pytest.approx({"a": 1, "b": 1, "_a": 1, "mean": 1})


def test_zeros_that_spoil_a_measure_are_explained():
    found = study(
        """
        some = { variant = "pssm", stat = "l1.hit_rate", workloads = ["a", "b"] }
        empty = { variant = "none", stat = "seconds", over_stat = "security.bytes" }
    """
    )
    assert "the measure some is 0 on" in found["warnings"][-2]
    assert found["claims"][-1]["note"] == "Its divisor is always 0."


def test_a_claim_has_its_measures_unit_and_energy_has_its_range():
    found = study("""
        energy = { variant = "pssm", stat = "energy.joules", over = "none", workloads = "a" }
        [claims]
        energy = { measures = "energy", paper = 1 }
        [ranges]
        skip = ["c", "d", "h", "l", "p", "s"]
    """)
    (claim,) = found["claims"]
    assert claim["unit"] == "x"
    assert claim["under"]["energy.link_bit doubled"] != pytest.approx(claim["measured"])


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ('axis = "link", label = "b" }', "follow different axes"),
        ('axis = "l2.latency", form = "percent", minus = "curve" }', "only one of this and curve"),
    ],
)
def test_measures_that_do_not_go_together_are_refused(more, message):
    figure = '[[figures]]\nname = "f"\ny_label = ""\nmeasures = ["curve", "other"]'
    with pytest.raises(InputError, match=message):
        study(f'other = {{ variant = "none", stat = "seconds", {more}\n{figure}{LINKED}')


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
