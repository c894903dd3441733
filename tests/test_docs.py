"""Runs the manual's examples.

A `sh` block's `sealsim` lines run in order, in a folder for their page. A block with a file name
after its language is saved there first. To stay short, bundled workloads are small and campaigns
brief, and our own studies and lines marked `long` are only parsed. `make docs-check` runs all in
full.
"""

import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys

import polars as pl
import pytest
import reference
import sealsim
import typer
from conftest import PROGRAMS, ROOT, in_process
from sealsim.cli.app import app
from sealsim.reproduction.study import systems
from sealsim.workloads import bundled

IN_FULL = bool(os.environ.get("SEALSIM_LONG_EXAMPLES"))
CRATE_PAGE = ROOT / "docs/add-a-scheme.md"
TUTORIALS = ROOT / "docs/tutorials"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), ROOT / "athena/README.md"]
FIRMWARE = {
    "program.c": "int table[99];\nint main(void) { return table[7]++; }\n",
    "a.c": "int next(void);\nint main(void) { return next(); }\n",
    "b.c": "int count;\nint next(void) { return count++; }\n",
}


def blocks(page):
    """Each one's language, the rest of its first line, and its text."""
    return re.findall(r"^```(\w*) ?(.*)\n((?s:.*?))^```", page.read_text(), re.MULTILINE)


def follow(page, folder, run, in_full=IN_FULL):
    for language, name, text in blocks(page):
        if "." in name:
            small = text.replace('size = "default"', 'size = "small"')
            (folder / name).write_text(text if in_full else small)
        elif language == "python":
            exec(text, {})
        elif language == "sh":
            for line in text.splitlines():
                if line.startswith("sed "):
                    subprocess.run(shlex.split(line), check=True)
                for command in line.split(" && ") if line.startswith("sealsim ") else []:
                    try_command(shlex.split(command, comments=True)[1:], line, run, in_full)


def try_command(words, line, run, in_full):
    comment = line.partition("#")[2]
    is_our_study = words[0] == "reproduce" and not words[1].endswith(".toml")
    if not in_full and (is_our_study or "long" in comment):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context("", words).params.get("system", "all") in ["all", *systems()]
        return
    if not in_full and words[0] == "run" and words[1] in bundled():
        words += [] if {"--", "--size"} & set(words) else ["--size", "small"]
    for command, option in ("attack", "--trials"), ("crash", "--points"):
        if not in_full and words[0] == command and "exits with 1" not in comment:
            words += [option, "2"]
    assert run(words) == ("exits with 1" in comment), line


def run_here(words):
    if "cc" in words[:2]:
        return subprocess.call([sys.executable, "-m", "sealsim", *words])
    return in_process(*words)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page) and page != CRATE_PAGE and page.parent != TUTORIALS],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_a_pages_examples_work(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(PROGRAMS / "churn.cu", "app.cu")
    for name, text in FIRMWARE.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "big.tar").write_bytes(b"a tarball")
    shutil.copytree(ROOT / "examples", "examples")
    if "./app " in page.read_text():
        source = ROOT / "tests/pmem/programs/counter.c"
        subprocess.run(["gcc", source, "-o", "app", "-lpmemobj"], check=True)
    follow(page, tmp_path, run_here)


def follow_tutorial(name, folder, monkeypatch):
    """In an empty folder. Gives the result of each `run` and `attack`."""
    monkeypatch.chdir(folder)
    results = []

    def run(words):
        if words[0] not in ("run", "attack"):
            return in_process(*words)
        words += ["--json", "result.json"] * ("--json" not in words)
        status = in_process(*words)
        results.append(sealsim.load(words[words.index("--json") + 1]))
        return status

    follow(page := TUTORIALS / f"{name}.md", folder, run)
    promised = re.findall(r"`(\w+/[\w.-]+)`", page.read_text())
    assert any(name.endswith(".pdf") for name in promised)
    assert [name for name in promised if not (folder / name).is_file()] == []
    return results


def test_the_tutorial_on_a_models_cost(tmp_path, monkeypatch):
    (result,) = follow_tutorial("model", tmp_path, monkeypatch)
    plain, cc = result.stats("none"), result.stats("cc")
    assert plain["kernel_cycles"] == cc["kernel_cycles"]
    causes = pl.read_csv("causes/h100-causes.csv")
    assert causes["name"][:2].to_list() == ["Loading", "Launches"]
    added = (cc["seconds"] - plain["seconds"]) * 1e3
    assert causes["Added time (ms)"].sum() == pytest.approx(added)
    swept = sealsim.load("batches").to_frame().filter(scheme="cc")
    assert swept["launches"].max() == swept["launches"][0]
    assert swept["pcie.copy_bytes"][0] < swept["pcie.copy_bytes"][-1]


def test_the_tutorial_on_comparing_schemes(tmp_path, monkeypatch):
    follow_tutorial("compare", tmp_path, monkeypatch)
    traffic = pl.read_csv("figures/v100-traffic-by-workload.csv").filter(workload="bfs")
    ours, pssm = (traffic.filter(scheme=name)["Re-encryption"].item() for name in ("Ours", "PSSM"))
    assert ours > pssm
    # Small inputs fit in L2, where the schemes hardly differ.
    if IN_FULL:
        ipc = pl.read_csv("figures/v100-ipc.csv")
        assert ipc.filter(pl.col("Ours") < pl.col("PSSM"))["name"].to_list() == ["bfs"]


def test_the_tutorial_on_whether_a_scheme_holds(tmp_path, monkeypatch):
    verified, replayed, repaired = follow_tutorial("holds", tmp_path, monkeypatch)
    assert verified.stats("treeless")["security.bytes"] < verified.stats("pssm")["security.bytes"]

    def undetected(result, column):
        return set(result.to_frame().filter(pl.col("undetected") > 0)[column])

    assert undetected(replayed, "kind") == {"replay-data+mac+counter"}
    assert undetected(repaired, "scheme") == {"encrypt-only", "counterless", "treeless"}


def test_the_page_on_crates_works_as_it_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = []

    def run(words):
        keep = ["--json", "result.json"] * (words[0] in ("run", "attack"))
        status = subprocess.call([sys.executable, "-m", "sealsim", *words, *keep])
        results.extend([sealsim.load("result.json")] if keep else [])
        return status

    def seconds(result, scheme):
        return result.stats(scheme)["seconds"]

    follow(CRATE_PAGE, tmp_path, run, in_full=True)
    _, mechanism, attacked, unchecked, broken = results
    assert seconds(mechanism, "extents") < seconds(mechanism, "pssm")
    assert attacked.to_frame()["detected"].sum() > 0
    swept = sealsim.load("entries").to_frame().filter(scheme="extents")
    none, one, several = swept.filter(workload="spmv")["extents.hits"]
    assert 0 == none < one < several
    assert "The reads that needed no counter" in (tmp_path / "entries.html").read_text()
    fetched = swept.filter(workload="nw")["security.counter_bytes"][-1]
    assert unchecked.stats("extents")["security.counter_bytes"] < fetched
    assert "wrong_data" in [it["kind"] for it in broken.document["runs"][1]["findings"]]


def test_the_references_are_up_to_date():
    for path, text in reference.pages().items():
        assert path.read_text() == text, "run `make docs`"
    page = (ROOT / "docs/api.md").read_text()
    for name in sealsim.__all__:
        if inspect.isfunction(function := getattr(sealsim, name)):
            signature = inspect.signature(function)
            bare = [
                p.replace(default=p.empty, annotation=p.empty)
                for p in signature.parameters.values()
            ]
            assert f"`{name}{inspect.Signature(bare)}`" in page


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
