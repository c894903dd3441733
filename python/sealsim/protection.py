"""Measures what a scheme does not protect against.

A short campaign attacks a small program on a shrunken copy of the machine, so it takes seconds
whatever the user's own program is.
"""

import io
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from sealsim._core import InputError
from sealsim.cache import cache_folder, cached, digest
from sealsim.experiments import Resolved, Setup
from sealsim.inputs import CPU_CORES, Workload
from sealsim.recording import record
from sealsim.results import Document
from sealsim.simulator import build_digest

#: It has copies both ways, data that is only read, and scattered writes that are made twice.
_MEMORY_PROBE = Workload("spmv", ("2048", "8", "2"), None, None)
#: Elsewhere no cache needs to overflow, and most trials run to the end of a kernel.
_OTHER_PROBE = Workload("spmv", ("512", "1", "2"), None, None)
_CPU_PROBE = Workload("swap", size="small")
TRIALS = 200

#: Small enough that the probe's data keeps leaving the chip and coming back.
_SMALL_MACHINE = {
    "sm.count": 2,
    "l1.size": "4KiB",
    "l1.sets": 4,
    "l1.unified": False,
    "l2.size": "4KiB",
    "l2.sets": 4,
    "l2.slices_per_channel": 2,
    "dram.channels": 2,
    "sample.kernels": "",
    "sample.launches": "",
}
_SMALL_CPU = {"cores": 1, "warmup.instructions": 0} | {
    f"{cache}.{key}": value
    for cache in ("l1", "l2", "llc")
    for key, value in (("size", "2KiB"), ("ways", 2))
}
#: Likewise for its metadata, by the patterns of a scheme's keys.
_SMALL_CACHES = {r"security\.(counter|mac|tree)_cache": "256B", r"security\.\w+_ways": 2}
_MOST_GPUS = 3

#: For each `threat.` key, the words for where that adversary is.
_PLACES = {"memory": "", "pcie": " on PCIe", "peer": " between GPUs", "driver": " by the driver"}
_FINDINGS = {"plaintext": "snooping", "pad_reuse": "pad reuse"}
_METHODS = {
    "spoof": "tampering",
    "tamper": "tampering",
    "splice": "splicing",
    "swap": "splicing",
    "replay": "replay",
    "reorder": "reordering",
    "drop": "dropping",
    "redirect": "redirection",
    "forge-ack": "forged acknowledgements",
}
#: The kinds of attack on memory and on links. The others are the driver's.
_KIND = re.compile(
    rf"({'|'.join(_METHODS)})-(?:data[a-z+]*|mac|counter|tree|mapping|link|bounce-buffer)"
)


def threats(config: Mapping[str, object]) -> list[str]:
    """Memory is what the baselines are for, so it is attacked even if the machine trusts it."""
    return [name for name in _PLACES if name == "memory" or config.get(f"threat.{name}")]


def campaign(alone: Setup, resolved: Resolved, name: str, threat: str) -> Document:
    """Attacks in one place. `alone` has only the scheme that `resolved` calls `name`."""
    simulator = resolved.simulator
    config = resolved.configs[name]
    request = replace(alone, settings={**alone.settings, **_shrunken(config, threat)}).request()
    small = simulator.call("resolve", request)
    base = resolved.base(name)
    on_gpu = _MEMORY_PROBE if threat == "memory" else _OTHER_PROBE
    workload = _CPU_PROBE if CPU_CORES in small["device"] else on_gpu
    with record(workload, small["device"], io.StringIO()) as probe:

        def attack(file: Path) -> None:
            if probe.failures or not probe.trace:
                raise InputError("; ".join(probe.failures))
            (run,) = simulator.call("attack", request, probe.trace, trials=TRIALS)
            file.write_text(json.dumps({part: run[part] for part in ("attacks", "findings")}))

        code = build_digest(simulator.for_code(base).crates)
        key = digest(code, base, small["configs"], probe.summary.get("hash"), TRIALS)
        file = cached(cache_folder("probes") / f"{key}.json", attack)
    return {"threat": threat, **json.loads(file.read_text())}


def summary(campaigns: list[Document]) -> str:
    """What got through, in plain words."""
    phrases = []
    for own in campaigns:
        place = _PLACES[own["threat"]]
        gaps = _gaps(own)
        is_exposed = "snooping" in gaps or "attacks" in gaps
        if place and is_exposed and not any(tally["detected"] for tally in own["attacks"]):
            phrases.append(f"anything{place}")
        elif gaps:
            phrases.append(", ".join(gaps) + place)
        if not own["attacks"]:
            phrases.append(f"not tested{place}")
    return "; ".join(phrases) or "nothing found"


def faults(campaign: Document) -> list[str]:
    """What went wrong with no adversary."""
    return [each["example"] for each in campaign["findings"] if each["kind"] not in _FINDINGS]


def _shrunken(config: Document, threat: str) -> Document:
    caches = {
        key: value
        for key in config
        for pattern, value in _SMALL_CACHES.items()
        if re.fullmatch(pattern, key)
    }
    if "gpus" not in config:
        return _SMALL_CPU | caches
    untrusted = {f"threat.{name}": name == threat for name in _PLACES}
    return {**_SMALL_MACHINE, **caches, **untrusted, "gpus": min(config["gpus"], _MOST_GPUS)}


def _gaps(campaign: Document) -> list[str]:
    found = {_FINDINGS.get(finding["kind"]) for finding in campaign["findings"]}
    kinds = [_KIND.fullmatch(tally["kind"]) for tally in campaign["attacks"] if tally["undetected"]]
    found |= {_METHODS[kind[1]] for kind in kinds if kind}
    gaps = [
        word for word in dict.fromkeys([*_FINDINGS.values(), *_METHODS.values()]) if word in found
    ]
    return gaps + ["attacks"] * (campaign["threat"] == "driver" and None in kinds)
