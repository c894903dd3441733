"""Describes an operator's operands, from which `crates/trace/src/model` makes its traffic."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from .. import native
from .memory import tensors_in
from .signatures import Arguments, Signature

Traffic = dict[str, Any]

#: In place, these do not read what they overwrite. Nor do the random ones.
_OVERWRITING = {"copy", "fill", "zero", "_foreach_copy", "_foreach_zero"}
#: These touch as much of their first argument as their largest other operand has.
_INDEXED = {"index", "index_select", "gather", "take", "nll_loss_forward", "nll_loss2d_forward"}
#: These also write only so much of their result.
_SCATTERING = {"_index_put_impl", "index_copy", "index_add", "index_fill", "index_reduce", "put"}
_SCATTERING |= {"scatter", "scatter_add", "scatter_reduce"}
#: By name: the dimensions of the heads and of the tokens.
_ATTENTION = {
    "_scaled_dot_product_flash_attention": (1, 2),
    "_scaled_dot_product_efficient_attention": (1, 2),
    "_flash_attention_forward": (2, 1),
    "_efficient_attention_forward": (2, 1),
    "_flash_attention": (2, 1),
    "_efficient_attention": (2, 1),
}


def of(signature: Signature, arguments: Arguments, result: Any) -> Traffic:
    name = signature.name
    if result is not None and (axes := _ATTENTION.get(name.removesuffix("_backward"))):
        return {"product": _attention(arguments, result, axes, name.endswith("_backward"))}
    unread = signature.outs
    if name in _OVERWRITING or signature.is_random:
        unread = [*unread, *signature.updated]
    read = _on_device([value for key, value in arguments.items() if key not in unread])
    written = _on_device(
        [result, *(arguments[key] for key in (*signature.outs, *signature.updated))]
    )
    operands = [operand(each, False) for each in read] + [operand(each, True) for each in written]
    if read and (name in _INDEXED or name in _SCATTERING):
        others = read[1:] if name in _SCATTERING else read[1:] + written
        count = max((each.numel() for each in others if each is not read[0]), default=1)
        count = _selected(arguments) or count
        operands[0] = _sampled(read[0], count, False)
        if name in _SCATTERING and written:
            operands[len(read)] = _sampled(written[0], count, True)
    return {"operands": operands}


def launch(name: str, traffic: Traffic, device: torch.device) -> None:
    """Adds a launch that no host code makes."""
    with torch.cuda.device(device):
        native.begin_operator(False)
        native.end_operator(traffic | {"launch": (name, torch.cuda.current_stream().cuda_stream)})


def operand(tensor: Tensor, is_written: bool) -> Sequence[object]:
    return tensor.data_ptr(), tensor.element_size(), tensor.shape, tensor.stride(), is_written


def matrix(
    tensor: Tensor, strides: Sequence[int], is_written: bool = False
) -> Mapping[str, object]:
    """`strides` are for three dimensions of batches, and then for `m`, `n` and `k`."""
    reach = sum(
        (size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True)
    )
    element = tensor.element_size()
    place = {"addr": tensor.data_ptr(), "span": (reach + 1) * element, "element": element}
    return place | {"strides": strides, "is_written": is_written}


def product(
    sizes: Sequence[int],
    operands: Sequence[Mapping[str, object]],
    arithmetic: str,
    depth: int = 1,
    is_causal: bool = False,
) -> Mapping[str, object]:
    shape = {"sizes": sizes, "depth": depth, "is_causal": is_causal}
    return shape | {"operands": operands, "arithmetic": arithmetic}


def _on_device(values: Sequence[Any]) -> list[Tensor]:
    found = {id(each): each for each in tensors_in(values) if each.is_cuda}
    return [each for each in found.values() if each.layout == torch.strided]


def _selected(arguments: Arguments) -> int | None:
    """The elements that indices choose, each of which may be a whole row."""
    sizes = arguments["self"].shape
    if indices := arguments.get("indices"):
        chosen = torch.broadcast_shapes(*(each.shape for each in tensors_in(indices)))
        pairs = itertools.zip_longest(sizes, indices)
        return math.prod([*chosen, *(size for size, index in pairs if index is None)])
    index = arguments.get("index")
    if index is not None and "dim" in arguments and index.dim() < len(sizes):
        return int(index.numel() * math.prod(sizes) // max(sizes[arguments["dim"]], 1))
    return None


def _sampled(table: Tensor, count: int, is_written: bool) -> Sequence[object]:
    """Whole rows, evenly spread. Which ones the indices choose is not known here."""
    if not 0 < count < table.numel() or not table.is_contiguous():
        return operand(table, is_written)
    row = table.size(-1) if table.size(-1) <= count else 1
    rows = count // row
    strides = (table.numel() // row // rows * row, 1)
    return table.data_ptr(), table.element_size(), (rows, row), strides, is_written


def _attention(
    arguments: Arguments, result: Sequence[Tensor], axes: tuple[int, int], is_backward: bool
) -> Mapping[str, object] | None:
    """Forwards a block keeps its queries and steps through the keys, and backwards the reverse."""
    query, key, value = arguments["query"], arguments["key"], arguments["value"]
    if query.dim() != 4 or not (query.numel() and key.numel()):
        return None
    heads, tokens = axes
    sharing = query.size(heads) // key.size(heads)
    # With one token, the heads that share keys are a tile's rows, as in FlashAttention.
    is_folded = query.size(tokens) == 1 and not is_backward

    def place(tensor: Tensor, is_query: bool, is_written: bool = False) -> Mapping[str, object]:
        head = tensor.stride(heads)
        row = max(head if is_query and is_folded else tensor.stride(tokens), 1)
        batches = (head * sharing, head) if is_query else (head, 0)
        rest = (row, 1, 0) if is_query != is_backward else (0, 1, row)
        return matrix(tensor, (tensor.stride(0), *batches, *rest), is_written)

    operands = [place(query, True), place(key, False), place(value, False)]
    lengths = [sharing if is_folded else query.size(tokens), key.size(tokens)]
    if is_backward:
        upstream = next(iter(arguments.values()))
        gradients = [
            place(each, each is result[0], True) for each in result[:3] if each is not None
        ]
        operands += [place(upstream, True), *gradients]
        lengths.reverse()
    else:
        operands.append(place(result[0], True, True))
    bias = arguments.get("attn_bias", arguments.get("bias"))
    if bias is not None and bias.dim() == 4:
        batch, head, row, _ = (
            0 if size == 1 else it for size, it in zip(bias.shape, bias.stride(), strict=True)
        )
        rest = (1, 0, row) if is_backward else (row, 0, 1)
        operands.append(matrix(bias, (batch, head * sharing, head, *rest)))
    batches = (query.size(0), key.size(heads), 1 if is_folded else sharing)
    sizes = (*batches, lengths[0], query.size(-1), lengths[1])
    is_causal = bool(arguments.get("is_causal") or arguments.get("custom_mask_type"))
    arithmetic = "single" if query.dtype == torch.float32 else "half"
    return product(
        sizes, operands, arithmetic, 5 if is_backward else 2, is_causal and not is_folded
    )
