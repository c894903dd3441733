"""The machinery of `reproduce`. The studies themselves are too long for the tests."""

import io
import json
import re

import pytest
import sealsim
from conftest import in_process
from sealsim.overwrites import Files
from sealsim.reproduction import claims, study
from sealsim.reproduction.earlier import differences, read_claims
from sealsim.reproduction.run import check_study


@pytest.mark.parametrize(
    ("paper", "ours", "kind", "unit", "effect", "verdict"),
    [
        ("1.66", 1.50, "headline", "x", None, "match"),
        ("1.66", 1.45, "headline", "x", None, "near"),
        ("1.66", 1.30, "headline", "x", None, "miss"),
        ("19.5", -19.5, "headline", "%", None, "miss"),
        ("0.13", 0.16, "headline", "x", "inverse", "match"),
        ("0.13", 0.25, "headline", "x", "inverse", "miss"),
        ("47.79", 70, "headline", "%", "remainder", "near"),
        ("17.71", 33.93, "trend", "%", "remainder", "miss"),
        ("5.51", 5.5078, "exact", "KiB", None, "match"),
        ("5.51", 5.504, "exact", "KiB", None, "miss"),
    ],
)
def test_a_verdict_compares_effects(paper, ours, kind, unit, effect, verdict):
    assert claims.verdict(paper, ours, kind, unit, effect) == verdict


@pytest.mark.parametrize("system", study.systems())
def test_a_study_answers_each_of_its_papers_claims_with_keys_that_matter(system):
    loaded = study.load(system)
    assert set(loaded.claims) == {row["id"] for row in study.published(system)}
    written = loaded.plan.root.value
    causes = {claim.get("cause", "") for claim in written["claims"].values()}
    assert {cause for cause in causes if " " not in cause} - {""} == set(written.get("causes", {}))
    for size in "quick", "default", "full":
        check_study(loaded, size, False, Files())


def salus_with(workloads, folder, *edits):
    """Our own study of Salus, as a user would copy it and give it other workloads."""
    text = (study.FOLDER / "salus.toml").read_text()
    text = re.sub(r"(?s)(?<=\[sizes.quick.workloads\]\n).*?\n\n", f"{workloads}\n\n", text)
    for pattern, replacement in edits:
        text, count = re.subn(pattern, replacement, text)
        assert count
    (file := folder / "salus.toml").write_text(text)
    return file


def test_a_small_study_writes_its_results_and_is_checked(tmp_path, capsys):
    workloads = 'nw = "nw 64"\nmore = "nw 96"'
    figures = (r'(?s)\[\[figures\]\]\nname = "(?!fig10).*?\n\n', "")
    file = salus_with(workloads, tmp_path, figures, (r"at_least = .*", "at_least = 0"))

    def reproduce(*more):
        status = in_process("reproduce", file, "--quick", "-o", tmp_path / "out", *more)
        return status, capsys.readouterr().err

    first = tmp_path / "first.json"
    assert reproduce("--json", first) == (0, "")
    names = {"points", "salus.json", "salus.md", "salus-fig10.pdf", "salus-fig10.png"}
    assert {path.name for path in (tmp_path / "out").iterdir()} == names

    raw, document = (json.loads(path.read_text()) for path in (tmp_path / "out/salus.json", first))
    ipc = {
        (run["scheme"], run["command"][1]): run["stats"]["ipc"]
        for run in raw["runs"]
        if "pssm.free_moves" not in run["settings"]
    }
    product = ipc["salus", "64"] / ipc["pssm", "64"] * ipc["salus", "96"] / ipc["pssm", "96"]
    found = {claim["id"]: claim for claim in document["claims"]}
    assert found["salus.ipc_gain"]["measured"] == pytest.approx(100 * (product**0.5 - 1))
    assert found["salus.mac_sector"]["verdict"] == "match"
    assert found["salus.gain_by_capacity"]["verdict"] == "not-run"

    assert in_process("report", tmp_path / "out", "-o", tmp_path / "r.html") == 0
    assert "salus.ipc_gain" in (tmp_path / "r.html").read_text()
    assert (tmp_path / "r-salus-fig10.pdf").exists()

    assert reproduce("--check", first) == (0, "")
    found["salus.ipc_gain"]["measured"] += 0.01
    first.write_text(json.dumps(document))
    status, message = reproduce("--check", first)
    assert status == 1
    assert "salus.ipc_gain is now" in message
    gone = [found["salus.mac_sector"] | {"id": name} for name in ("salus.gone", "other.gone")]
    first.write_text(json.dumps(document | {"claims": gone}))
    assert re.findall(
        r"(\S+) is only in", " ".join(differences(raw["claims"], read_claims(first)))
    ) == ["salus.gone"]
    first.write_text("[]")
    assert reproduce("--check", first)[0] == 2

    salus_with(workloads, tmp_path, figures)
    status, message = reproduce()
    assert status == 1
    assert "out of proportion" in message


def test_a_headline_has_the_range_of_its_assumed_values(tmp_path):
    also = {"no CXL latency": {"cxl.latency": "0ps"}, "longer": {"input.length": 112}}
    (file := tmp_path / "mine.toml").write_text("""
        workloads.nw = "nw {length}"
        machines = "salus"
        keys = { scale = "1/32", repairs = false, input.length = 96 }
        measures.gain = { variant = "salus", stat = "ipc", over = "pssm", form = "gain" }

        [ranges]
        skip = ["energy.", "security.", "salus.", "pssm.", "host.", "pcie.", "l2.preload"]
        also."no CXL latency" = { cxl.latency = "0ps" }
        also.longer = { input.length = 112 }
    """)
    (gain,) = sealsim.reproduce(file, tmp_path / "out").document["claims"]

    def expected(settings, length=96):
        settings = {"scale": "1/32", "repairs": False} | settings
        how = {"machine": "salus", "settings": settings, "output": io.StringIO()}
        result = sealsim.run("nw", args=[str(length)], **how)
        return 100 * (result.stats("salus")["ipc"] / result.stats("pssm")["ipc"] - 1)

    keys = ("cxl.aes_rate", "cxl.concurrent_fills", "cxl.latency")
    labels = {f"{key} {change}" for key in keys for change in ("halved", "doubled")}
    under, usual = gain["under"], expected({})
    assert set(under) == labels | set(also)
    assert under["cxl.aes_rate halved"] == pytest.approx(expected({"cxl.aes_rate": 0.5}))
    assert under["no CXL latency"] == pytest.approx(expected(also["no CXL latency"]))
    assert under["longer"] == pytest.approx(expected({}, 112))
    assert gain["repaired"] == pytest.approx(expected({"repairs": True}))
    assert gain["repaired"] != pytest.approx(usual)
    assert gain["range"] == [min(under.values()), max(under.values())]
    moved = abs(under[gain["moved_most_by"]] - usual)
    assert moved == pytest.approx(max(abs(end - usual) for end in gain["range"]))
