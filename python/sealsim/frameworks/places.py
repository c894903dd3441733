"""Which of a script's lines is running."""

import enum
import functools
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FrameType

from . import native

#: Their lines say how a call was made, and not why.
_FRAMEWORKS = {"torch", "triton", "numba", "numba_cuda", "cuda"}
_INSTALLED = {"site-packages", "dist-packages"}
#: The script may leave it.
_START = Path.cwd()
_last = ""


class _Owner(enum.Enum):
    USER = enum.auto()
    LIBRARY = enum.auto()
    FRAMEWORK = enum.auto()


def describe(lines: Iterable[tuple[str, int | None]]) -> str:
    """The user's innermost line, with a library's within it. `lines` start at the innermost."""
    within = ""
    for file, line in lines:
        owner, name = _classify(file)
        if owner is _Owner.USER:
            return f"{name}:{line}{within}"
        if owner is _Owner.LIBRARY and not within:
            within = f" > {name}:{line}"
    return within.removeprefix(" > ")


def stack(frame: FrameType | None) -> Iterator[tuple[str, int | None]]:
    while frame:
        yield frame.f_code.co_filename, frame.f_lineno
        frame = frame.f_back


def note() -> None:
    """Tells the trace. Autograd's threads have no lines, so theirs stays that of `backward`."""
    global _last
    place = describe(stack(sys._getframe(1)))
    if place and place != _last:
        _last = place
        native.note_call_site(place)


@functools.cache
def _classify(file: str) -> tuple[_Owner, str]:
    path = _START / file
    for depth, part in enumerate(path.parts, 1):
        if part in _INSTALLED and depth < len(path.parts):
            owner = _Owner.FRAMEWORK if path.parts[depth] in _FRAMEWORKS else _Owner.LIBRARY
            return owner, f"{path.parts[depth]}/{path.name}"
    compiled = os.environ["TORCHINDUCTOR_CACHE_DIR"]
    folders = (Path(__file__).parent, sysconfig.get_path("stdlib"), compiled)
    is_hidden = not path.is_file() or any(path.is_relative_to(folder) for folder in folders)
    return _Owner.FRAMEWORK if is_hidden else _Owner.USER, path.name
