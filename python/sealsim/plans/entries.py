"""The workloads of a sweep or a study."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

from sealsim.inputs import Workload
from sealsim.plans.nodes import Node
from sealsim.pmem.options import SetUp
from sealsim.quantities import value_text
from sealsim.workloads import bundled

#: Starts the keys that go into a command line, where `{name}` stands for `input.name`.
INPUT = "input."
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_FIELDS = ("name", "args", "size", "label", "max_instructions", "skip", "start")


@dataclass(frozen=True)
class Entry:
    """A workload, before its inputs are filled in."""

    node: Node
    #: Its name and arguments, or a command line that is yet to be split.
    command: tuple[str, ...] | str
    size: str | None = None
    max_instructions: int | None = None
    #: For a bundled program that is given neither arguments nor a size.
    usual_size: str | None = None
    set_up: SetUp = field(default_factory=SetUp)

    def inputs(self) -> set[str]:
        """The keys that it would take."""
        text = self.command if isinstance(self.command, str) else " ".join(self.command)
        return {INPUT + name for name in _PLACEHOLDER.findall(text)}

    def workload(self, settings: Mapping[str, object]) -> Workload:
        def fill(text: str) -> str:
            return _PLACEHOLDER.sub(
                lambda found: value_text(settings.get(INPUT + found[1], found[0])), text
            )

        size = self.size
        if isinstance(self.command, str):
            for key in sorted(self.inputs() - settings.keys()):
                raise self.node.error(f"{self.node.name} needs a value for {key}, in [keys]")
            name, *args = self._split(fill(self.command))
            if name in bundled() and len(args) == 2 and args[0] == "--size":
                size, args = args[1], []
        else:
            name, *args = map(fill, self.command)
        folder = None if name in bundled() else self.node.file.parent
        if name in bundled() and not args:
            size = size or self.usual_size
        return Workload(name, tuple(args), size, self.max_instructions, folder, set_up=self.set_up)

    def _split(self, line: str) -> list[str]:
        try:
            return shlex.split(line) or [""]
        except ValueError as error:
            raise self.node.error(f"{self.node.name} is no command line: {error}") from error


def read(node: Node, usual_size: str | None) -> dict[str, Entry]:
    """By label. They are a list, or a table of command lines."""
    if isinstance(node.value, dict) and "name" not in node.value:
        lines = node.fields().items()
        return {label: Entry(it, it.get(str), usual_size=usual_size) for label, it in lines}
    found: dict[str, Entry] = {}
    for item in node.items():
        label, entry = _entry(item, usual_size)
        if label in found:
            raise item.error(f"workloads has '{label}' twice")
        found[label] = entry
    return found


def _entry(node: Node, usual_size: str | None) -> tuple[str, Entry]:
    if isinstance(node.value, str):
        return node.value, Entry(node, (node.value,), usual_size=usual_size)
    if not isinstance(node.value, dict):
        raise node.error('expected a name, or a table such as { name = "app.cu", args = ["64"] }')
    node.fields(_FIELDS)
    name = node["name"].get(str)
    size = node["size"].get(str)
    args = node["args"].value if node["args"] else []
    most = node["max_instructions"].get(int)
    if name is None:
        raise node.error("this workload has no name")
    if not isinstance(args, list) or not all(type(word) in (str, int, float) for word in args):
        raise node["args"].error('args must be a list of words, such as ["-n", "64"]')
    if most is not None and not 0 < most < 2**63:
        raise node["max_instructions"].error("max_instructions must be at least 1")
    if re.match(r"[-+.\d]", str(node["skip"].value or "")):
        raise node["skip"].error("skip names a function; warmup.instructions in [keys] counts")
    functions = node["skip"].get(str), node["start"].get(str)
    with node.blaming():
        set_up = SetUp(*functions)
    words = tuple(map(str, args))
    label = node["label"].get(str) or " ".join(filter(None, [name, size, shlex.join(words)]))
    return label, Entry(node, (name, *words), size, most, usual_size, set_up)
