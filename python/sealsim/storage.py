"""Where sealsim keeps files, and how it writes them without ever leaving half of one."""

import atexit
import functools
import hashlib
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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


def digest(*parts: object) -> str:
    """A short name for some files' contents and some JSON values."""
    total = hashlib.sha256()
    for part in parts:
        data = part.read_bytes() if isinstance(part, Path) else json.dumps(part).encode()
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


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a new name to write to. That file becomes `path` only if all goes well."""
    partial = path.resolve().with_name(f".sealsim-{uuid.uuid4().hex}")
    try:
        yield partial
        partial.replace(path.resolve())
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    try:
        if _is_special(path):
            path.write_text(text, encoding="utf-8")
            return
        with replacing(path) as partial:
            partial.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def copy_file(source: Path, path: Path) -> None:
    try:
        if _is_special(path):
            with source.open("rb") as reader, path.open("wb") as writer:
                shutil.copyfileobj(reader, writer)
            return
        with replacing(path) as partial:
            shutil.copyfile(source, partial)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _is_special(path: Path) -> bool:
    """A device or a pipe is written to, never replaced."""
    return path.exists() and not path.is_file()
