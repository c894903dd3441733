"""`--skip-values` leaves weights and activations alone, so that they take no memory and no time.

Masks, positions and scalars are still computed, since a script's path depends on them.
"""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .memory import alias, tensors_in
from .signatures import Arguments, Signature

_MOST_REALS = 1 << 10
_MOST_INTEGERS = 1 << 24
#: On the host, only the initial values of larger parameters are skipped.
_MOST_HOST_REALS = 1 << 20
_libraries: list[torch.library.Library] = []


class Zeroing:
    """Takes the place of an operator's values. Its small results must be fit for use as indices."""

    def __init__(self, signature: Signature, arguments: Arguments, result: Any) -> None:
        given = {id(each) for each in tensors_in([arguments[name] for name in signature.updated])}
        new = (each for each in tensors_in(result) if id(each) not in given)
        self._results = [alias(each) for each in new if not _is_large(each)]

    def __call__(self) -> None:
        for each in self._results:
            each.zero_()


def has_large(values: Sequence[Any]) -> bool:
    return any(map(_is_large, tensors_in(values)))


def skip_host_weights() -> None:
    """For a model that is built on the host, and then moved."""
    library = torch.library.Library("aten", "IMPL")
    _libraries.append(library)
    for name in "uniform_", "normal_":
        kernel = functools.partial(
            _unless_weights, torch.library.get_kernel(f"aten::{name}", "CPU")
        )
        library.impl(name, kernel, "CPU", with_keyset=True, allow_override=True)


def _unless_weights(original: Any, keys: object, target: Tensor, *args: Any, **kwargs: Any) -> Any:
    if target.requires_grad and target.numel() > _MOST_HOST_REALS:
        return target
    return original.call_boxed(keys, target, *args, **kwargs)


def _is_large(tensor: Tensor) -> bool:
    return int(tensor.numel()) > (_MOST_REALS if tensor.is_floating_point() else _MOST_INTEGERS)
