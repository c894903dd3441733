"""PyTorch's own host code makes the launches, copies and waits. The CPU computes the values."""

import functools
from typing import Any

import torch

from .. import native
from . import large_models, operators


def adapt(package: str, skips_values: bool) -> None:
    if package == "torch":
        if torch.version.cuda is None or not torch.version.cuda.startswith("13."):
            raise ImportError(f"torch {torch.__version__} is not built for CUDA 13")
        _disable_cudnn()
        _profile_only_the_host()
        if skips_values:
            large_models.skip_host_weights()
    operators.wrap_all("aten" if package == "torch" else package, skips_values)


def _disable_cudnn() -> None:
    """It cannot run. `convolutions` stands in for it, so a script's own choice changes nothing."""
    torch.backends.cudnn.enabled = False
    torch.backends.cuda.enable_cudnn_sdp(False)
    vars(type(torch.backends.cudnn))["enabled"].setter = lambda _: None
    torch._C._set_cudnn_enabled = lambda _: None


def _profile_only_the_host() -> None:
    """CUPTI needs NVIDIA's own driver."""

    def without_cuda(
        original: Any, config: Any, activities: set[Any], *rest: Any, **more: Any
    ) -> Any:
        cuda = torch.autograd.ProfilerActivity.CUDA
        if cuda in activities:
            native.warn("PyTorch's profiler sees no kernels here; --timeline shows them")
        return original(config, activities - {cuda}, *rest, **more)

    for name in "_prepare_profiler", "_enable_profiler":
        original = getattr(torch.autograd.profiler, name)
        setattr(torch.autograd.profiler, name, functools.partial(without_cuda, original))
