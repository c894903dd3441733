"""Wraps each CUDA operator. Its host code runs, and then the CPU gives its values."""

import threading
import warnings
from collections.abc import Callable
from typing import Any

import torch

from .. import native, places
from ..native import State
from . import convolutions, large_models, randomness, traffic, values
from .memory import device_of
from .randomness import Draw
from .signatures import Arguments, Signature


def _power_of_number(arguments: Arguments) -> Any:
    """PyTorch's own host code makes a number on the GPU, which it cannot pass to Python."""
    exponent = arguments["exponent"]
    dtype = torch.result_type(arguments["self"], exponent)
    base = torch.ones((), dtype=dtype, device=exponent.device)
    return torch.pow(base, exponent, out=arguments.get("out"))


def _search_for_number(arguments: Arguments) -> Any:
    """Likewise."""
    sequence = arguments["sorted_sequence" if "sorted_sequence" in arguments else "boundaries"]
    kind = torch.int32 if arguments["out_int32"] else torch.int64
    out = arguments.get("out")
    result = torch.empty((), dtype=kind, device=sequence.device) if out is None else out.resize_(())
    return result.fill_(0)


#: What runs in place of an operator's host code.
_STAND_INS: dict[str, Callable[[Arguments], Any]] = {
    "aten::convolution": convolutions.forward,
    "aten::_convolution": convolutions.forward,
    "aten::convolution_backward": convolutions.backward,
    "aten::pow.Scalar": _power_of_number,
    "aten::pow.Scalar_out": _power_of_number,
    "aten::searchsorted.Scalar": _search_for_number,
    "aten::searchsorted.Scalar_out": _search_for_number,
    "aten::bucketize.Scalar": _search_for_number,
}
#: Besides those with a CUDA kernel. `copy_` has one kernel for all devices, which launches.
_WRAPPED = {"aten::copy_", *_STAND_INS}
#: These have a CUDA kernel that only allocates, or only describes memory.
_WITHOUT_WORK = {"empty", "empty_strided", "resize", "set", "record_stream", "is_set_to"}
_WITHOUT_WORK |= {"_efficientzerotensor", "_reshape_alias", "view", "view_as_real"}

# Their registrations last as long as they do.
_libraries: list[torch.library.Library] = []


class _Thread(threading.local):
    #: The operators that have begun and not ended.
    depth = 0


_thread = _Thread()


def wrap_all(namespace: str, skips_values: bool) -> None:
    library = torch.library.Library(namespace, "IMPL")
    _libraries.append(library)
    with warnings.catch_warnings():
        # PyTorch warns of the first kernel that is replaced.
        warnings.simplefilter("ignore")
        for name in torch._C._dispatch_get_all_op_names():
            if name.startswith(f"{namespace}::") and (overload := _with_cuda_kernel(name)):
                kernel = _Operator(overload, skips_values).kernel
                library.impl(overload, kernel, "CUDA", with_keyset=True, allow_override=True)


def _with_cuda_kernel(name: str) -> Any:
    if not (name in _WRAPPED or torch._C._dispatch_has_kernel_for_dispatch_key(name, "CUDA")):
        return None
    namespace, _, rest = name.partition("::")
    packet, _, variant = rest.partition(".")
    overload = getattr(getattr(getattr(torch.ops, namespace), packet), variant or "default")
    return None if overload.is_view or packet.removesuffix("_") in _WITHOUT_WORK else overload


class _Operator:
    def __init__(self, overload: Any, skips_values: bool) -> None:
        self._overload = overload
        self._original = torch.library.get_kernel(overload, "CUDA")
        self._skips_values = skips_values
        self._signature: Signature | None = None

    def kernel(self, keys: object, /, *args: Any, **kwargs: Any) -> Any:
        self._signature = signature = self._signature or Signature(self._overload)
        with torch._C.DisableTorchFunction():
            arguments = signature.bind(args, kwargs)
            if _thread.depth:
                return self._run_host_code(signature, keys, arguments)[0]
            places.note()
            if not signature.is_random or arguments.get("dropout_p") == 0:
                return self._run(signature, keys, arguments, None)
            with randomness.lock:
                return self._run(signature, keys, arguments, Draw(arguments))

    def _run(
        self, signature: Signature, keys: object, arguments: Arguments, draw: Draw | None
    ) -> Any:
        result, state = self._run_host_code(signature, keys, arguments)
        if state & State.IS_INTERRUPTED:
            return self._finish_interrupted(signature, arguments, draw)
        if not state & State.OWES_VALUES:
            return result
        return self._give_values(signature, arguments, result, state, draw)

    def _run_host_code(self, signature: Signature, keys: object, arguments: Arguments) -> Any:
        native.begin_operator(signature.name == "copy")
        _thread.depth += 1
        result = None
        try:
            if stand_in := _STAND_INS.get(signature.full_name):
                result = stand_in(arguments)
            else:
                given = signature.for_host_code(arguments)
                result = signature.call(self._original.call_boxed, given, keys)
        except RuntimeError:
            if _thread.depth > 1 or not native.operator_state() & State.IS_INTERRUPTED:
                raise
        finally:
            _thread.depth -= 1
            state = native.operator_state()
            awaits = state & State.AWAITS_TRAFFIC and not state & State.IS_INTERRUPTED
            native.end_operator(traffic.of(signature, arguments, result) if awaits else None)
        return result, state

    def _give_values(
        self, signature: Signature, arguments: Arguments, result: Any, state: int, draw: Draw | None
    ) -> Any:
        compute: Callable[[], Any]
        if self._skips_values and large_models.has_large([*arguments.values(), result]):
            compute = large_models.Zeroing(signature, arguments, result)
        else:
            compute = values.Computation(signature, arguments, result, draw)
        if state & State.MAY_BE_CAPTURED and torch.cuda.is_current_stream_capturing():
            native.add_to_graph(torch.cuda.current_stream().cuda_stream, values.in_graph(compute))
            return result
        return values.replace_misfits(result, compute())

    def _finish_interrupted(
        self, signature: Signature, arguments: Arguments, draw: Draw | None
    ) -> Any:
        """Its host code needed a value or a closed library, so one launch stands for the rest."""
        if torch.cuda.is_current_stream_capturing():
            raise NotImplementedError(f"sealsim cannot capture {signature.full_name} in a graph")
        native.warn(
            f"{signature.full_name.partition('.')[0]} needs its own results or a closed library, "
            "so one pass over its operands stands for its later launches, and may take less time"
        )
        result = values.compute_alone(signature, arguments, draw)
        traffic.launch(
            signature.name, traffic.of(signature, arguments, result), device_of(arguments)
        )
        return result
