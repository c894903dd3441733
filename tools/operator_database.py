"""Compares each float32 entry of PyTorch's operator database with the CPU, values and gradients.

Usage: operator_database.py [--samples N] [NAME ...].
It fails if an entry differs or raises, and is not refused by name.
"""

import argparse
import collections
import json
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

#: Their results are whatever memory held.
UNDEFINED = {"empty", "empty_like", "empty_permuted", "empty_strided", "new_empty"}
UNDEFINED |= {"new_empty_strided"}


def main() -> None:
    import sealsim

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1000, help="the most for each entry")
    parser.add_argument("names", nargs="*")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        log.touch()
        # A refusal by the runtime ends the script, which then starts again at the next entry.
        while True:
            args = ["--within", str(log), str(asked.samples), *asked.names]
            try:
                with warnings.catch_warnings(action="ignore"):
                    failures = sealsim.trace(__file__, Path(folder, "trace"), args=args).failures
                if not failures:
                    break
                verdict = "failed", failures[0]
            except sealsim.InputError as error:
                verdict = "refused", str(error)
            name, last, _ = json.loads(log.read_text().splitlines()[-1])
            if last != "begun":
                sys.exit(verdict[1])
            note(log, name, *verdict)
        lines = map(json.loads, log.read_text().splitlines())
        verdicts = {name: (verdict, why) for name, verdict, why in lines}
    for name, (outcome, why) in verdicts.items():
        if outcome != "right":
            print(f"{name}: {outcome}: {' '.join(why.split())[:200]}")
    counts = collections.Counter(outcome for outcome, _ in verdicts.values())
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
    print(f"{counts['right'] / len(verdicts):.1%} of {len(verdicts)} entries give the CPU's values")
    sys.exit(bool(counts["wrong"] or counts["failed"]))


def note(log: Path, name: str, verdict: str, why: str = "") -> None:
    with log.open("a") as file:
        print(json.dumps([name, verdict, why]), file=file)


def sweep(log: Path, samples: int, names: list[str]) -> None:
    """This part runs under sealsim."""
    import torch
    from torch.testing._internal.common_methods_invocations import op_db

    warnings.simplefilter("ignore")
    torch.zeros(1, device="cuda")
    done = {json.loads(line)[0] for line in log.read_text().splitlines()}
    for entry in op_db:
        is_wanted = entry.full_name not in done and (not names or entry.full_name in names)
        if is_wanted and entry.supports_dtype(torch.float32, "cuda"):
            note(log, entry.full_name, "begun")
            note(log, entry.full_name, *judge(entry, samples))


def judge(entry: Any, samples: int) -> tuple[str, str]:
    import torch

    torch.manual_seed(0)
    compared, why = 0, "it has no samples"
    inputs = entry.sample_inputs("cuda", torch.float32, requires_grad=entry.supports_autograd)
    try:
        for _, sample in zip(range(samples), inputs, strict=False):
            given = (sample.input, *sample.args), sample.kwargs
            on_cpu = moved(given, "cpu")
            try:
                expected = evaluate(entry, *on_cpu)
            except Exception as error:
                why = f"the CPU cannot run it: {error}"
                # A refusal by name still counts.
                if isinstance(failure := raised(entry, *given), NotImplementedError):
                    raise failure from None
                continue
            actual = evaluate(entry, *given)
            if entry.name not in UNDEFINED:
                how = {"check_device": False, "equal_nan": True, "rtol": 1e-4, "atol": 1e-4}
                torch.testing.assert_close(actual, expected, **how)
            compared += 1
    except AssertionError as error:
        return "wrong", str(error)
    except Exception as error:
        return "refused" if isinstance(error, NotImplementedError) else "failed", str(error)
    return ("right", "") if compared else ("unchecked", why)


def raised(entry: Any, args: Any, kwargs: Any) -> Exception | None:
    try:
        evaluate(entry, args, kwargs)
    except Exception as error:
        return error
    return None


def evaluate(entry: Any, args: Any, kwargs: Any) -> list[Any]:
    """Its results, and the gradients of a weighted sum of them."""
    import torch

    results = list(leaves(entry(*args, **kwargs)))
    tracked = [it for it in leaves([args, kwargs]) if getattr(it, "requires_grad", False)]
    outputs = [it for it in results if getattr(it, "requires_grad", False)]
    if not (tracked and outputs):
        return results
    weights = [
        torch.arange(it.numel()).cos().view(it.shape).to(it.device, it.dtype) for it in outputs
    ]
    return results + list(torch.autograd.grad(outputs, tracked, weights, allow_unused=True))


def moved(value: Any, device: str) -> Any:
    """Views keep their strides and what lies around them."""
    import torch
    from torch.utils._pytree import tree_map

    def move(each: Any) -> Any:
        if isinstance(each, str | torch.device) and str(each).startswith("cuda"):
            return device
        if not isinstance(each, torch.Tensor):
            return each
        copy = torch.empty(0, dtype=each.dtype, device=device)
        storage = each.untyped_storage().cpu() if each.is_cuda else each.untyped_storage().clone()
        copy.set_(storage, each.storage_offset(), each.shape, each.stride())
        return copy.requires_grad_(each.requires_grad)

    return tree_map(move, value)


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from leaves(each)
    else:
        yield value


if __name__ == "__main__":
    if sys.argv[1:2] == ["--within"]:
        sweep(Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
    else:
        main()
