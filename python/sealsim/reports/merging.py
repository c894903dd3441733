"""Brings several results for one machine into line, or refuses what only looks alike."""

from collections.abc import Iterable, Iterator, Mapping

from sealsim._core import InputError
from sealsim.glossary import declared
from sealsim.reports.cases import Case, text, variant_text

#: The value of each key that varies, in the order of the axes.
Step = tuple[str, ...]


def align(own: list[Case]) -> None:
    """Afterwards one name means one thing, and one thing has one name."""
    meanings: dict[tuple[str, Step], tuple[str, str]] = {}
    for case in own:
        for subject, meaning in _meanings(case):
            earlier, source = meanings.setdefault(subject, (meaning, case.source))
            if earlier != meaning:
                raise refusal(_disagreement(subject[0], meaning, case.source, earlier, source))
    _align_spellings(own)
    _align_workloads(own)
    hidden = {key for case in own for key in case.moved if key not in case.config}
    for case in own:
        for key in hidden & case.config.keys():
            case.moved.setdefault(key, case.config.pop(key))


def steps(own: list[Case], axes: Mapping[str, list[str]]) -> list[Step]:
    # For each step of a linked axis, a case for each set of values that its keys have there.
    linked: dict[str, dict[str, dict[str, Case]]] = {}
    for case in own:
        for axis, keys in case.linked_keys.items():
            examples = linked.setdefault(axis, {}).setdefault(text(case.config[axis]), {})
            examples.setdefault(repr([case.source, *map(case.values_of, keys)]), case)
    found = []
    # For each step, one case from each result.
    placed: dict[Step, dict[str, Case]] = {}
    for case in own:
        step = tuple(
            _linked_step(case, axis, linked[axis])
            if axis in linked
            else text(case.config.get(axis, {})) or seen[0]
            for axis, seen in axes.items()
        )
        for other in placed.setdefault(step, {}).values():
            hidden = sorted((case.moved | other.moved).keys() - axes.keys())
            if other.source != case.source and (clash := _clash(case, other, hidden)):
                raise refusal(clash)
        placed[step].setdefault(case.source, case)
        found.append(step)
    return found


def refusal(cause: str) -> InputError:
    return InputError(f"{cause}; report them separately")


def _meanings(case: Case) -> Iterator[tuple[tuple[str, Step], str]]:
    yield ("the baseline", ()), case.baseline
    if case.is_labelled:
        yield (f"the workload {case.workload}", _inputs(case)), case.command
    for label, run in case.runs.items():
        yield (f"the scheme {label}", ()), variant_text(run)


def _inputs(case: Case) -> Step:
    return tuple(text(case.config[axis]) for axis in case.input_axes)


def _align_spellings(own: list[Case]) -> None:
    """A sweep's axis has `35%` as it was typed, where a configuration has `0.35`."""
    spellings: dict[tuple[str, str], str] = {}
    for case in own:
        for key in case.moved.keys() & case.config.keys():
            typed = spellings.setdefault((key, text(case.moved[key])), text(case.config[key]))
            case.config[key] = dict.fromkeys(case.config[key], typed)
    for case in own:
        for key in {key for key, _ in spellings} & case.config.keys() - case.moved.keys():
            case.config[key] = {
                scheme: spellings.get((key, value), value)
                for scheme, value in case.config[key].items()
            }


def _align_workloads(own: list[Case]) -> None:
    """One that two results name differently would count twice in a mean."""
    known: dict[object, Case] = {}
    twins = {}
    for case in sorted(own, key=lambda case: (not case.input_axes, not case.is_labelled)):
        for identity in _identities(case):
            first = known.setdefault(identity, case)
            if first.source != case.source:
                twins[case.source, case.workload, _inputs(case)] = first
    for case in own:
        if twin := twins.get((case.source, case.workload, _inputs(case))):
            case.workload = twin.workload
            for axis in twin.input_axes:
                case.config.setdefault(axis, dict.fromkeys(case.runs, text(twin.config[axis])))


def _identities(case: Case) -> Iterator[object]:
    """A trace also records its machine, so its hash alone would miss a program run on two."""
    if case.trace_hash:
        yield case.command, case.trace_hash
    stats = case.runs.get(case.baseline, {"stats": {}})["stats"]
    if work := stats.get(declared("warp_instructions"), stats.get(declared("instructions"))):
        yield case.program, case.command, work


def _linked_step(case: Case, axis: str, examples: Mapping[str, Mapping[str, Case]]) -> str:
    """A case that lacks the axis goes to the first step whose keys it shares."""
    given = text(case.config.get(axis, {}))
    clashes = []
    for step in [given] if given else examples:
        others = [it for it in examples[step].values() if it.source != case.source]
        found = [_clash(case, other, other.linked_keys[axis]) for other in others]
        if not others or not all(found):
            return step
        clashes += found
    raise refusal(clashes[0])


def _clash(case: Case, other: Case, keys: Iterable[str]) -> str:
    for key in keys:
        own, theirs = case.values_of(key), other.values_of(key)
        shared = own.keys() & theirs.keys()
        is_apart = own and theirs and set(own.values()).isdisjoint(theirs.values())
        if any(own[scheme] != theirs[scheme] for scheme in shared) if shared else is_apart:
            return _disagreement(key, text(own), case.source, text(theirs), other.source)
    return ""


def _disagreement(subject: str, own: str, source: str, theirs: str, other: str) -> str:
    return f"{subject} is {own} in {source}, but {theirs} in {other}"
