"""The sentences with which a report opens: what was found, and its cause."""

from collections.abc import Iterator

from sealsim import advice, diagnosis
from sealsim.reports import breakdowns, ratios
from sealsim.reports.comparison import Comparison
from sealsim.reproduction.tables import number_text
from sealsim.results import Document

_MOST_NAMED = 3
#: A run that is within this share of the baseline's time has no cause worth giving.
_NOTICEABLE = 0.005
#: In per cent of the data's. Less is not offered as a cause.
_MUCH_TRAFFIC = 5


def of_machine(runs: Comparison) -> str:
    return " ".join(list(_checks(runs)) or _cost(runs))


def of_study(study: Document) -> str:
    headlines = [claim for claim in study["claims"] if claim["kind"] == "headline"]
    judged = [claim for claim in headlines if claim["verdict"] in ("match", "near", "miss")]
    if not judged:
        known = [claim for claim in headlines if claim["measured"] is not None][:_MOST_NAMED]
        values = [f"{it['metric'] or it['id']} is {_amount(it, 'measured')}" for it in known]
        return f"In {study['system']}, {_listed(values)}." if values else ""
    others = [claim for claim in judged if claim["verdict"] != "match"]
    count = f"{len(judged) - len(others)} of {len(judged)}"
    first = (others or judged)[0]
    cause = "".join(first.get("notes", [])[-1:]) if others else ""
    metric = f" ({first['metric']})" if first["metric"] else ""
    return (
        f"In {study['system']}, {count} headlines match the paper. "
        f"For {first['id']}{metric}, ours is "
        f"{_amount(first, 'measured')} and the paper's is {_amount(first, 'paper')}. {cause}"
    ).strip()


def _amount(claim: Document, whose: str) -> str:
    gap = "" if claim["unit"] in ("", "%", "x") else " "
    return f"{number_text(claim[whose], 3)}{gap}{claim['unit']}"


def _cost(runs: Comparison) -> Iterator[str]:
    found = ratios.by_workload(runs, "slowdown", "mean")
    if not found.shared or runs.schemes == [runs.baseline]:
        return
    group = found.mean or found.shared[0]
    order = sorted(found.series, key=lambda scheme: found.series[scheme][group])
    # `none` is the cheapest, which is no news.
    order = [scheme for scheme in order if scheme != "none"] or order
    named = order if len(order) <= _MOST_NAMED else [order[0], order[-1]]
    each = [f"{found.series[scheme][group]:.2f}x under {scheme}" for scheme in named]
    listed = f"ranges from {' to '.join(each)}" if named != order else f"is {_listed(each)}"
    subject = f"slowdown of {group}"
    if found.mean:
        subject = f"geometric mean slowdown of {len(found.shared)} workloads"
    against = f" against {runs.baseline}" * (runs.baseline != "none")
    yield f"On {runs.machine}, the {subject}{against} {listed}."
    slowest = found.series[order[-1]]
    workload = max(found.shared, key=lambda name: abs(slowest[name] - 1))
    own = runs.at(runs.base)[workload]
    if runs.baseline in own and abs(slowest[workload] - 1) >= _NOTICEABLE:
        where = f" on {workload}, where it differs most" * bool(found.mean)
        if cause := _cause(runs, workload, order[-1]):
            yield f"Under {order[-1]}{where}, {cause}."


def _cause(runs: Comparison, workload: str, scheme: str) -> str:
    """Where the time went, and then only what is large enough to explain it."""
    run, baseline = (runs.at(runs.base)[workload][name] for name in (scheme, runs.baseline))
    stats = run["stats"]
    sign = 1 if stats["slowdown"] > 1 else -1
    own, theirs = diagnosis.time_parts(run), diagnosis.time_parts(baseline)
    change = {part: sign * (amount - theirs.get(part, 0)) for part, amount in own.items()}
    if sign > 0 and advice.has_causes(run):
        change = {part.cause: part.seconds for part in advice.by_cause(run, baseline)}
    whole = sum(amount for amount in change.values() if amount > 0)
    if not whole:
        return ""
    part = max(change, key=change.__getitem__)
    what = "added" if sign > 0 else "saved"
    verb = "is" if runs.cost == "time" else "are"
    clauses = [f"{change[part] / whole:.0%} of the {what} {runs.cost} {verb} in {part}"]
    traffic = breakdowns.traffic(runs).get(workload, {}).get(scheme, {})
    if sign > 0 and sum(traffic.values()) >= _MUCH_TRAFFIC:
        kind = max(traffic, key=traffic.__getitem__)
        clauses.append(
            f"security traffic, led by {kind}, is {sum(traffic.values()):.0f}% of the data traffic "
            "in memory"
        )
    best = min(run.get("reliefs", []), key=lambda relief: relief["seconds"], default=None)
    if best and (saved := 1 - best["seconds"] / stats["seconds"]) >= diagnosis.LEAST_GAIN:
        resource = diagnosis.resource_name(best["resource"])
        clauses.append(f"doubling the bottleneck ({resource}) would save {saved:.0%} of the run")
    return ", and ".join(clauses)


def _checks(runs: Comparison) -> Iterator[str]:
    tallies: dict[str, list[Document]] = {}
    crashes: dict[str, list[Document]] = {}
    for own in runs.runs.values():
        for scheme, run in own.items():
            if "attacks" in run:
                tallies.setdefault(scheme, []).extend(run["attacks"])
            if "crashes" in run:
                crashes.setdefault(scheme, []).append(run["crashes"])
    if tallies:
        counts = [
            f"{_sum(own, 'undetected'):,} of {_sum(own, 'injected'):,} under {scheme}"
            for scheme, own in tallies.items()
        ]
        yield f"On {runs.machine}, the undetected attacks number {_listed(counts)}."
        kinds = {
            scheme: list(dict.fromkeys(it["kind"] for it in own if it["undetected"]))
            for scheme, own in tallies.items()
            if scheme != "none"
        }
        if weak := [f"{_first(own)} under {scheme}" for scheme, own in kinds.items() if own]:
            yield f"The kinds that succeed are {'; '.join(weak)}."
    if crashes:
        counts = [
            f"{_sum(own, 'recovered'):,} of {_sum(own, 'points'):,} crashes under {scheme}"
            for scheme, own in crashes.items()
        ]
        yield f"On {runs.machine}, recovery succeeds after {_listed(counts)}."
        examples = (it["example"] for own in crashes.values() for it in own if it.get("example"))
        if example := next(examples, None):
            yield f"The first failure: {example}"


def _sum(counts: list[Document], name: str) -> int:
    return sum(each[name] for each in counts)


def _first(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return _listed([*names[:_MOST_NAMED], f"{more} more"] if more > 1 else names)


def _listed(items: list[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)
