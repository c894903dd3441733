"""`report`, and users' text in what sealsim writes."""

import base64
import copy
import csv
import io
import itertools
import json
import math
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
import sealsim
from conftest import V1
from sealsim import InputError, plotting
from sealsim.quantities import in_order
from sealsim.reports import cases, comparison, machines

NAMES = ["<script>alert(1)</script>", "=1+1", "$\\frac{$ \"&'"]
KERNEL = """-kernel name = {}
-grid dim = (1,1,1)
-block dim = (32,1,1)
-accelsim tracer version = 3
#BEGIN_TB
thread block = 0,0,0
warp = 0
insts = 3
0000 ffffffff 1 R4 LDG.E 1 R2 4 1 0x7f0000000000 4
0008 ffffffff 0 NOVEL 0 0
0010 ffffffff 0 EXIT 0 0
#END_TB
"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.links = set(), set(), []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.add(data)


def test_names_and_warnings_stay_text_in_every_file(tmp_path, capsys):
    for number, name in enumerate(NAMES):
        (tmp_path / f"kernel-{number}.traceg").write_text(KERNEL.format(name))
    (tmp_path / "kernelslist.g").write_text("".join(f"kernel-{n}.traceg\n" for n in range(3)))
    (tmp_path / "<b>.toml").write_text('extends = "v100"')
    workloads = ", ".join(f'{{ name = "kernelslist.g", label = {json.dumps(n)} }}' for n in NAMES)
    (tmp_path / "grid.toml").write_text(f'workloads = [{workloads}]\nmachines = "<b>.toml"')
    result = sealsim.sweep(tmp_path / "grid.toml", tmp_path / "out")

    assert [text.partition(" on <b>")[0] for text in result.warnings] == NAMES
    assert all("NOVEL (3)" in text for text in result.to_frame()["warnings"])
    assert capsys.readouterr().err == "".join(f"sealsim: warning: {w}\n" for w in result.warnings)
    assert result.to_frame("kernels")["kernel"][:3].to_list() == NAMES
    with (tmp_path / "out/kernels.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["kernel"] for row in rows[:3]] == [NAMES[0], "'=1+1", NAMES[2]]

    html, *pdfs = sealsim.report(tmp_path / "out", tmp_path / "r.html")
    page = Page(html)
    assert {*NAMES, *result.warnings} <= page.texts
    assert not {"script", "b"} & page.tags
    images = [link for link in page.links if not link.startswith("#")]
    assert len(images) == len(pdfs) == 4
    for image, pdf in zip(images, pdfs, strict=True):
        svg = ElementTree.fromstring(
            base64.b64decode(image.removeprefix("data:image/svg+xml;base64,"))
        )
        assert not [node for node in svg.iter() if node.tag.endswith("script")]
        assert re.fullmatch(r"r-b-[a-z-]+\.pdf", pdf.name)
        assert plotting.is_chart(pdf)
        assert b"/FontFile2" in pdf.read_bytes()


def result(workload, size, pssm, salus):
    """The stored result, as if from another run."""
    document = copy.deepcopy(sealsim.load(V1 / "run.json").document)
    document["workload"]["name"] = workload
    for run, slowdown in zip(document["runs"], (1, pssm, salus), strict=True):
        run["config"]["l2.size"] = size
        run["stats"] |= {"slowdown": slowdown, "seconds": slowdown}
        run |= {} if slowdown else {"error": "it failed", "stats": {}, "kernels": []}
    return document


def section(*documents):
    found = [case for n, it in enumerate(documents) for case in cases.cases(f"file {n}", it)]
    return machines.section(*comparison.compare(found))


def charts(*documents):
    blocks = section(*documents).blocks
    return {name: chart.series for block in blocks for name, chart in block.charts.items()}


def test_means_are_geometric_and_over_the_same_workloads():
    found = charts(
        *(result("a", "1MiB", 2, 1), result("b", "1MiB", 8, 4), result("c", "1MiB", 50, None)),
        *(result("a", "2MiB", 1, 1), result("b", "2MiB", 9, 2), result("c", "2MiB", 70, 70)),
    )
    assert found["slowdown"]["pssm"] == {
        "a": 2,
        "b": 8,
        "c": 50,
        "geometric mean": pytest.approx(4),
    }
    assert found["slowdown"]["salus"] == {"a": 1, "b": 4, "geometric mean": pytest.approx(2)}
    assert found["slowdown-by-l2.size"]["pssm"] == pytest.approx({"1MiB": 4, "2MiB": 3})
    assert found["slowdown-by-l2.size"]["salus"] == pytest.approx({"1MiB": 2, "2MiB": math.sqrt(2)})
    assert sum(part["b: pssm"] for part in found["time"].values()) == pytest.approx(8)
    assert sum(part["b: pssm"] for part in found["traffic"].values()) == pytest.approx(
        sealsim.load(V1 / "run.json").stats("pssm")["security.bytes"] / 1024
    )


def test_a_workload_named_like_the_mean_keeps_its_value():
    found = charts(result("geometric mean", "1MiB", 2, 1), result("b", "1MiB", 8, 4))
    expected = {"geometric mean": 2, "b": 8, "geometric mean of all": 4}
    assert found["slowdown"]["pssm"] == pytest.approx(expected)


def test_a_curve_runs_from_the_least_value_to_the_greatest():
    found = charts(*(result("a", size, 2, 1) for size in ("1MiB", "16MiB", "2MiB", "512KiB")))
    assert list(found["slowdown-by-l2.size"]["pssm"]) == ["512KiB", "1MiB", "2MiB", "16MiB"]
    assert in_order(["1/32", "1", "1/8", "1/16"]) == ["1/32", "1/16", "1/8", "1"]


def test_results_that_cannot_be_compared_are_refused():
    with pytest.raises(InputError, match="another result for a on machine under pssm"):
        charts(result("a", "1MiB", 2, 1), result("a", "1MiB", 3, 1))
    with pytest.raises(InputError, match="baseline is pssm in file 1, but none in file 0"):
        charts(result("a", "1MiB", 2, 1), result("b", "1MiB", 2, 1) | {"baseline": "pssm"})


@pytest.fixture
def swept(tmp_path):
    def swept(workloads, more=""):
        (file := tmp_path / "grid.toml").write_text(f"workloads = {workloads}\n{more}")
        return sealsim.sweep(file, tmp_path / "out").document

    return swept


def l2_axis(tiny="256KiB"):
    steps = f'steps.tiny.l2.size = "{tiny}"\nsteps.big.l2.size = "4MiB"'
    return f'schemes = "pssm"\n[axes.l2]\n{steps}'


def test_another_result_joins_the_step_whose_keys_it_has(swept):
    first = swept('{ a = "nw 32" }', l2_axis())
    joined = section(first, swept('{ b = "nw 48" }', 'schemes = "pssm"\nkeys.l2.size = "4MiB"'))
    (points,) = next(it.tables for it in joined.blocks if it.title == "Every point")
    assert {tuple(row[:2]) for row in points.rows} == {("a", "tiny"), ("a", "big"), ("b", "big")}
    assert "l2=tiny. Caution: that leaves out b," in joined.note
    for other in 'schemes = "shm"\nkeys.l2.size = "1MiB"', l2_axis("1MiB"):
        with pytest.raises(InputError, match=r"l2\.size is (1M|256K)iB in file"):
            section(first, swept('{ b = "nw 48" }', other))


def test_a_key_on_a_linked_axis_and_on_a_list_keeps_its_values(swept):
    def listed(sizes):
        return swept('{ a = "nw 32" }', f'schemes = "shm"\nkeys.l2.size = {sizes}')

    linked = swept('{ a = "nw 32" }', l2_axis())
    for documents in itertools.permutations([linked, listed(["4096KiB", "256KiB"])]):
        assert set(charts(*documents)["slowdown-by-l2"]["shm"]) == {"tiny", "big"}
    for documents in itertools.permutations([linked, listed(["256KiB", "1MiB"])]):
        with pytest.raises(InputError, match=r"l2\.size is 1MiB"):
            charts(*documents)


def test_one_value_spelt_two_ways_is_one_step(swept):
    listed = swept('{ a = "nw 32" }', 'schemes = "pssm"\nkeys.scale = ["1/32", "1/16"]')
    found = charts(listed, swept('{ b = "nw 32" }', 'schemes = "shm"\nkeys.scale = 0.03125'))
    assert found["slowdown"]["a"].keys() == {"pssm", "shm"}
    assert list(found["slowdown-by-scale"]["pssm"]) == ["1/32", "1/16"]


def test_programs_may_have_their_own_inputs_at_one_step(swept):
    def sized(name, small, large):
        steps = f"steps = {{ S.input.n = {small}, L.input.n = {large} }}"
        return swept(f'{{ {name} = "{name} {{n}}" }}', f'schemes = "pssm"\n[axes.size]\n{steps}')

    found = charts(sized("nw", 32, 48), sized("relu", 4096, 8192))
    assert found["slowdown"]["pssm"].keys() == {"nw", "relu", "geometric mean"}
    assert list(found["slowdown-by-size"]["pssm"]) == ["S", "L"]


def test_one_name_must_mean_one_thing(swept):
    def ours(workloads, variant):
        return swept(workloads, f'schemes.Ours = {{ {variant} }}\nmachines = "v100"')

    first = ours('{ a = "nw 32" }', 'name = "pssm"')
    for workloads, variant, message in (
        ('{ a = "nw 48" }', 'name = "pssm"', "workload a is nw 48 in file 1, but nw 32"),
        ('{ b = "nw 48" }', 'name = "naive"', "scheme Ours is naive in file 1, but pssm"),
        ('{ b = "nw 48" }', 'name = "pssm", keys.l2.latency = 9', "pssm with l2.latency=9 in"),
    ):
        with pytest.raises(InputError, match=message):
            section(first, ours(workloads, variant))


def test_a_run_that_a_sweep_also_has_counts_once(swept):
    grid = swept('{ a = "nw {length}" }', 'schemes = "pssm"\nkeys.input.length = [32, 48]')
    single = sealsim.run("nw", args=["48"], schemes="shm", output=io.StringIO())
    found = charts(single.document, grid)
    assert found["slowdown"]["a"].keys() == {"shm", "pssm"}
    assert found["slowdown-by-input.length"]["shm"] == {"48": single.stats("shm")["slowdown"]}
    named = swept('{ long = "nw 48", short = "nw 32" }', 'schemes = "pssm"')
    curve = "slowdown-by-input.length"
    assert charts(named, grid)[curve] == charts(grid)[curve]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text[:500], "is not JSON"),
        (lambda text: "[]", "not a JSON result"),
        (lambda text: "[" * 100_000, "not a JSON result"),
        (lambda text: text.replace('"schema": 1', '"schema": 2'), "install a newer sealsim"),
        (lambda text: text.replace('"slowdown": 1.0,', '"slowdown": NaN,'), "not a JSON result"),
        (lambda text: text.replace('"stats"', '"facts"'), "it lacks 'stats'"),
        (lambda text: text.replace('"command": "run"', '"command": "list"'), "has no runs"),
    ],
)
def test_a_bad_result_is_refused(edit, message, tmp_path):
    (tmp_path / "bad.json").write_text(edit((V1 / "run.json").read_text()))
    with pytest.raises(InputError, match=f"bad.json.*{message}"):
        sealsim.report(tmp_path / "bad.json", tmp_path / "r.html")
    assert [path.name for path in tmp_path.iterdir()] == ["bad.json"]


def test_a_report_opens_with_its_finding_and_the_cause(tmp_path):
    slow = result("b", "1MiB", 8, 4)
    plain, pssm, _ = (run["stats"] for run in slow["runs"])
    pssm["time.kernels_seconds"] = plain["time.kernels_seconds"] + 1
    pssm["time.copies_seconds"] = plain["time.copies_seconds"] + 3
    finding = section(result("a", "1MiB", 2, 1), slow).finding
    assert finding.startswith(
        "On machine, the geometric mean slowdown of 2 workloads is 2.00x under salus and 4.00x "
        "under pssm. Under pssm on b, where it differs most, 75% of the added time is in copies"
    )
    html, *_ = sealsim.report(V1 / "run.json", tmp_path / "r.html")
    assert re.search(r'</h1>\s*<p class="finding">On machine, the slowdown of', html.read_text())


def test_bars_carry_their_values_with_no_second_title_and_one_workload_has_no_mean():
    blocks = section(result("a", "1MiB", 2.5, 1.25)).blocks
    (chart,) = (block.charts["slowdown"] for block in blocks if block.title == "Slowdown")
    assert chart.series == {"a": {"pssm": 2.5, "salus": 1.25}}
    texts = re.findall("<!-- (.*) -->", plotting.draw(chart, "page", "svg")["svg"].decode())
    assert {"2.50", "1.25"} <= set(texts)
    assert not any("slowdown" in text.lower() or "mean" in text for text in texts)
