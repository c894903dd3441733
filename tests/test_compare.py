"""`compare`, on a small trace."""

import json

import pytest
import sealsim
from conftest import V1, in_process
from sealsim import baselines, protection

GPU = V1 / "gpu.trace"


def unprotected(result):
    return {run["scheme"]: run["unprotected"] for run in result.document["runs"]}


def test_each_baseline_has_its_costs_and_its_measured_gaps(tmp_path, capsys):
    file = tmp_path / "all.json"
    assert in_process("compare", GPU, "--json", file) == 0
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 100
    result = sealsim.load(file)
    assert unprotected(result) == dict.fromkeys(baselines.SCHEMES, "nothing found") | {
        "none": "snooping, tampering, splicing, replay",
        "encrypt-only": "tampering, splicing, replay",
        "counterless": "replay",
    }
    assert result.stats("pssm") == sealsim.run(GPU, machine="v100").stats("pssm")
    (row,) = (line for line in lines if line.startswith("pssm "))
    assert f"{result.stats('pssm')['energy.joules'] * 1e6:.1f} uJ" in row
    assert result.to_frame()["unprotected"].to_list() == list(unprotected(result).values())
    sealsim.report(file, tmp_path / "page.html")
    assert "tampering, splicing, replay" in (tmp_path / "page.html").read_text()


def test_a_scheme_is_judged_by_what_it_does_and_not_by_its_name(tmp_path, monkeypatch):
    monkeypatch.setattr(baselines, "SCHEMES", ["pssm"])
    scheme = tmp_path / "mine.toml"
    # Caches this large would hide every replay, if the probe did not shrink them.
    roomy = 'security.mac_cache = "1MiB"'
    for base, gaps in ("pssm", "nothing found"), ("counterless", "replay"):
        scheme.write_text(f'extends = "{base}"\n{roomy}')
        result = sealsim.compare(GPU, schemes=[scheme, "pssm"])
        assert (unprotected(result)["mine"], result.failures) == (gaps, [])


def test_the_machines_other_adversaries_count_too(monkeypatch):
    monkeypatch.setattr(baselines, "SCHEMES", ["pssm"])
    found = unprotected(sealsim.compare(GPU, machine="h100", schemes="cc+pssm"))
    assert (found["pssm"], found["cc+pssm"]) == ("anything on PCIe", "nothing found")


def test_the_baselines_refuse_persistent_memory():
    with pytest.raises(sealsim.InputError, match="protects volatile memory or a GPU"):
        sealsim.compare("hashmap", machine="dolos")


def test_a_campaign_that_cannot_run_is_no_clean_one(monkeypatch, tmp_path):
    monkeypatch.setattr(baselines, "SCHEMES", ["pssm"])
    monkeypatch.setitem(protection._SMALL_MACHINE, "l2.sets", 3)
    assert in_process("compare", GPU, "--json", tmp_path / "kept.json") == 1
    runs = json.loads((tmp_path / "kept.json").read_text())["runs"]
    assert [run["unprotected"] for run in runs] == ["not tested"] * 2
