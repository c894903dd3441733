"""sealsim's CUDA runtime, which is preloaded. `crates/cudart/src/scripts.rs` has its side."""

import ctypes
import enum
import json
from collections.abc import Callable, Mapping

_library = ctypes.CDLL("libcudart.so.13")
_library.sealsimActivity.restype = ctypes.c_uint64
# C code holds these for as long as the process lives.
_callbacks: list[object] = []


class State(enum.IntEnum):
    """The bits of `operator_state`."""

    AWAITS_TRAFFIC = 1
    OWES_VALUES = 2
    IS_INTERRUPTED = 4
    MAY_BE_CAPTURED = 8


begin_operator: Callable[[bool], int] = _library.sealsimBeginOperator
operator_state: Callable[[], int] = _library.sealsimOperatorState
#: Changes for as long as the program uses CUDA.
activity: Callable[[], int] = _library.sealsimActivity


def begin_script(observe: Callable[[], None]) -> None:
    _callbacks.append(ctypes.CFUNCTYPE(None)(observe))
    _library.sealsimBeginScript(_callbacks[-1])


def end_operator(traffic: Mapping[str, object] | None) -> None:
    _library.sealsimEndOperator(traffic and json.dumps(traffic).encode())


def note_call_site(place: str) -> None:
    _library.sealsimCallSite(place.encode(errors="replace"))


def warn(message: str) -> None:
    _library.sealsimWarn(message.encode(errors="replace"))


def add_to_graph(stream: int, function: Callable[[], None]) -> None:
    """Each launch of the graph that is being captured will call it."""
    _callbacks.append(ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: function()))
    _library.cudaLaunchHostFunc(ctypes.c_void_p(stream), _callbacks[-1], None)
