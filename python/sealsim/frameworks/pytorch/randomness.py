"""Each CUDA generator gives the numbers that a CPU generator with its seed would.

After each draw, CUDA's offset is set to a digest of the CPU's state, and that state is kept. So
restoring CUDA's generator, as checkpointed layers do, gives the same numbers again.
"""

import collections
import contextlib
import ctypes
import hashlib
import threading
from collections.abc import Iterator

import torch
from torch import Tensor

from .memory import device_of
from .signatures import Arguments

#: CUDA's offsets are multiples of this.
_PHILOX_STEP = 4
#: Each takes 5 KB.
_MOST_STATES = 1 << 14
#: By their digests. Those that have been dropped are `None`.
_states: dict[int, Tensor | None] = {}
_kept = collections.deque[int]()
#: Threads take turns from reading a generator until they have moved it.
lock = threading.RLock()


class _Thread(threading.local):
    generator: torch.Generator | None = None


_thread = _Thread()


class Draw:
    """One operator's turn at its generator. It is made before the host code moves that."""

    def __init__(self, arguments: Arguments) -> None:
        torch.cuda.init()
        usual = torch.cuda.default_generators[device_of(arguments).index]
        self._cuda = arguments.get("generator") or usual
        # In a capture, the offset counts from the start of the graph.
        self._offset = int(self._cuda.get_state()[8:16].view(torch.int64))
        self._is_captured = torch.cuda.is_current_stream_capturing()

    @contextlib.contextmanager
    def taken(self) -> Iterator[None]:
        """Within this, `current` gives its numbers."""
        seed = self._cuda.initial_seed()
        if self._is_captured:
            seed = hash((seed, self._cuda.get_offset(), self._offset))
        elif self._offset:
            seed = hash((seed, self._offset))
        is_kept = not self._is_captured and self._offset in _states
        _thread.generator = (
            restored(self._offset) if is_kept else torch.Generator().manual_seed(seed)
        )
        try:
            yield
            if not self._is_captured:
                self._cuda.set_offset(save())
        finally:
            _thread.generator = None


def current() -> torch.Generator | None:
    return _thread.generator


def save() -> int:
    """Keeps the current generator's state, and gives the number that restores it."""
    assert _thread.generator
    state = _thread.generator.get_state()
    digest = hashlib.blake2b(ctypes.string_at(state.data_ptr(), len(state)), digest_size=7).digest()
    number = int.from_bytes(digest) * _PHILOX_STEP
    if _states.get(number) is None:
        _kept.append(number)
    _states[number] = state
    if len(_kept) > _MOST_STATES:
        _states[_kept.popleft()] = None
    return number


def restored(number: int) -> torch.Generator:
    if (state := _states[number]) is None:
        raise NotImplementedError(
            f"sealsim cannot repeat random numbers from over {_MOST_STATES} operators ago"
        )
    return torch.Generator().set_state(state)
