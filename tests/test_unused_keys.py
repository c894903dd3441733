"""Keys that cannot change a result."""

import json
import re

import pytest
import sealsim
from conftest import V1
from sealsim import InputError
from sealsim.experiments import Setup
from sealsim.simulator import Simulator

GPU, PMEM = V1 / "gpu.trace", V1 / "pmem.trace"
CATALOG = sealsim.catalog().document


@pytest.mark.parametrize(
    ("schemes", "setting", "advice"),
    [
        ("otp-private", "security.aes_latency=40", "of pssm, .*salus.*mean 'otp.aes_latency'"),
        ("salus", "security.minor_bits=3", "did you mean 'salus.minor_bits'"),
        ("otp-private", "otp.alpha=0.5", "it is a key of otp-dynamic, otp-batched"),
        ("pssm", "peer.bandwidth=9GB/s", "several GPUs.*mean 'pcie.bandwidth'"),
        ("pssm", "cxl.aes_rate=2", "needs cxl.enabled=true"),
        ("none", "security.mac_cache=4KiB", "under none"),
        ("cc", "cc.engine_clock=1GHz", "needs cc.cipher=engine"),
        ("cc-ideal", "cc.page_time=9us", "cryptography takes time"),
        ("anubis", "security.mac_cache=4KiB", "such as anubis-strict"),
        ("anubis", "pub.size=1MiB", "of thoth-wtsc"),
    ],
)
def test_a_key_that_changes_nothing_is_refused_with_what_was_meant(schemes, setting, advice):
    key, value = setting.split("=")
    is_pmem = schemes == "anubis"
    for command in sealsim.run, sealsim.crash if is_pmem else sealsim.attack:
        with pytest.raises(InputError, match=f"{key} changes nothing .*{advice}"):
            command(PMEM if is_pmem else GPU, schemes=schemes, settings={key: value})


def about_keys(result):
    return [text for text in result.warnings if "recorded on another machine" not in text]


def test_a_key_need_only_matter_to_one_scheme_or_to_the_baseline():
    how = {"schemes": "otp-private", "settings": {"otp.alpha": 0.1}}
    assert about_keys(sealsim.run(GPU, baseline="otp-dynamic", **how)) == []


def other_value(key, value):
    if " or " in key["expects"] and not key["expects"].startswith("a "):
        words = key["expects"].split(" or ")
        return next(word for word in words if word != str(value).lower())
    number, unit = re.fullmatch(r"(\d+)(.*)", str(value)).groups()
    can_halve = int(number) >= 8 and f", {value} to" not in key["expects"]
    return f"{int(number) // 2 if can_halve else int(number) * 2 or 1}{unit}"


@pytest.mark.parametrize("scheme", CATALOG["schemes"], ids=lambda scheme: scheme["name"])
def test_the_keys_that_are_called_unused_do_change_nothing(scheme):
    def setup(settings):
        return Setup(scheme["machine"], [scheme["name"]], settings, alone=True)

    def stats(settings):
        return Simulator().call("run", setup(settings).request(), trace, verify=False)[0]["stats"]

    trace = PMEM if scheme["boundary"] == "memory controller" else GPU
    (machine,) = (it for it in CATALOG["machines"] if it["name"] == scheme["machine"])
    keys = {key["name"]: key for key in machine["keys"] + scheme["keys"]}
    (config,) = setup({}).resolve().configs.values()
    unused = [entry["key"] for entry in setup(config).resolve().unused_keys]
    assert stats({name: other_value(keys[name], config[name]) for name in unused}) == stats({})


def test_a_sweep_refuses_a_key_only_if_it_matters_at_no_point(tmp_path):
    def sweep(lines):
        (tmp_path / "grid.toml").write_text(f"workloads = {json.dumps(str(GPU))}\n{lines}")
        return sealsim.sweep(tmp_path / "grid.toml", tmp_path / "out")

    axis = "keys.security.aes_latency = [40, 400]"
    with pytest.raises(InputError, match=r"grid.toml: .*did you mean 'otp.aes_latency'"):
        sweep(f'schemes = "otp-private"\n{axis}')
    links = 'schemes = "none"\nkeys.peer.latency = ["140ns", "1us"]'
    with pytest.raises(InputError, match="needs several GPUs"):
        sweep(links)
    assert about_keys(sweep(f"{links}\nkeys.gpus = [1, 2]")) == []
    (warning,) = about_keys(sweep(f'machines = ["v100", "graviton"]\n{axis}'))
    assert warning.startswith("on graviton, security.aes_latency changes nothing")


def test_a_machine_file_may_hold_keys_for_other_schemes(tmp_path):
    (file := tmp_path / "mine.toml").write_text(
        'extends = "v100"\nsecurity.aes_latency = 9\npeer.latency = "1us"\notp.pads = 2'
    )
    (warning,) = sealsim.run(GPU, machine=file, schemes="none").warnings
    assert warning.startswith(f"{file}: otp.pads changes nothing under none")
    assert sealsim.run(GPU, machine=file, schemes="otp-private").warnings == []
