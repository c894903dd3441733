"""Device memory lies in this process, so a CPU tensor can be a view of it."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

CPU = torch.device("cpu")
HALVES = (torch.float16, torch.bfloat16)


def alias(tensor: Tensor) -> Tensor:
    """It does not keep the memory from being used again, which is what a graph needs."""
    if not tensor.is_cuda:
        return tensor
    storage = tensor.untyped_storage()
    same = torch._C._construct_storage_from_data_pointer(storage.data_ptr(), CPU, storage.nbytes())
    view = torch.empty(0, dtype=tensor.dtype, device=CPU)
    view.set_(same, tensor.storage_offset(), tensor.size(), tensor.stride())
    if tensor.is_conj():
        view = view.conj()
    return view._neg_view() if tensor.is_neg() else view


def device_of(arguments: Mapping[str, Any]) -> torch.device:
    """The GPU on which an operator runs."""
    places = (each.device for each in tensors_in(list(arguments.values())) if each.is_cuda)
    device = next(places, None) or arguments.get("device")
    is_named = device is not None and device.index is not None
    return device if is_named else torch.device("cuda", torch.cuda.current_device())


def widen(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.dtype in HALVES else tensor


def tensors_in(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for each in value:
            if isinstance(each, Tensor):
                yield each
            elif isinstance(each, list | tuple):
                yield from tensors_in(each)


def map_tensors(change: Callable[[Tensor], Any], value: Any) -> Any:
    if isinstance(value, Tensor):
        return change(value)
    if isinstance(value, list | tuple):
        changed = [map_tensors(change, each) for each in value]
        return changed if isinstance(value, list) else tuple(changed)
    return value
