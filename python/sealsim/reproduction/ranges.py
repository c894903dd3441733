"""How far a study's headlines move with what we assumed, and with our repairs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from sealsim._core import InputError
from sealsim.plans.lineup import machine_keys
from sealsim.plans.plan import Settings, settings_of
from sealsim.plans.points import Point
from sealsim.quantities import scaled, value_text
from sealsim.reproduction import claims, measures
from sealsim.reproduction.study import REPAIRS, Study
from sealsim.results import Document

#: For each point that a change touches, the point that it makes.
_Change = dict[Point, Point]


def changes(study: Study, size: str) -> dict[str, _Change]:
    """By label. The first changes nothing."""
    points = list(dict.fromkeys(measures.points_needed(_headlines_only(study), size)))
    found = {"": {point: point for point in points}}
    skipped = study.plan.size(size).skip
    if settings_of(study.plan.keys).get(REPAIRS) is False and REPAIRS not in skipped:
        found[REPAIRS] = _change(study, points, {REPAIRS: True})
    if (ranges := study.ranges) and "ranges" not in skipped:
        if ranges.assumed_keys and study.runner != "athena":
            found |= _of_assumed_keys(points, ranges.skip)
        for label, keys in ranges.also.items():
            found[label] = _change(study, points, settings_of(keys))
    return found


def summarise(
    study: Study, size: str, changes: Mapping[str, _Change], results: Mapping[Point, Document]
) -> dict[str, Document]:
    """What the claim of each headline gains: its value with our repairs, and its range."""
    headlines, study, points = claims.headlines(study), _headlines_only(study), changes[""]
    values: dict[str, dict[str, float]] = {claim: {} for claim in headlines}
    for label, change in changes.items():
        measured = measures.evaluate(
            study, size, {at: results[change.get(at, at)] for at in points}
        )
        for claim, names in headlines.items():
            if found := measures.overall(names, measured):
                (values[claim][label],) = found
    return {claim: _summary(each) for claim, each in values.items() if "" in each}


def _headlines_only(study: Study) -> Study:
    used = {name for names in claims.headlines(study).values() for name in names}
    used |= {minus for name in used if (minus := study.measures[name].minus)}
    return replace(study, measures={n: it for n, it in study.measures.items() if n in used})


def _summary(values: dict[str, float]) -> Document:
    usual = values.pop("")
    summary: Document = {"repaired": values.pop(REPAIRS)} if REPAIRS in values else {}
    if values:
        most = max(values, key=lambda label: abs(values[label] - usual))
        summary |= {
            "range": [min(usual, *values.values()), max(usual, *values.values())],
            "moved_most_by": most if values[most] != usual else None,
            "under": values,
        }
    return summary


def _change(study: Study, points: list[Point], settings: Settings) -> _Change:
    """A point does not take a key that it would not read, so that its run is reused."""

    def changed(point: Point) -> Point:
        if study.runner == "athena" or not machine_keys(settings):
            return point.changed(settings)
        unused = {entry["key"] for entry in point.changed(settings).resolve().unused_keys}
        return point.changed({key: it for key, it in settings.items() if key not in unused})

    return {point: changed(point) for point in points}


def _of_assumed_keys(points: list[Point], skip: list[str]) -> dict[str, _Change]:
    found: dict[str, _Change] = {}
    refused = set()
    for point in points:
        for key in point.resolve().assumed_keys[point.scheme]:
            if key["name"].startswith(tuple(skip)):
                continue
            for label, value in _alternatives(key):
                found.setdefault(label, {})[point] = changed = point.changed({key["name"]: value})
                try:
                    point.lineup.resolve(point.scheme, changed.given)
                except InputError:
                    # It is past the key's limit.
                    refused.add(label)
    return {label: found[label] for label in sorted(found.keys() - refused)}


def _alternatives(key: Mapping[str, str]) -> Iterator[tuple[str, object]]:
    name, value = key["name"], key["value"]
    choices = key["expects"].split(" or ")
    if len(choices) > 1:
        yield from ((f"{name}={other}", other) for other in choices if other != value_text(value))
        return
    for word, factor in ("halved", 0.5), ("doubled", 2):
        if (other := scaled(value, factor)) != value:
            yield f"{name} {word}", other
