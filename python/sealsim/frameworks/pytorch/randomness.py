"""Each CUDA generator gives the numbers that a CPU generator with its seed would.

The CPU's state is kept for each offset that CUDA's reaches, so that restoring an offset, as
checkpointed layers do, gives the same numbers again.
"""

import contextlib
import itertools
from collections.abc import Iterator

import torch
from torch import Tensor

from .signatures import Arguments, Signature

#: The least by which CUDA's generator moves.
_PHILOX_STEP = 4
#: Each takes 5 KB.
_MOST_STATES = 1 << 14
#: By a seed and an offset. Those that have been dropped are `None`.
_states: dict[tuple[int, int], Tensor | None] = {}
_kept: list[tuple[int, int]] = []
_numbers = itertools.count(1)


class Draw:
    """One operator's turn at its generator. It is made before the host code moves that."""

    def __init__(self, arguments: Arguments) -> None:
        torch.cuda.init()
        usual = torch.cuda.default_generators[torch.cuda.current_device()]
        generator = arguments.get("generator") or usual
        self._generator = None
        if generator.device.type != "cuda" or torch.cuda.is_current_stream_capturing():
            self._state = _fresh(torch.cuda.initial_seed(), -next(_numbers))
            return
        key = generator.initial_seed(), generator.get_offset()
        generator.set_offset(key[1] + _PHILOX_STEP)
        self._generator, self._state = generator, _recall(key)

    @contextlib.contextmanager
    def as_default(self) -> Iterator[None]:
        """Some CPU kernels take no generator. In a graph, each launch goes on from the last."""
        before = torch.default_generator.get_state()
        torch.default_generator.set_state(self._state)
        try:
            yield
        finally:
            self._state = torch.default_generator.get_state()
            torch.default_generator.set_state(before)
            if self._generator:
                _keep((self._generator.initial_seed(), self._generator.get_offset()), self._state)


def draw_for(signature: Signature, arguments: Arguments) -> Draw | None:
    is_random = signature.is_random and arguments.get("dropout_p") != 0
    return Draw(arguments) if is_random else None


def save() -> int:
    """Keeps the default generator's state, for a backward pass that draws its mask again."""
    number = next(_numbers)
    _keep((-1, number), torch.default_generator.get_state())
    return number


def restored(number: int) -> torch.Generator:
    return torch.Generator().set_state(_recall((-1, number)))


def _recall(key: tuple[int, int]) -> Tensor:
    state = _states[key] if key in _states else _fresh(*key)
    if state is None:
        raise NotImplementedError(
            f"sealsim cannot repeat random numbers from over {_MOST_STATES} operators ago"
        )
    return state


def _fresh(seed: int, offset: int) -> Tensor:
    return torch.Generator().manual_seed(hash((seed, offset)) if offset else seed).get_state()


def _keep(key: tuple[int, int], state: Tensor) -> None:
    if _states.get(key) is None:
        _kept.append(key)
    _states[key] = state
    if len(_kept) > _MOST_STATES:
        _states[_kept.pop(0)] = None
