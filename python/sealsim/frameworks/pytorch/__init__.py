"""PyTorch's own host code makes the launches, copies and waits. The CPU computes the values."""

import torch

from . import large_models, operators


def adapt(package: str, skips_values: bool) -> None:
    if package == "torch":
        if torch.version.cuda is None or not torch.version.cuda.startswith("13."):
            raise ImportError(f"torch {torch.__version__} is not built for CUDA 13")
        _disable_cudnn()
        if skips_values:
            large_models.skip_host_weights()
    operators.wrap_all("aten" if package == "torch" else package, skips_values)


def _disable_cudnn() -> None:
    """It cannot run. `convolutions` stands in for it, so a script's own choice changes nothing."""
    torch.backends.cudnn.enabled = False
    torch.backends.cuda.enable_cudnn_sdp(False)
    vars(type(torch.backends.cudnn))["enabled"].setter = lambda _: None
    torch._C._set_cudnn_enabled = lambda _: None
