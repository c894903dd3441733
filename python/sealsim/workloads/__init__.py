"""The bundled programs. Each names its own sizes in its first lines:

// What it computes.
// small: ARGUMENTS
// default: ARGUMENTS
// large: ARGUMENTS
"""

import re
from dataclasses import dataclass
from pathlib import Path

SIZES = ("small", "default", "large")
FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Bundled:
    name: str
    summary: str
    source: Path
    sizes: dict[str, list[str]]

    def files(self) -> list[Path]:
        """All that it is built from."""
        return [self.source, *sorted(self.source.parent.glob("*.h"))]


def bundled() -> dict[str, Bundled]:
    return {source.stem: _read(source) for source in sorted(FOLDER.glob("cuda/*.cu"))}


def embedded() -> dict[str, Bundled]:
    """The firmware, which only `sealsim athena run` takes."""
    return {source.stem: _read(source) for source in sorted(FOLDER.glob("embedded/*.c"))}


def _read(source: Path) -> Bundled:
    text = source.read_text(encoding="utf-8")
    sizes = re.findall(rf"^// ({'|'.join(SIZES)}):(.*)$", text, re.MULTILINE)
    summary = text.partition("\n")[0].removeprefix("// ").removesuffix(".")
    return Bundled(source.stem, summary, source, {size: args.split() for size, args in sizes})
