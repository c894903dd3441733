"""Finds a run's bottleneck by replaying it with twice as much of each busy resource."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from sealsim._core import InputError
from sealsim.diagnosis import busy_shares, is_cpu, is_slowed
from sealsim.glossary import declared
from sealsim.quantities import scaled
from sealsim.results import Document

_PCIE = {"pcie.bandwidth": 2, "pcie.transfer_setup": 0.5}
_FAULT_WORK = (
    "uvm.entry_time",
    "uvm.preparation",
    "uvm.service_time",
    "cc.sync_time",
    "cc.block_overhead",
)
_CPU_CIPHER = {"cc.page_time": 0.5, "cc.copy_bandwidth": 2, "cc.threads_bandwidth": 2}
_CALLS = ("launch", "copy", "memset", "event", "synchronize", "free")
#: For each resource of the `busy.` statistics, the factors on keys that double it.
_FACTORS: dict[str, dict[str, float]] = {
    "issue": {"sm.schedulers": 2},
    "dram": {"dram.clock": 2, "cxl.bandwidth_ratio": 0.5},
    "cxl": {"cxl.bandwidth_ratio": 2},
    "aes_engine": {"security.aes_engines": 2, "cxl.aes_rate": 2},
    "mac_engine": {"security.mac_width": 2},
    "pcie_to_gpu": _PCIE,
    "pcie_to_host": _PCIE,
    "peer_link": {"peer.bandwidth": 2},
    # More entries would not help Shared, which sends from one.
    "pad_buffers": {"otp.aes_latency": 0.5},
    "gpu_cipher": {"cc.gpu_bandwidth": 2},
    "application_thread": _CPU_CIPHER | {"host.staging_bandwidth": 2},
    "driver_thread": _CPU_CIPHER | dict.fromkeys(_FAULT_WORK, 0.5),
    "protected_calls": {f"cc.{call}_overhead": 0.5 for call in _CALLS},
    "nvm_banks": {"nvm.banks": 2},
    "wpq": {"wpq.entries": 2},
    "mac_engines": {"security.mac_latency": 0.5},
    "metadata_caches": {f"security.{kind}_cache": 2 for kind in ("counter", "mac", "tree")},
    "fault_relay": {"cc.fault_time": 0.5},
}
_MOST_BUSY = 3
#: Doubling what is idle more than this cannot gain much.
_LEAST_SHARE = 0.15
#: In sectors through L2 and memory. The replays of such a run take a few seconds in all.
_SMALL_RUN = 4_000_000

#: Gives the statistics of a run's scheme under a whole configuration.
Replay = Callable[[Document, Document], Document]


def is_small(run: Document) -> bool:
    stats = run["stats"]
    if is_cpu(stats):
        drained = stats.get(declared("drain.blocks"), 0)
        return bool(stats["instructions"] < 10 * _SMALL_RUN and drained <= 10_000)
    moved = stats["footprint_bytes"] + stats["security.bytes"]
    return bool(stats["l2.accesses"] + moved / 32 < _SMALL_RUN)


def measure(runs: list[Document], replay: Replay) -> None:
    """Gives each run that is slowed its `reliefs`."""

    def attempt(run: Document, resource: str, settings: Document) -> Document | None:
        try:
            stats = replay(run, run["config"] | settings)
        except InputError:
            # A key is at its limit.
            return None
        times = {name: stats[name] for name in ("seconds", "kernel_seconds") if name in stats}
        return {"resource": resource, "settings": settings} | times

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        pending = [
            (run, [pool.submit(attempt, run, *trial) for trial in _trials(run).items()])
            for run in runs
            if is_slowed(run)
        ]
        try:
            for run, futures in pending:
                run["reliefs"] = [found for future in futures if (found := future.result())]
        finally:
            pool.shutdown(cancel_futures=True)


def _trials(run: Document) -> dict[str, Document]:
    stats, config = run["stats"], run["config"]
    shares = busy_shares(stats)
    busy = sorted(shares, key=shares.__getitem__, reverse=True)
    resources = [name for name in busy if name in _FACTORS and shares[name] >= _LEAST_SHARE]
    # These two cost time without being busy.
    others = ["metadata_caches"] * bool(stats["security.bytes"])
    others += ["fault_relay"] * bool(stats.get(declared("uvm.relayed_faults")))
    trials: dict[str, Document] = {}
    for resource in [*resources[:_MOST_BUSY], *others]:
        factors = _FACTORS[resource].items()
        settings = {key: scaled(config[key], factor) for key, factor in factors if key in config}
        if (
            any(settings[key] != config[key] for key in settings)
            and settings not in trials.values()
        ):
            trials[resource] = settings
    return trials
