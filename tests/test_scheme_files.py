"""Schemes that are TOML files."""

import json
import os
import shutil
from pathlib import Path

import pytest
import sealsim
from conftest import V1
from sealsim import InputError
from sealsim.experiments import Setup
from sealsim.simulator import Simulator
from sealsim.storage import PACKAGE

GPU, PMEM = V1 / "gpu.trace", V1 / "pmem.trace"
KEY = "security.aes_latency"
PLAIN = 'extends = "pssm"'


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")
    return name


def last_run(trace, **how):
    return sealsim.run(trace, **how).document["runs"][-1]


@pytest.mark.parametrize(
    ("trace", "base", "key", "value"),
    [
        (GPU, "pssm", KEY, 400),
        (GPU, "otp-shared", "otp.aes_latency", 400),
        (PMEM, "dolos-full", "anubis.stop_loss", 1),
    ],
)
def test_a_file_is_its_base_with_its_values(trace, base, key, value):
    write("mine.toml", f'\ufeffextends = "{base}"\r\n{key} = {value}\r\n')
    own = last_run(trace, schemes=Path("mine.toml"))
    same = last_run(trace, schemes=base, settings={key: value})
    assert own == same | {"scheme": "mine", "base": base}
    assert own["stats"] != last_run(trace, schemes=base)["stats"]


def test_a_value_comes_from_the_machine_then_each_file_then_the_settings():
    def values(*schemes, **settings):
        configs = Setup("machine.toml", schemes, settings, alone=True).resolve().configs
        return [config[KEY] for config in configs.values()]

    write("machine.toml", f'extends = "v100"\n{KEY} = 1')
    write("a b/first.toml", f"{KEY} = 2")
    write("a b/same.toml", 'extends = "first.toml"')
    write("a b/second.toml", f'extends = "same.toml"\n{KEY} = 3')
    schemes = ["pssm", "a b/first.toml", "a b/same.toml", "a b/second.toml"]
    assert values(*schemes) == [1, 2, 2, 3]
    assert values(*schemes, **{KEY: 4}) == [4] * 4


def test_a_file_goes_wherever_a_name_does():
    write("c++/é.toml", f"{KEY} = 400")
    write("c++/machine.toml", 'extends = "laegis"\nschemes = ["cc+é.toml"]')
    joined = Setup("laegis", ["cc + c++/é.toml"], baseline="c++/é.toml").resolve()
    assert (joined.baseline, joined.bases) == ("é", {"cc+é": "cc+pssm", "é": "pssm"})
    assert joined.configs["cc+é"][KEY] == 400
    assert Setup("c++/machine.toml").resolve().configs["cc+é"] == joined.configs["cc+é"]
    (run,) = sealsim.attack(GPU, schemes="c++/é.toml", trials=4).document["runs"]
    assert sum(tally["injected"] for tally in run["attacks"]) == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("security.aes_latncy = 4", f"mine.toml: pssm has no key .*did you mean '{KEY}'"),
        ("zzz = 4", "mine.toml: pssm has no key 'zzz'; 'sealsim show pssm' lists"),
        (f"{KEY} = -4", f"mine.toml: {KEY}=-4: expected"),
        ('extends = "psm"', "mine.toml: unknown scheme 'psm'; did you mean 'pssm'"),
        ('extends = "gone.toml"', "mine.toml: gone.toml: No such file"),
        ('extends = "mine.toml"', "mine.toml: extends goes round in a circle"),
        ("extends = 1", "mine.toml: extends must be"),
        ("\nextends", "mine.toml: line 2"),
    ],
)
def test_a_bad_file_is_refused_with_its_name(text, message):
    write("mine.toml", text)
    with pytest.raises(InputError, match=message):
        sealsim.run(GPU, schemes="mine.toml")
    with pytest.raises(InputError, match=message):
        sealsim.show("mine.toml")


@pytest.mark.parametrize(
    ("files", "schemes", "message"),
    [
        ({"x.toml": 'l2.size = "1MiB"'}, ["x.toml"], "no key 'l2.size'; it is a machine's"),
        ({"x.toml": 'schemes = ["pssm"]'}, ["x.toml"], "give it with -m"),
        ({"salus.toml": PLAIN}, ["salus.toml"], "would be called salus, but sealsim has"),
        ({"a+b.toml": PLAIN}, ["a+b.toml"], r"but \+ joins schemes"),
        ({"x.toml": PLAIN, "b/x.toml": PLAIN}, ["x.toml", "b/x.toml"], "would both be called x"),
        ({"x.toml": PLAIN}, ["x.toml+salus"], "compare them with -s x.toml -s salus"),
        ({"x.toml": 'extends = "none"'}, ["x.toml+cc"], "x is no protection at all"),
    ],
)
def test_files_that_do_not_fit_are_refused(files, schemes, message):
    for name, text in files.items():
        write(name, text)
    with pytest.raises(InputError, match=message):
        Setup(schemes=schemes).resolve()


def test_one_file_may_be_named_in_two_ways():
    write("x.toml", PLAIN)
    assert list(Setup(schemes=["x.toml", "./x.toml"]).resolve().configs) == ["none", "x"]


def test_keys_that_change_nothing_are_judged_by_the_base_and_the_files_values():
    write("mine.toml", 'extends = "cc-ideal"\ncc.page_time = "9us"')
    warnings = sealsim.run(GPU, schemes="mine.toml", settings={"cc.page_time": "9us"}).warnings
    assert any(text.startswith("mine.toml: cc.page_time changes nothing") for text in warnings)
    with pytest.raises(InputError, match="cryptography takes time"):
        sealsim.run(GPU, schemes="mine.toml", settings={"cc.page_time": "2.98us"})


def test_show_tells_a_scheme_file_from_a_machine_file():
    def kinds(text):
        return [item["kind"] for item in sealsim.show(write("x.toml", text)).document["items"]]

    assert kinds('extends = "salus"\nl2.size = "3MiB"') == ["machine"]
    assert kinds('extends = "salus"') == ["machine", "scheme"]
    assert kinds(f'description = "Slow"\n{KEY} = {{ value = 400, source = "a guess" }}') == [
        "scheme"
    ]
    (item,) = sealsim.show("x.toml").document["items"]
    (key,) = (key for key in item["keys"] if key["name"] == KEY)
    assert (item["name"], item["base"], item["summary"]) == ("x", "pssm", "Slow")
    assert (key["value"], key["source"]) == (400, "a guess")


def test_a_file_that_says_nothing_is_refused():
    write("x.toml", "# to do")
    with pytest.raises(InputError, match=r"x\.toml: it has no keys, and extends nothing"):
        Setup(schemes=["x.toml"]).resolve()


def test_a_bundled_file_is_registered_by_its_stem(tmp_path):
    (presets := tmp_path / "package/machines").parent.mkdir()
    presets.symlink_to(PACKAGE / "machines")
    shutil.copytree(PACKAGE / "schemes", tmp_path / "package/schemes")
    write("package/schemes/slow.toml", f"{KEY} = 400")
    write("mine.toml", 'extends = "slow"')
    listed = {it["name"]: it for it in json.loads(sealsim._core.catalog(presets))["schemes"]}
    assert listed["slow"]["base"] == "pssm"
    request = Setup(schemes=["slow", "mine.toml"], alone=True).request(presets=str(presets))
    configs = dict(Simulator().call("resolve", request)["configs"])
    assert configs["slow"][KEY] == configs["mine"][KEY] == 400


def test_a_sweep_notices_an_edit_of_what_a_file_extends():
    def sweep(latency):
        write("study/base.toml", f"{KEY} = {latency}")
        result = sealsim.sweep("study/grid.toml", "out")
        row = result.to_frame().row(-1, named=True)
        assert (row["scheme"], row["base"], row[f"config.{KEY}"]) == ("mine", "pssm", latency)
        return result.document["points"]["reused"], row["seconds"]

    write("study/mine.toml", 'extends = "base.toml"')
    write("study/grid.toml", f'workloads = {json.dumps(str(GPU))}\nschemes = "mine.toml"')
    (reused, seconds), again, edited = sweep(100), sweep(100), sweep(400)
    assert (reused, again) == (0, (2, seconds))
    assert edited == (1, last_run(GPU, schemes="study/mine.toml")["stats"]["seconds"])
    assert edited[1] > seconds


def test_no_output_replaces_a_scheme_file():
    write("base.toml", f"{KEY} = 100")
    write("mine.toml", 'extends = "base.toml"')
    os.link("base.toml", "alias.json")
    for result in sealsim.run(GPU, baseline="mine.toml"), sealsim.show("mine.toml"):
        with pytest.raises(InputError, match="it is an input of this command"):
            result.save("alias.json")
