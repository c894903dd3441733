"""Where sealsim keeps files, and how it writes them without ever leaving half of one."""

import atexit
import fcntl
import functools
import hashlib
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from sealsim._core import InputError

PACKAGE = Path(__file__).parent
PRESETS = PACKAGE / "machines"


@functools.cache
def cache_root() -> Path:
    """The user's cache, or a folder for this process alone if that cannot be written."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    root = Path(os.environ.get("SEALSIM_CACHE") or Path(home, "sealsim")).absolute()
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError:
        root = Path(tempfile.mkdtemp(prefix="sealsim-"))
        atexit.register(shutil.rmtree, root, ignore_errors=True)
    return root


def cache_folder(name: str) -> Path:
    folder = cache_root() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cached(path: Path, make: Callable[[Path], object]) -> Path:
    """Makes a file once, however many threads and processes ask, and again if it gets damaged."""
    seal = path.with_name(f".{path.name}.digest")

    def fingerprint() -> str:
        return digest(path, os.access(path, os.X_OK))

    def is_whole() -> bool:
        with suppress(OSError):
            return seal.read_bytes() == fingerprint().encode()
        return False

    if not is_whole():
        with path.with_name(f".{path.name}.lock").open("w") as lock:
            # Some network file systems have no locks. Then the work may be done twice.
            with suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_EX)
            if not is_whole():
                with replacing(path) as partial:
                    make(partial)
                write_text(seal, fingerprint())
    return path


def digest(*parts: object) -> str:
    """A short name for some files' contents and some JSON values."""
    total = hashlib.sha256()
    for part in parts:
        data = (
            part.read_bytes()
            if isinstance(part, Path)
            else json.dumps(part, sort_keys=True).encode()
        )
        total.update(hashlib.sha256(data).digest())
    return total.hexdigest()[:24]


def check_writable(path: Path) -> None:
    """Refuses an output file before the work, and not after it."""
    folder = path.resolve().parent
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not folder.is_dir():
        raise InputError(f"cannot write {path}: the folder {path.parent} does not exist")
    if not os.access(path if _is_special(path) else folder, os.W_OK):
        raise InputError(f"cannot write {path}: permission denied")


def make_folder(path: Path) -> None:
    """Makes an output folder, or refuses it before the work."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"cannot write to the folder {path}: {cause}") from error


@contextmanager
def replacing(path: Path, follow: bool = True) -> Iterator[Path]:
    """Yields a new name to write to. That file becomes `path` only if all goes well."""
    target = path.resolve() if follow else path
    partial = target.with_name(f".sealsim-{uuid.uuid4().hex}")
    try:
        yield partial
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    """Yields a file that becomes `path` once all of it is on the disk."""
    try:
        if _is_special(path):
            with path.open("wb") as file:
                yield file
            return
        with replacing(path) as partial, partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def write_bytes(path: Path, data: bytes) -> None:
    with writing(path) as file:
        file.write(data)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))


def copy_file(source: Path, path: Path) -> None:
    with source.open("rb") as reader, writing(path) as writer:
        shutil.copyfileobj(reader, writer)


def _is_special(path: Path) -> bool:
    """A device or a pipe is written to, never replaced."""
    return path.exists() and not path.is_file()
