"""How far a study's headlines move with what we assumed, and with our repairs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from sealsim._core import InputError
from sealsim.batches.batch import Batch
from sealsim.quantities import scaled, value_text
from sealsim.reproduction import claims, measures
from sealsim.reproduction.points import INPUT, Point, resolve, run_all
from sealsim.reproduction.study import Settings, Study
from sealsim.results import Document

_REPAIRS = "repairs"
#: No headline is an energy.
_UNTIMED = "energy."
#: For each point that a change touches, the point that it makes.
_Change = dict[Point, Point]


def measure(study: Study, size: str, batch: Batch) -> dict[str, Document]:
    """What the claim of each headline gains: its value with our repairs, and its range."""
    headlines = claims.headlines(study)
    used = {name for names in headlines.values() for name in names}
    used |= {minus for name in used if (minus := study.measures[name].minus)}
    study = replace(study, measures={name: study.measures[name] for name in used})
    points = list(dict.fromkeys(measures.points_needed(study, size)))
    changes: dict[str, _Change] = {"": {}}
    skipped = study.sizes[size].skip
    if study.settings.get(_REPAIRS) is False and _REPAIRS not in skipped:
        changes[_REPAIRS] = _change(study, size, {_REPAIRS: True})
    if "ranges" not in skipped:
        changes |= _of_assumed_keys(study, points) if study.ranges.assumed_keys else {}
        changes |= {name: _change(study, size, it) for name, it in study.ranges.also.items()}
    changed = (point for change in changes.values() for point in change.values())
    results = run_all(study, [*points, *changed], batch)
    values: dict[str, dict[str, float]] = {claim: {} for claim in headlines}
    for label, change in changes.items():
        measured = measures.evaluate(
            study, size, {at: results[change.get(at, at)] for at in points}
        )
        for claim, names in headlines.items():
            if found := measures.overall(names, measured):
                (values[claim][label],) = found
    return {claim: _summary(each) for claim, each in values.items() if each}


def _summary(values: dict[str, float]) -> Document:
    usual = values.pop("")
    summary: Document = {"repaired": values.pop(_REPAIRS)} if _REPAIRS in values else {}
    if values:
        most = max(values, key=lambda label: abs(values[label] - usual))
        summary |= {
            "range": [min(usual, *values.values()), max(usual, *values.values())],
            "moved_most_by": most if values[most] != usual else None,
            "under": values,
        }
    return summary


def _change(study: Study, size: str, settings: Settings) -> _Change:
    inputs = {key: value for key, value in settings.items() if key.startswith(INPUT)}
    keys = {key: value for key, value in settings.items() if key not in inputs}
    own = {name: replace(it, settings=it.settings | inputs) for name, it in study.variants.items()}
    other = replace(study, variants=own)
    pairs = zip(*(measures.points_needed(it, size) for it in (study, other)), strict=True)
    return {point: _with(moved, _read(study, moved, keys)) for point, moved in pairs}


def _read(study: Study, point: Point, keys: Settings) -> Settings:
    """A point does not take a key that it would not read, so that its run is reused."""
    if not study.ranges.assumed_keys:
        return keys
    unused = {entry["key"] for entry in resolve(_with(point, keys)).unused_keys}
    return {key: value for key, value in keys.items() if key not in unused}


def _of_assumed_keys(study: Study, points: list[Point]) -> dict[str, _Change]:
    changes: dict[str, _Change] = {}
    refused = set()
    for point in points:
        for key in resolve(point).assumed_keys[point.scheme]:
            if key["name"].startswith((_UNTIMED, *study.ranges.skip)):
                continue
            for label, value in _alternatives(key):
                changes.setdefault(label, {})[point] = changed = _with(point, {key["name"]: value})
                try:
                    resolve(changed)
                except InputError:
                    # It is past the key's limit.
                    refused.add(label)
    return {label: changes[label] for label in sorted(changes.keys() - refused)}


def _alternatives(key: Mapping[str, str]) -> Iterator[tuple[str, object]]:
    name, value = key["name"], key["value"]
    choices = key["expects"].split(" or ")
    if len(choices) > 1:
        yield from ((f"{name}={other}", other) for other in choices if other != value_text(value))
        return
    for word, factor in ("halved", 0.5), ("doubled", 2):
        if (other := scaled(value, factor)) != value:
            yield f"{name} {word}", other


def _with(point: Point, settings: Settings) -> Point:
    return replace(point, settings=tuple(sorted((dict(point.settings) | settings).items())))
