"""The bundled programs. Each names its own sizes in its first lines:

// What it computes.
// small: ARGUMENTS
// default: ARGUMENTS
// large: ARGUMENTS
"""

import functools
import re
from dataclasses import dataclass, replace
from pathlib import Path

SIZES = ("small", "default", "large")
FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Bundled:
    name: str
    summary: str
    source: Path
    sizes: dict[str, list[str]]
    #: The natural machine of a persistent-memory workload.
    pmem_machine: str | None = None

    def files(self) -> list[Path]:
        """All that it is built from."""
        return [self.source, *sorted(self.source.parent.glob("*.h"))]


#: It has no program: the machine fills its own caches.
DIRTY_CACHES = Bundled(
    "dirty-caches",
    "Horus's worst case: power fails with every cached block dirty and far from the others",
    Path(__file__),
    {size: [] for size in SIZES},
    "horus",
)


@functools.cache
def bundled() -> dict[str, Bundled]:
    cuda = [_read(source) for source in sorted(FOLDER.glob("cuda/*.cu"))]
    pmem = [replace(_read(c), pmem_machine="dolos") for c in sorted(FOLDER.glob("pmem/*.c"))]
    return {program.name: program for program in [*cuda, *pmem, DIRTY_CACHES]}


@functools.cache
def embedded() -> dict[str, Bundled]:
    """The firmware, which only `sealsim athena run` takes."""
    return {source.stem: _read(source) for source in sorted(FOLDER.glob("embedded/*.c"))}


def _read(source: Path) -> Bundled:
    text = source.read_text(encoding="utf-8")
    sizes = re.findall(rf"^// ({'|'.join(SIZES)}):(.*)$", text, re.MULTILINE)
    summary = text.partition("\n")[0].removeprefix("// ").removesuffix(".")
    return Bundled(source.stem, summary, source, {size: args.split() for size, args in sizes})
