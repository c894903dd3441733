"""A run's time, traffic and energy in their parts, each against a reference run."""

from collections.abc import Callable
from math import hypot

from sealsim import diagnosis, estimates
from sealsim.glossary import declared
from sealsim.quantities import magnitude
from sealsim.reports.comparison import Comparison
from sealsim.results import Document

Parts = dict[str, float]
#: By workload, and then by scheme.
Breakdown = dict[str, dict[str, Parts]]
_MEMORY_BYTES = ("dram.bytes", "cxl.bytes")
_ENERGY = {
    "transfer": "memory transfers",
    "activation": "row activations",
    "nvm_read": "NVM reads",
    "nvm_write": "NVM writes",
    "link": "links",
    "aes": "AES",
    "mac": "MACs",
    "metadata_cache": "metadata caches",
}


def time(runs: Comparison) -> Breakdown:
    """The parts sum to the slowdown."""

    def parts(run: Document, _: dict[str, Document]) -> Parts:
        slowdown = run["stats"].get(declared("slowdown"))
        own = diagnosis.time_parts(run) if slowdown else {}
        return _over(own, sum(own.values()) / slowdown) if own else {}

    return _each(runs, parts)


def traffic(runs: Comparison) -> Breakdown:
    """In per cent of the traffic in memory that there would be with no protection."""

    def parts(run: Document, others: dict[str, Document]) -> Parts:
        plain = others.get("none")
        if plain is None or run is plain or declared("security.bytes") not in run["stats"]:
            return {}
        own = diagnosis.traffic_parts(run["stats"])
        # Horus writes this in place of the data's own writes, which the divisor counts.
        own.pop(diagnosis.VAULT_DATA, None)
        # A scheme that adds none still has its row.
        return _over(own or {"": 0}, _memory_bytes(plain) / 100)

    return _each(runs, parts)


def energy(runs: Comparison) -> Breakdown:
    """The parts sum to the energy over the baseline's."""

    def parts(run: Document, others: dict[str, Document]) -> Parts:
        own = {
            name.removeprefix("energy.").removesuffix("_joules"): joules
            for name, joules in run["stats"].items()
            if name.startswith("energy.") and name.endswith("_joules")
        }
        kinds = [*(kind for kind in _ENERGY if kind in own), *sorted(own.keys() - _ENERGY.keys())]
        named = {_ENERGY.get(kind, kind.replace("_", " ")): own[kind] for kind in kinds}
        base = others.get(runs.baseline, {"stats": {}})["stats"]
        return _over(named, base.get(declared("energy.joules"), 0))

    return _each(runs, parts)


def kinds(breakdown: Breakdown) -> list[str]:
    """The parts that any run has some of."""
    every = [parts for own in breakdown.values() for parts in own.values()]
    names = dict.fromkeys(name for parts in sorted(every, key=len, reverse=True) for name in parts)
    return [name for name in names if any(parts.get(name) for parts in every)]


def shared(breakdown: Breakdown) -> list[str]:
    """The workloads that have a result under every scheme."""
    schemes = {scheme for own in breakdown.values() for scheme in own}
    return [workload for workload, own in breakdown.items() if own.keys() == schemes]


def means(breakdown: Breakdown) -> dict[str, Parts]:
    """By scheme, over `shared`. They are arithmetic, so that the parts still sum to the whole."""
    workloads = [breakdown[name] for name in shared(breakdown)]
    return {
        scheme: {
            kind: sum(own[scheme].get(kind, 0) for own in workloads) / len(workloads)
            for kind in kinds(breakdown)
        }
        for scheme in (workloads[0] if workloads else ())
    }


def error_of_mean(runs: Comparison, found: Breakdown, scheme: str, name: str) -> float:
    """Of the sum of `means`, whose parts divide the statistic `name`."""
    errors = []
    for workload in shared(found):
        own = runs.at(runs.base)[workload]
        is_traffic = name == "security.bytes"
        base = own["none" if is_traffic else runs.baseline]
        below = estimates.share(base, *(_MEMORY_BYTES if is_traffic else [name]))
        share = hypot(estimates.share(own[scheme], name), below) * (own[scheme] is not base)
        errors.append(share * sum(found[workload][scheme].values()))
    return hypot(*errors) / len(errors)


def _each(runs: Comparison, parts: Callable[[Document, dict[str, Document]], Parts]) -> Breakdown:
    found = {
        workload: {scheme: split for scheme, run in own.items() if (split := parts(run, own))}
        for workload, own in runs.at(runs.base).items()
    }
    return {workload: own for workload, own in found.items() if own}


def _over(parts: Parts, divisor: float) -> Parts:
    return {name: amount / divisor for name, amount in parts.items()} if divisor else {}


def _memory_bytes(run: Document) -> float:
    stats = run["stats"]
    if declared("nvm.requests") in stats:
        return float(stats["nvm.requests"] * (magnitude(run["config"]["nvm.block"]) or 0))
    return float(sum(stats.get(declared(name), 0) for name in _MEMORY_BYTES))
