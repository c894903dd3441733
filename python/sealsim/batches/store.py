"""Finished results, each in a file of its own under its task's key."""

import json
from contextlib import suppress
from pathlib import Path

from sealsim.cache import digest
from sealsim.results import Document
from sealsim.storage import make_folder, write_text


class Store:
    def __init__(self, folder: Path) -> None:
        make_folder(folder)
        self._folder = folder

    def get(self, key: str) -> Document | None:
        """An entry that is damaged, or that was another key's, counts as absent."""
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            entry = json.loads(self._path(key).read_bytes())
            if entry["checksum"] == digest(key, entry["result"]):
                return dict(entry["result"])
        return None

    def put(self, key: str, result: Document) -> None:
        write_text(self._path(key), json.dumps({"checksum": digest(key, result), "result": result}))

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.json"
