"""Computes a CUDA operator's results with its CPU kernel, in device memory."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table

from . import equivalents, randomness
from .memory import CPU, HALVES, alias, device_of, map_tensors, tensors_in, widen
from .randomness import Draw
from .signatures import Arguments, Signature

#: A GPU sums these in single precision. A CPU may not, and is slow at it.
_WIDENED = {"mm", "bmm", "addmm", "baddbmm", "addbmm", "_addmm_activation", "mv", "addmv", "dot"}
_WIDENED |= {"convolution", "_convolution", "convolution_backward"}
_WIDENED |= {"_softmax", "_log_softmax", "_softmax_backward_data", "_log_softmax_backward_data"}
_WIDENED |= {"embedding_dense_backward", "_embedding_bag_dense_backward"}
_WIDENED |= {f"native_{it}_norm{way}" for it in ("layer", "batch") for way in ("", "_backward")}
#: Batch normalisation writes these, whatever its schema says.
_RUNNING = ("running_mean", "running_var")


class Computation:
    """It holds no CUDA tensor, so a graph can keep it and call it again."""

    def __init__(
        self, signature: Signature, arguments: Arguments, result: Any, draw: Draw | None
    ) -> None:
        self._signature = signature
        self._arguments = _aliased(signature, arguments)
        self._result = map_tensors(alias, result)
        self._draw = draw

    def __call__(self) -> Any:
        """Gives the CPU's results, in which those that have been stored are `None`."""
        signature, arguments = self._signature, self._arguments
        with _on_the_cpu(self._draw):
            if equivalent := equivalents.BY_NAME.get(signature.name):
                return signature.call(equivalent, arguments, self._result)
            computed, outs = _on_cpu(signature, arguments)
        for name, out in outs.items():
            _store_all(arguments[name], out)
        if signature.outs or signature.updated:
            written = [*outs.values(), *(arguments[name] for name in signature.updated)]
            is_stored = {id(each) for each in tensors_in(written)}
            computed = map_tensors(lambda it: None if id(it) in is_stored else it, computed)
        return _store_all(self._result, computed)


def replace_misfits(result: Any, computed: Any) -> Any:
    """The CPU's kernel may save something else for its own backward kernel than CUDA's does."""
    if computed is None:
        return result
    if isinstance(computed, list | tuple):
        pairs = zip(result, computed, strict=True)
        return type(computed)(replace_misfits(*pair) for pair in pairs)
    return (
        _to_device(computed, result.device if result is not None else "cuda")
        if isinstance(computed, Tensor)
        else computed
    )


def compute_alone(signature: Signature, arguments: Arguments, draw: Draw | None) -> Any:
    """For an operator whose host code gave no results to fill."""
    aliases = _aliased(signature, arguments)
    with _on_the_cpu(draw):
        computed, outs = _as_they_are(signature, aliases)
    for each in tensors_in(computed):
        if each.is_nested or each.layout != torch.strided:
            kind = "nested (see enable_nested_tensor=False)" if each.is_nested else "sparse"
            raise NotImplementedError(
                f"sealsim cannot run {signature.full_name}: its result is {kind}"
            )
    device = device_of(arguments)
    known = {}
    for name in [*signature.outs, *signature.updated]:
        on_cpu = tensors_in(outs.get(name, aliases[name]))
        for own, value in zip(tensors_in(arguments[name]), on_cpu, strict=True):
            known[id(value)] = own
            if name in outs:
                alias(own if own.shape == value.shape else own.resize_(value.shape)).copy_(value)
    return map_tensors(
        lambda it: known[id(it)] if id(it) in known else _to_device(it, device), computed
    )


def in_graph(compute: Callable[[], Any]) -> Callable[[], None]:
    """An exception cannot pass through the launch of a graph, so it ends the script."""

    def run() -> None:
        try:
            with torch._C.DisableTorchFunction(), torch.inference_mode():
                if next(tensors_in(compute()), None) is not None:
                    raise NotImplementedError("the CPU's result has another shape than CUDA's")
        except Exception as error:
            Path(os.environ["SEALSIM_ERROR"]).write_text(
                f"an operator in a CUDA graph failed: {error}"
            )
            os._exit(2)

    return run


@contextlib.contextmanager
def _on_the_cpu(draw: Draw | None) -> Iterator[None]:
    # The script's own autocast for the CPU must not reach these kernels.
    with torch._C._DisableAutocast(), draw.taken() if draw else contextlib.nullcontext():
        yield


def _aliased(signature: Signature, arguments: Arguments) -> Arguments:
    # Some kernels ask whether two arguments are the same tensor.
    known: dict[int, Tensor] = {}

    def once(tensor: Tensor) -> Tensor:
        if id(tensor) not in known:
            # A launch takes a scalar on the host by value, which shows in a graph.
            is_value = not (tensor.is_cuda or tensor.dim() or signature.name == "copy")
            known[id(tensor)] = tensor.detach().clone() if is_value else alias(tensor)
        return known[id(tensor)]

    aliases = {name: map_tensors(once, it) for name, it in signature.for_cpu(arguments).items()}
    changed = {"device": CPU, "half_to_float": False}
    return aliases | {name: value for name, value in changed.items() if name in aliases}


def _as_they_are(signature: Signature, arguments: Arguments) -> tuple[Any, Arguments]:
    """Gives the result, and new tensors in place of the `out` arguments."""
    if arguments.get("pivot") is False:
        raise NotImplementedError(f"sealsim cannot compute {signature.full_name} without pivoting")
    outs = {name: map_tensors(_fresh, arguments[name]) for name in signature.outs}
    drawn = {"generator": randomness.current()} if "generator" in arguments else {}
    return signature.call(_cpu_kernel(signature), arguments | outs | drawn), outs


def _on_cpu(signature: Signature, arguments: Arguments) -> tuple[Any, Arguments]:
    """Likewise, in wider types if need be. The caller stores the results in CUDA's own."""
    if signature.name == "histc" and not arguments["self"].is_floating_point():
        # Only CUDA's counts integers, which routers of experts rely on.
        arguments = {name: map_tensors(Tensor.double, it) for name, it in arguments.items()}
    if signature.name not in _WIDENED and not arguments.get("accumulate"):
        try:
            return _as_they_are(signature, arguments)
        except RuntimeError:
            if not any(each.dtype in HALVES for each in tensors_in(list(arguments.values()))):
                raise
    wide = {name: map_tensors(widen, value) for name, value in arguments.items()}
    wide |= {"input_dtype": torch.float32} if wide.get("input_dtype") in HALVES else {}
    computed, outs = _as_they_are(signature, wide)
    narrow: dict[int, Tensor] = {}
    for name in [*signature.updated, *(name for name in _RUNNING if name in arguments)]:
        _store_all(arguments[name], wide[name])
        narrow |= dict(
            zip(map(id, tensors_in(wide[name])), tensors_in(arguments[name]), strict=True)
        )
    return map_tensors(lambda it: narrow.get(id(it), it), computed), outs


@functools.cache
def _cpu_kernel(signature: Signature) -> Any:
    """Failing that, PyTorch's own definition of it by other operators."""
    name = signature.full_name
    if torch._C._dispatch_has_computed_kernel_for_dispatch_key(name, "CPU"):
        return signature.overload
    if signature.overload in decomposition_table:
        return decomposition_table[signature.overload]
    raise NotImplementedError(f"sealsim cannot compute {name}, which has no CPU kernel")


def _store_all(target: Any, value: Any) -> Any:
    """Gives what did not fit."""
    if isinstance(value, list | tuple):
        return type(value)(_store_all(*pair) for pair in zip(target, value, strict=True))
    if isinstance(value, Tensor) and target is not None and target.shape == value.shape:
        if target is not value:
            target.copy_(value)
        return None
    return value


def _to_device(value: Tensor, device: torch.device | str) -> Tensor:
    tensor = torch.empty_like(value, device=device)
    alias(tensor).copy_(value)
    return tensor


def _fresh(tensor: Tensor) -> Tensor:
    return torch.empty(0, dtype=tensor.dtype, device=CPU)
