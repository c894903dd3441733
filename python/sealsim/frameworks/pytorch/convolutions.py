"""Stands in for cuDNN's host code. Each pass of a convolution is one launch of an implicit GEMM.

The model lays a tensor out with its channels last, and a pixel's row of the product runs on over
its neighbours' channels.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

from . import traffic
from .memory import map_tensors
from .signatures import Arguments

_FORWARD = ("input", "weight", "bias", "stride", "padding", "dilation")
_FORWARD_ALL = (*_FORWARD, "transposed", "output_padding", "groups")


def forward(arguments: Arguments) -> Tensor:
    source, weight, bias = arguments["input"], arguments["weight"], arguments["bias"]
    for name, other in ("weight", weight), ("bias", bias):
        if other is not None and (other.device, other.dtype) != (source.device, source.dtype):
            raise RuntimeError(
                f"Input type ({source.type()}) and {name} type ({other.type()}) should be the same"
            )
    described = (map_tensors(lambda it: it.to("meta"), arguments[name]) for name in _FORWARD_ALL)
    shape = torch.ops.aten.convolution.default(*described).shape
    output = torch.empty(
        shape, dtype=source.dtype, device=source.device, memory_format=_format(source, weight)
    )
    _launch("convolution", source, weight, output, arguments["groups"])
    if bias is not None:
        output.add_(bias.view(-1, *[1] * (output.dim() - 2)))
    return output


def backward(arguments: Arguments) -> tuple[Tensor | None, ...]:
    upstream, source, weight = (arguments[name] for name in ("grad_output", "input", "weight"))
    wanted, groups, layout = arguments["output_mask"], arguments["groups"], _format(source, weight)
    of_source = of_weight = of_bias = None
    if wanted[0]:
        of_source = torch.empty_like(source, memory_format=layout)
        _launch("convolution_data_gradient", upstream, weight, of_source, groups)
    if wanted[1]:
        of_weight = torch.empty_like(weight, memory_format=layout)
        pair = (upstream, source) if arguments["transposed"] else (source, upstream)
        _launch_weight_gradient(pair[0], of_weight, pair[1], groups)
    if wanted[2]:
        of_bias = upstream.sum([0, *range(2, upstream.dim())])
    return of_source, of_weight, of_bias


def _format(source: Tensor, weight: Tensor) -> torch.memory_format:
    last = {4: torch.channels_last, 5: torch.channels_last_3d}.get(source.dim())
    if last and any(
        it.is_contiguous(memory_format=last) and not it.is_contiguous() for it in (source, weight)
    ):
        return last
    return torch.contiguous_format


def _launch(name: str, source: Tensor, weight: Tensor, target: Tensor, groups: int) -> None:
    if not (source.numel() and target.numel()):
        return _submit(name, [source, weight], target, None)
    pixels, source_pixels = _pixels(target), _pixels(source)
    columns = target.size(1) // groups
    filter_size = weight.numel() // target.size(1)
    # A pass towards more pixels, which undoes a stride, uses only a part of each filter for each.
    depth = max(filter_size * min(source_pixels, pixels) // pixels, 1)
    operands = [
        traffic.matrix(
            source, (0, 0, source.size(1) // groups, max(source.numel() // pixels, 1), 0, 1)
        ),
        traffic.matrix(weight, (0, 0, columns * filter_size, 0, filter_size, 1)),
        traffic.matrix(target, (0, 0, columns, target.size(1), 1, 0), True),
    ]
    product = traffic.product((1, 1, groups, pixels, columns, depth), operands, _arithmetic(weight))
    _submit(name, [source, weight], target, None if _is_depthwise(weight, groups) else product)


def _launch_weight_gradient(source: Tensor, gradient: Tensor, target: Tensor, groups: int) -> None:
    product = None
    if source.numel() and target.numel() and not _is_depthwise(gradient, groups):
        pixels, rows = _pixels(target), target.size(1) // groups
        filter_size = gradient.numel() // target.size(1)
        operands = [
            traffic.matrix(target, (0, 0, rows, 1, 0, target.size(1))),
            traffic.matrix(
                source, (0, 0, source.size(1) // groups, 0, 1, max(source.numel() // pixels, 1))
            ),
            traffic.matrix(gradient, (0, 0, rows * filter_size, filter_size, 1, 0), True),
        ]
        product = traffic.product(
            (1, 1, groups, rows, filter_size, pixels), operands, _arithmetic(gradient)
        )
    _submit("convolution_weight_gradient", [source, target], gradient, product)


def _submit(
    name: str, read: list[Tensor], written: Tensor, product: Mapping[str, object] | None
) -> None:
    operands = [*(traffic.operand(each, False) for each in read), traffic.operand(written, True)]
    traffic.launch(name, {"operands": operands, "product": product}, written.device)


def _pixels(tensor: Tensor) -> int:
    return int(tensor.numel() // tensor.size(1))


def _is_depthwise(weight: Tensor, groups: int) -> bool:
    return groups > 1 and weight.size(1) == 1


def _arithmetic(weight: Tensor) -> str:
    if weight.dtype == torch.float32:
        return "tf32" if torch.backends.cudnn.conv.fp32_precision == "tf32" else "single"
    return "half" if weight.element_size() == 2 else "double"
