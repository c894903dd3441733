"""Says why a scheme is slow: where its time and its traffic went, and what limits it."""

from collections.abc import Mapping

from sealsim.glossary import declared
from sealsim.quantities import size_text, time_text
from sealsim.results import Document

Stats = Mapping[str, float]

_KERNELS, _FAULTS = "kernels", "kernels with faults outstanding"
_TIMES = {
    "time.kernels_seconds": _KERNELS,
    "time.faults_seconds": _FAULTS,
    "time.copies_seconds": "copies",
    "time.host_seconds": "the host's calls",
}
LINK_TRAFFIC = "tags and counters on links"
VAULT_DATA = "vault: data"
_TRAFFIC = {
    "counter": "counters",
    "mac": "MACs",
    "tree": "tree nodes",
    "reencryption": "re-encryption",
    "link": LINK_TRAFFIC,
    "shadow": "shadow table",
    "pub": "partial updates",
    "wpq": "flushed WPQ",
    "vault": VAULT_DATA,
    "vault_address": "vault: addresses",
    "vault_mac": "vault: MACs",
    "metadata_flush": "flushed metadata caches",
}
#: A resource that is not here goes by its own name.
_RESOURCES = {
    "dram": "device memory",
    "cxl": "CXL memory",
    "issue": "SM issue",
    "aes_engine": "AES engine",
    "mac_engine": "MAC engine",
    "mac_engines": "MAC engines",
    "pcie_to_gpu": "PCIe to GPU",
    "pcie_to_host": "PCIe to host",
    "gpu_cipher": "GPU cipher",
    "nvm_banks": "NVM banks",
    "wpq": "WPQ",
    "fault_relay": "firmware's encryption of faults",
}
#: What doubling a resource must save for it to be called the bottleneck.
LEAST_GAIN = 0.05
_NOTICEABLE = 1.005
#: Over L2. The studies require as much.
_LEAST_FOOTPRINT = 4


def is_cpu(stats: Stats) -> bool:
    return declared("write_requests") in stats


def time_parts(run: Document) -> dict[str, float]:
    """Parts that sum to the run's `seconds`, or for ATHENA to its instructions."""
    stats = run["stats"]
    if declared("translation_instructions") in stats:
        added = {
            "translation": stats["translation_instructions"],
            "cryptography": stats["crypto_instructions"],
        }
        return {"the program": stats["instructions"] - sum(added.values())} | added
    if not is_cpu(stats):
        return {part: stats[name] for name, part in _TIMES.items() if declared(name) in stats}
    if not stats["instructions"]:
        return {"the drain": stats["seconds"]}
    writes = "writes to persist" if declared("nvm.writes") in stats else "the write queue"
    # Threads that wait for each other only pass on the causes of the ones that run.
    active = run["config"]["cores"] * stats["cycles"] - stats.get(
        declared("thread_stall_cycles"), 0
    )
    stalled = stats["persist_stall_cycles"] / max(active, 1)
    return {
        "running and reading": (1 - stalled) * stats["seconds"],
        f"waiting for {writes}": stalled * stats["seconds"],
    }


def traffic_parts(stats: Stats) -> dict[str, float]:
    """The kinds of `security.bytes` that there are any of."""
    parts = {
        part: stats.get(declared(f"security.{kind}_bytes"), 0) for kind, part in _TRAFFIC.items()
    }
    return {part: count for part, count in parts.items() if count}


def busiest(stats: Stats, prefix: str = "busy.") -> str:
    """As `device memory, 83%`, or nothing if all was idle."""
    shares = _shares(stats, prefix)
    name = max(shares, key=shares.__getitem__, default=None)
    return f"{resource_name(name)}, {shares[name]:.0%}" if name else ""


def busy_shares(stats: Stats) -> dict[str, float]:
    """Each resource's use in the whole run, or in its kernels if that is more."""
    whole, in_kernels = _shares(stats, "busy."), _shares(stats, "kernel_busy.")
    return {name: max(share, in_kernels.get(name, 0)) for name, share in whole.items()}


def is_slowed(run: Document) -> bool:
    return bool(run["stats"]["slowdown"] >= _NOTICEABLE)


def explain(run: Document, baseline: Document) -> str | None:
    """A few sentences, if the scheme is slower than its baseline."""
    stats, base = run["stats"], baseline["stats"]
    if not is_slowed(run):
        return None
    own, theirs = time_parts(run), time_parts(baseline)
    part = max(own, key=lambda name: own[name] - theirs[name])
    text = (
        f"{run['scheme']} adds {time_text(stats['seconds'] - base['seconds'])}, "
        f"with {time_text(own[part] - theirs[part])} more in {part}."
    )
    if not run.get("reliefs"):
        return text
    in_kernels = part in (_KERNELS, _FAULTS)
    name, what = ("kernel_seconds", "its kernels' time") if in_kernels else ("seconds", "its time")
    gains = {resource_name(it["resource"]): 1 - it[name] / stats[name] for it in run["reliefs"]}
    order = sorted(gains, key=gains.__getitem__, reverse=True)
    is_limited = gains[order[0]] >= LEAST_GAIN
    text += f" Bottleneck: {order[0]}." if is_limited else " None of these is a bottleneck."
    each = ", ".join(f"{resource} {round(100 * gains[resource])}%" for resource in order)
    return f"{text} What doubling each would save of {what}: {each}."


def size_notes(baseline: Document) -> list[str]:
    """Why a GPU program may be too small to say much of its machine."""
    stats, config = baseline["stats"], baseline["config"]
    if not stats.get(declared("launches")) or declared("sms") not in stats:
        return []
    notes = []
    footprint, l2 = stats["footprint_bytes"], stats["l2.bytes"]
    read = stats["dram.read_bytes"] + stats.get(declared("cxl.read_bytes"), 0)
    if footprint <= l2 or (stats["l2.hit_rate"] > 0.9 and read < footprint / 2):
        fits = "The program's data" if footprint <= l2 else "The data that the kernels use"
        notes.append(f"{fits} fits in L2 ({size_text(l2)}), which hides the cost of memory.")
    elif footprint < _LEAST_FOOTPRINT * l2:
        notes.append(
            f"Much of the program's data fits in L2 ({size_text(l2)} of {size_text(footprint)}), "
            "which hides part of the cost of memory."
        )
    sms = stats["sms"] * (config["gpus"] if config["peer.spread"] else 1)
    kernels = [kernel["stats"] for kernel in baseline["kernels"] if kernel["stats"]["launches"]]
    cycles = sum(own["kernel_cycles"] for own in kernels)
    used = sum(own["kernel_cycles"] * min(own["blocks"] / own["launches"], sms) for own in kernels)
    if used < cycles * sms / 2:
        notes.append(f"The kernels leave most SMs idle: they use {used / cycles:.0f} of {sms}.")
    if notes and config["scale"] * config["dram.channels"] >= 2:
        least = f"1/{config['dram.channels']}"
        notes.append(f"Use a larger input, or shrink the machine, down to --set scale={least}.")
    return notes


def _shares(stats: Stats, prefix: str) -> dict[str, float]:
    used = {name: share for name, share in stats.items() if name.startswith(prefix) and share}
    return {name.removeprefix(prefix): share for name, share in used.items()}


def resource_name(name: str) -> str:
    return _RESOURCES.get(name, name.replace("_", " "))
