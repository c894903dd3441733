"""`report --style paper`, and the papers to cite."""

import csv
import io
import itertools
import math
import re
import shutil

import matplotlib.style
import pytest
import sealsim
from conftest import ROOT, V1
from matplotlib.colors import to_rgb
from pypdf import PdfReader
from sealsim import InputError, citations, plotting
from sealsim.plotting import Chart, paper
from sealsim.reports import breakdowns, cases, comparison, exports
from sealsim.reports import paper as sections
from sealsim.reports.blocks import Table

GRID = """
workloads = ["gpu.trace", { name = "relu", size = "small", label = "=relu" }]
machines = ["machine.toml"]
schemes = [
  "pssm",
  "salus",
  { name = "pssm", label = "8_KiB & up", keys.security.mac_cache = "8KiB" },
]
keys.l2.latency = [200, 100]
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = shutil.copytree(V1, tmp_path_factory.mktemp("paper"), dirs_exist_ok=True)
    (folder / "grid.toml").write_text(GRID)
    sealsim.sweep(folder / "grid.toml", folder / "grid")
    sealsim.report(folder / "grid", folder / "paper", style="paper")
    return folder


def values(folder, figure):
    """By row, and then by column."""
    with (folder / f"paper/machine-{figure}.csv").open(newline="", encoding="utf-8") as file:
        (_, *columns), *rows = csv.reader(file)
    return {name: dict(zip(columns, map(float, row), strict=True)) for name, *row in rows}


def stats(folder, label, name, latency=200):
    """For each workload."""
    table = sealsim.load(folder / "grid").to_frame()
    return table.filter(table["set.l2.latency"] == latency, label=label)[name]


def test_each_figure_fits_a_column_or_a_page_and_has_fonts_but_no_title_or_key(folder):
    figures = sorted(folder.glob("paper/*.pdf"))
    wanted = {"ipc", "traffic", "traffic-by-workload", "energy", "ipc-by-l2-latency"}
    assert wanted <= {file.stem.removeprefix("machine-") for file in figures}
    for file in figures:
        (page,) = PdfReader(file).pages
        assert round(page.mediabox.width / 72, 2) in (3.33, 7)
        for font in page["/Resources"]["/Font"].values():
            assert "/FontFile2" in font["/DescendantFonts"][0].get_object()["/FontDescriptor"]
        text = page.extract_text()
        assert not re.search(r"[a-z0-9]\.[a-z]+_|l2\.|Where the|Sensitivity|pssm", text), file
        assert file.with_suffix(".csv").exists()
    curve = PdfReader(folder / "paper/machine-ipc-by-l2-latency.pdf").pages[0]
    assert "L2 latency (cycles)" in curve.extract_text()


def test_ipc_is_normalised_and_its_mean_geometric(folder):
    def ratios(latency):
        return stats(folder, "salus", "ipc", latency) / stats(folder, "none", "ipc", latency)

    found = {name: row["Salus"] for name, row in values(folder, "ipc").items()}
    first, second = ratios(200)
    expected = {"gpu.trace": first, "'=relu": second, "Geomean": math.sqrt(first * second)}
    assert found == pytest.approx(expected)
    curve = values(folder, "ipc-by-l2-latency")
    assert list(curve) == ["100", "200"]
    assert curve["100"]["Salus"] == pytest.approx(math.sqrt(ratios(100).product()))


def test_stacks_add_up_to_the_statistics(folder):
    data = stats(folder, "none", "dram.bytes") + stats(folder, "none", "cxl.bytes")
    traffic = 100 * stats(folder, "pssm", "security.bytes") / data
    assert sum(values(folder, "traffic")["PSSM"].values()) == pytest.approx(traffic.mean())
    energy = stats(folder, "salus", "energy.joules") / stats(folder, "none", "energy.joules")
    assert sum(values(folder, "energy")["Salus"].values()) == pytest.approx(energy.mean())


def test_tables_come_as_latex_in_which_a_users_text_stays_text(folder):
    lines = (folder / "paper/machine-ipc.tex").read_text().splitlines()
    assert r"Workload & PSSM & Salus & 8\_KiB \& up \\" in lines
    assert f"Geomean & {values(folder, 'ipc')['Geomean']['PSSM']:.3f} &" in lines[-3]
    text = exports.as_latex(Table(["a"], [[r"\input{x} 5% $"], ["[1]"]]))
    assert r"\textbackslash{}input\{x\} 5\% \$ \\" + "\n{[}1]" in text
    assert r"\ensuremath{\alpha} \ensuremath{\leq} 2" in exports.as_latex(Table(["α ≤ 2"], []))  # noqa: RUF001


def test_a_wide_table_has_upright_headings():
    for schemes, is_upright in (3, False), (10, True):
        table = Table(["Workload", *["Common Counters"] * schemes], [["nw", *["0.9"] * schemes]])
        assert (r"\rotatebox{90}{Common Counters}" in exports.as_latex(table)) == is_upright


def test_the_summary_says_which_mean_each_column_is(folder):
    lines = (folder / "paper/machine-summary.tex").read_text().splitlines()
    note = " ".join(line[2:] for line in lines if line.startswith("% "))
    assert "For IPC and time, it gives the geometric mean of gpu.trace, =relu." in note
    assert "For traffic and energy, it gives the arithmetic mean" in note


@pytest.mark.parametrize("top", [0.72, 1.3, 2.6, 130])
def test_nothing_is_cut_off_at_a_figures_edge(top):
    names = ("Anubis", "Dolos-Full", "Dolos-Partial", "Dolos-Post")
    series = {name: {"hashmap": top, "swap": top / 2, "Geomean": top / 2} for name in names}
    chart = Chart("", series, "Normalised IPC", reference=1, mean="Geomean")
    with matplotlib.style.context(paper.SETTINGS):
        (figure := paper.figure(chart)).savefig(io.BytesIO(), format="svg")
        figure.set_layout_engine("none")
        assert figure.get_tightbbox().x0 > -0.02


def test_negative_parts_of_a_stack_go_down_and_a_logarithmic_axis_gives_way_to_them():
    chart = Chart("", {"a": {"x": -2}, "b": {"x": 3}, "c": {"x": -1}}, "", kind="stacks", log=True)
    (axes,) = paper.figure(chart).axes
    assert [(bars[0].get_y(), bars[0].get_height()) for bars in axes.containers] == [
        (0, -2),
        (0, 3),
        (-2, -1),
    ]
    assert axes.get_yscale() == "linear"
    assert "has a linear axis" in next(plotting.cautions({"f": chart}, "paper"))


def test_letters_that_the_fonts_lack_are_named():
    chart = Chart("", {"漢 LÆGIS β ≤ Ж": {"x": 1}}, "")
    (caution,) = plotting.cautions({"f": chart}, "paper")
    assert "boxes for 漢, which" in caution


def test_the_parts_of_a_split_figure_have_one_scale(folder, monkeypatch):
    monkeypatch.setattr(sections, "MOST_STACKS", 4)
    (runs,) = comparison.compare(cases.cases("", sealsim.load(folder / "grid").document))
    charts = {
        name: it for block in sections.section(runs).blocks for name, it in block.charts.items()
    }
    parts = [charts[f"traffic-by-workload-{number}"] for number in (1, 2)]
    assert max(parts[0].ends()) != max(parts[1].ends())
    first, second = (paper.figure(part).axes[0].get_ylim() for part in parts)
    assert first == second


@pytest.mark.parametrize("kind", ["bars", "lines"])
def test_twelve_series_differ_in_grey(kind):
    chart = Chart("", {str(number): {"a": 1, "b": 2} for number in range(12)}, "", kind=kind)
    (axes,) = paper.figure(chart).axes

    def grey(colour):
        return sum(map(math.prod, zip(to_rgb(colour), (0.3, 0.59, 0.11), strict=True)))

    if kind == "bars":
        looks = [(bars[0].get_hatch(), grey(bars[0].get_facecolor())) for bars in axes.containers]
    else:
        looks = [((it.get_marker(), it._unscaled_dash_pattern), 0) for it in axes.lines]
    assert len(looks) == 12
    for (pattern, shade), (other_pattern, other_shade) in itertools.combinations(looks, 2):
        assert pattern != other_pattern or abs(shade - other_shade) > 0.15


def test_a_report_replaces_its_own_files_and_no_others(tmp_path, capsys):
    def report():
        return sealsim.report(V1 / "run.json", tmp_path, style="paper")

    assert report() == report()
    assert capsys.readouterr().err == ""
    (tmp_path / "machine-ipc.pdf").rename(tmp_path / "machine-ipc-2.pdf")
    (tmp_path / "machine-ipc.csv").unlink()
    report()
    assert "an earlier report left machine-ipc-2.pdf in" in capsys.readouterr().err
    (tmp_path / "references.bib").write_text("@misc{mine}")
    with pytest.raises(InputError, match=r"references\.bib: it exists"):
        report()


def test_a_result_names_the_papers_behind_its_schemes(folder, tmp_path):
    cited = sealsim.load(folder / "grid").document["citations"]
    assert [(it["key"], it["schemes"]) for it in cited] == [
        ("pssm", ["pssm"]),
        ("salus", ["salus"]),
    ]
    assert sealsim.load(V1 / "run.json").citations == cited
    assert "@inproceedings{salus," in (folder / "paper/references.bib").read_text()
    (file := tmp_path / "mine.toml").write_text('extends = "shm"')
    result = sealsim.run(V1 / "gpu.trace", machine="laegis", schemes=f"{file}+cc")
    assert {it["key"] for it in result.citations} == {"shm", "pssm", "laegis"}


def test_every_scheme_has_a_paper_and_sealsim_its_own_citation():
    for scheme in sealsim.catalog().document["schemes"]:
        assert bool(citations.of_runs([{"scheme": scheme["name"]}])) == (scheme["name"] != "none")
    assert f"\nversion: {sealsim.__version__}\n" in (ROOT / "CITATION.cff").read_text()


@pytest.mark.parametrize("machine", ["cpu-dram", "dolos"])
def test_a_cpus_figures_add_up_too(machine, tmp_path):
    scheme = "vault" if machine == "cpu-dram" else "anubis"
    result = sealsim.run(V1 / "pmem.trace", machine=machine, schemes=scheme)
    sealsim.report(result, tmp_path, style="paper")
    plain, own = result.stats("none"), result.stats(scheme)
    data = plain["dram.bytes"] if machine == "cpu-dram" else 64 * plain["nvm.requests"]
    for figure, expected in {
        "ipc": own["ipc"] / plain["ipc"],
        "time": own["slowdown"],
        "traffic": 100 * own["security.bytes"] / data,
        "energy": own["energy.joules"] / plain["energy.joules"],
    }.items():
        last = (tmp_path / f"{machine}-{figure}.csv").read_text().splitlines()[-1]
        assert 0 < sum(map(float, last.split(",")[1:])) == pytest.approx(expected), figure


def test_horuss_traffic_leaves_out_the_data_that_it_drains(tmp_path):
    sizes = {"l1.size": "16KiB", "l2.size": "32KiB", "llc.size": "64KiB"}
    result = sealsim.run("dirty-caches", machine="horus", schemes="horus-slm", settings=sizes)
    (runs,) = comparison.compare(cases.cases("", result.document))
    (parts,) = (own["horus-slm"] for own in breakdowns.traffic(runs).values())
    plain, own = result.stats("none"), result.stats("horus-slm")
    assert own["security.vault_bytes"] > 0
    added = 100 * (own["nvm.requests"] / plain["nvm.requests"] - 1)
    assert sum(parts.values()) == pytest.approx(added)


def test_athenas_instructions_are_not_called_time(tmp_path):
    def run(mode, added):
        stats = {"translation_instructions": added, "crypto_instructions": 0}
        stats |= {"instructions": 100 + added, "slowdown": 1 + added / 100}
        return {"mode": mode, "daes": False, "stats": stats}

    document = sealsim.load(V1 / "run.json").document
    document |= {
        "command": "athena run",
        "baseline": "off",
        "runs": [run("off", 0), run("mot", 50)],
    }
    page, *files = sealsim.report(sealsim.Result(document), tmp_path, style="paper")
    assert "100% of the added instructions are in translation" in page.read_text()
    texts = [PdfReader(it).pages[0].extract_text() for it in files if it.suffix == ".pdf"]
    assert ["Normalised instructions" in text for text in texts] == [True, True]
