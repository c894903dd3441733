"""The toolkit's `include` folder: NVIDIA's headers, with what CUDA 13 has removed put back."""

import re
import shutil
from pathlib import Path

from sealsim.cuda.toolchain import CLOSED_ADVICE, CLOSED_LIBRARIES, INCLUDE, cuda_home

#: Our header that follows each of these.
_ADDITIONS = {
    "cuda_runtime_api.h": "sealsim_removed_api.h",
    "cuda_runtime.h": "sealsim_removed.h",
    "nvrtc.h": "sealsim_nvrtc.h",
}
#: Headers that are gone, and the one that now declares what each did.
_MOVED = {
    **{f"nvToolsExt{part}.h": f"nvtx3/nvToolsExt{part}.h" for part in ("", "Cuda", "CudaRt")},
    "cuda_surface_types.h": "sealsim_references.h",
    "cuda_texture_types.h": "sealsim_references.h",
    "sm_11_atomic_functions.h": "cuda_runtime.h",
    "sm_12_atomic_functions.h": "cuda_runtime.h",
    "sm_13_double_functions.h": "cuda_runtime.h",
    "surface_functions.h": "sealsim_references.h",
    "texture_fetch_functions.h": "sealsim_references.h",
}
#: What `cudaDeviceProp` has lost, in the order of crates/device/src/properties.rs.
_LOST_PROPERTIES = (
    *("clockRate", "memoryClockRate", "deviceOverlap", "maxTexture1DLinear"),
    *("singleToDoublePrecisionPerfRatio", "computeMode", "kernelExecTimeoutEnabled"),
    "cooperativeMultiDeviceLaunch",
)


def write_headers(folder: Path) -> None:
    folder.mkdir()
    # Copies, since gcc seeks a header's neighbours beside the target of a link.
    for entry in (cuda_home() / "include").iterdir():
        if entry.is_dir():
            (folder / entry.name).symlink_to(entry)
        else:
            shutil.copyfile(entry, folder / entry.name)
    shutil.copytree(INCLUDE, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    for name, addition in _ADDITIONS.items():
        with (folder / name).open("a") as header:
            header.write(f'\n#include "{addition}"\n')
    for name, successor in _MOVED.items():
        (folder / name).write_text(f'#include "{successor}"\n')
    for library, (_, names) in CLOSED_LIBRARIES.items():
        message = f"this is {library}, which {CLOSED_ADVICE} (if unused, remove the #include)"
        for name in names:
            (folder / name).write_text(f'#error "{message}"\n')
    _restore_properties(folder / "driver_types.h")


def _restore_properties(header: Path) -> None:
    """They take the end of its reserved words, so the type keeps its name and its size."""
    fields = ", ".join(_LOST_PROPERTIES)
    reserved = rb"(?s)(struct __device_builtin__ cudaDeviceProp\s*\{.*?reserved\[\d+)\];"
    restored = rf"\1 - {len(_LOST_PROPERTIES)}], {fields};".encode()
    header.write_bytes(re.sub(reserved, restored, header.read_bytes(), count=1))
