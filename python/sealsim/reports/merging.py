"""Brings several results for one machine into line, or refuses what only looks alike."""

from collections.abc import Iterator, Mapping

from sealsim._core import InputError
from sealsim.reports.cases import Case, text, variant_text

#: The value of each key that varies, in the order of the axes.
Step = tuple[str, ...]


def align_names(own: list[Case]) -> None:
    """One name must mean one thing, and one workload must count once in a mean."""
    meanings: dict[tuple[str, str], tuple[str, str]] = {}
    for case in own:
        for subject, meaning in _meanings(case):
            earlier, source = meanings.setdefault(subject, (meaning, case.source))
            if earlier != meaning:
                raise refusal(
                    f"{subject[0]} is {meaning} in {case.source}, but {earlier} in {source}"
                )
    labels: dict[tuple[str, str], Case] = {}
    for case in sorted(own, key=lambda case: not case.is_labelled):
        if case.trace_hash:
            first = labels.setdefault((case.command, case.trace_hash), case)
            if first.source != case.source:
                case.workload = first.workload
                for key in first.inputs.keys() - case.inputs.keys():
                    case.config[key] = dict.fromkeys(case.runs, first.inputs[key])


def steps(own: list[Case], axes: Mapping[str, list[str]]) -> list[Step]:
    """A case that lacks an axis goes to the first step whose keys it shares."""
    given = [tuple(text(case.config.get(key, {})) for key in axes) for case in own]
    found = {}
    # For each step, one case from each result.
    placed: dict[Step, dict[str, Case]] = {}
    for index in sorted(range(len(own)), key=lambda index: not all(given[index])):
        case, step = own[index], given[index]
        usual = tuple(value or seen[0] for value, seen in zip(step, axes.values(), strict=True))
        options = [usual]
        if step != usual:
            options = [it for it in placed if _fits(step, it)] or options
        clashes = {it: next(_clashes(case, placed.get(it, {})), None) for it in options}
        free = [it for it, clash in clashes.items() if not clash]
        if not free:
            raise refusal(str(clashes[options[0]]))
        found[index] = usual if usual in free else free[0]
        placed.setdefault(found[index], {}).setdefault(case.source, case)
    return [found[index] for index in range(len(own))]


def refusal(cause: str) -> InputError:
    return InputError(f"{cause}; report them separately")


def _meanings(case: Case) -> Iterator[tuple[tuple[str, str], str]]:
    yield ("the baseline", ""), case.baseline
    if case.is_labelled:
        yield (f"the workload {case.workload}", repr(case.inputs)), case.command
    for label, run in case.runs.items():
        yield (f"the scheme {label}", ""), variant_text(run)


def _fits(partial: Step, step: Step) -> bool:
    return all(value in ("", other) for value, other in zip(partial, step, strict=True))


def _clashes(case: Case, others: Mapping[str, Case]) -> Iterator[str]:
    for other in others.values():
        for key in case.moved | other.moved if other.source != case.source else ():
            own, theirs = (it.moved.get(key) or it.config.get(key, {}) for it in (case, other))
            if _differ(own, theirs):
                yield f"{key} is {text(own)} in {case.source}, but {text(theirs)} in {other.source}"


def _differ(own: dict[str, str], theirs: dict[str, str]) -> bool:
    if shared := own.keys() & theirs.keys():
        return any(own[scheme] != theirs[scheme] for scheme in shared)
    return bool(own and theirs) and set(own.values()).isdisjoint(theirs.values())
