"""Reads the fields that sweeps and studies share. `docs/sweeps.md` describes them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sealsim.batches import slurm_keys
from sealsim.plans import entries
from sealsim.plans.entries import INPUT, Entry
from sealsim.plans.nodes import Node, parse
from sealsim.quantities import value_text
from sealsim.results import Document
from sealsim.storage import PRESETS

Settings = dict[str, Any]
#: Each key with the place that gives its value.
Keys = dict[str, Node]
SIZES = ("quick", "default", "full")
_FIELDS = (
    *("workloads", "size", "sizes", "machines", "schemes", "baseline", "verify"),
    *("keys", "axes", "slurm"),
    # Only `reproduce` reads these.
    *("title", "runner", "measures", "figures", "claims", "claims_of", "causes"),
    *("trends", "proportions", "ranges"),
)


@dataclass(frozen=True)
class Variant:
    """A scheme, perhaps under a label and with keys of its own."""

    node: Node
    #: As `-s` takes it.
    name: str
    label: str | None
    keys: Keys


@dataclass(frozen=True)
class Axis:
    node: Node
    #: What a figure calls it.
    label: str
    steps: dict[str, Keys]
    #: Whether it is one of `[axes]`, and not a list in `[keys]`.
    is_linked: bool

    def keys(self) -> Keys:
        return {key: node for step in self.steps.values() for key, node in step.items()}


@dataclass(frozen=True)
class Size:
    about: str
    workloads: dict[str, Entry]
    keys: Keys
    #: The variants and axes that a study leaves out, and perhaps `ranges` or `repairs`.
    skip: list[str]


@dataclass(frozen=True)
class Plan:
    root: Node
    sizes: dict[str, Size]
    #: The path or the preset of each. With none, the workloads and schemes choose.
    machines: dict[str, Node]
    variants: list[Variant]
    #: With the first value of each list.
    keys: Keys
    axes: dict[str, Axis]
    verify: bool
    slurm: Document

    def size(self, name: str) -> Size:
        if name not in self.sizes:
            raise self.root["sizes"].error(f"it has no [sizes.{name}]")
        return self.sizes[name]

    def assignments(self) -> Iterator[tuple[str, Node]]:
        """Every place that sets a key, with the most particular first."""
        tables = [variant.keys for variant in self.variants]
        tables += map(keys_of, self.root["ranges"]["also"].fields().values())
        tables += [step for axis in self.axes.values() for step in axis.steps.values()]
        tables += [*(size.keys for size in self.sizes.values()), self.keys]
        return (pair for table in tables for pair in table.items())

    def blame(self, message: str, settings: Mapping[str, object], otherwise: Node) -> Node:
        """The place of the key, or else of the scheme, that a message names first."""
        keys = [pair for pair in self.assignments() if settings.get(pair[0]) == pair[1].value]
        schemes = [(variant.name, variant.node) for variant in self.variants]
        schemes += [(node.value, node) for node in self.root["baseline"].items()]
        for candidates in keys, schemes:
            found = [
                (match.start(), node)
                for name, node in candidates
                if (match := re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", message))
            ]
            if found:
                return min(found, key=lambda pair: pair[0])[1]
        return otherwise


def read(path: Path) -> Plan:
    root = parse(path)
    root.fields(_FIELDS)
    for name, node in root["slurm"].fields().items():
        with node.blaming():
            slurm_keys.check({name: node.value})
    root["baseline"].get(str)
    lists = {key: _values(key, node) for key, node in _flattened(root["keys"]).items()}
    plan = Plan(
        root,
        _sizes(root),
        _machines(root["machines"]),
        _variants(root["schemes"]),
        {key: nodes[0] for key, nodes in lists.items()},
        _axes(root, lists),
        bool(root["verify"].get(bool)),
        root["slurm"].value or {},
    )
    _check_keys(plan)
    return plan


def keys_of(table: Node) -> Keys:
    """A table that gives one value to each key."""
    keys = _flattened(table)
    for key, node in keys.items():
        if not isinstance(node.value, str | int | float):
            raise node.error(f'{key} must have one value here, such as "2MiB"')
    return keys


def settings_of(*tables: Keys) -> Settings:
    """A later table overrides an earlier one."""
    return {key: node.value for table in tables for key, node in table.items()}


def refuse_overlap(axes: Iterable[Axis]) -> None:
    """For axes that are crossed, where one would hide the other's values."""
    seen: Keys = {}
    for axis in axes:
        for key, node in axis.keys().items():
            if key in seen:
                raise node.error(f"{key} is on two axes; keep it on one")
            seen[key] = node


def _flattened(table: Node) -> Keys:
    """TOML makes a nested table of a dotted key that has no quotes."""
    keys: Keys = {}
    pending = list(table.fields().items())
    while pending:
        name, node = pending.pop(0)
        if isinstance(node.value, dict) and node.value:
            pending[:0] = [(f"{name}.{part}", child) for part, child in node.fields().items()]
        elif keys.setdefault(name.strip(), node) is not node:
            raise node.error(f"{name.strip()} is given twice")
    return keys


def _values(key: str, node: Node) -> list[Node]:
    items = node.items()
    if not items or not all(isinstance(item.value, str | int | float) for item in items):
        raise node.error(f'keys.{key} must be a value or a list of them, as in ["2MiB"]')
    seen: set[object] = set()
    for item in items:
        if not seen.isdisjoint(forms := {item.value, value_text(item.value)}):
            raise item.error(f"keys.{key} has '{item.value}' twice")
        seen |= forms
    return items


def _axes(root: Node, lists: Mapping[str, list[Node]]) -> dict[str, Axis]:
    axes = {
        key: Axis(nodes[0], key, {value_text(it.value): {key: it} for it in nodes}, False)
        for key, nodes in lists.items()
        if len(nodes) > 1
    }
    for name, node in root["axes"].fields().items():
        node.fields(("label", "steps"))
        steps = {label: keys_of(step) for label, step in node["steps"].fields().items()}
        if not steps or "" in steps:
            raise node.error(
                f'{node.name} needs steps with names, such as steps.small = {{ l2.size = "1MiB" }}'
            )
        if name in axes:
            raise node.error(f"{name} is a list in [keys] too; give this axis another name")
        label = node["label"].get(str)
        axes[name] = Axis(node, name if label is None else label, steps, True)
    return axes


def _sizes(root: Node) -> dict[str, Size]:
    tables = root["sizes"].fields(SIZES)
    if root["workloads"] or not tables:
        tables.setdefault("default", root["sizes"]["default"])
    sizes = {}
    for name, node in tables.items():
        node.fields(("about", "workloads", "size", "keys", "skip"))
        listed = node["workloads"] or root["workloads"]
        if not (workloads := entries.read(listed, (node["size"] or root["size"]).get(str))):
            raise (listed or node).error(
                'it names no workloads; add a line such as workloads = ["nw", "app.cu"]'
            )
        about = node["about"].get(str) or ""
        sizes[name] = Size(about, workloads, keys_of(node["keys"]), node["skip"].read(list[str]))
    return sizes


def _machines(listed: Node) -> dict[str, Node]:
    if listed.value == []:
        raise listed.error("machines must be a list of one or more names in quotes")
    machines: dict[str, Node] = {}
    folder = listed.file.parent
    for node in listed.items():
        if not (name := node.get(str)):
            raise node.error("a machine's name cannot be empty")
        if Path(name).stem in (Path(other).stem for other in machines):
            raise node.error(f"machines has '{Path(name).stem}' twice")
        is_preset = (PRESETS / f"{name}.toml").is_file()
        is_file = not is_preset and ("." in name or (folder / name).exists())
        machines[str(folder / name) if is_file else name] = node
    return machines


def _variants(listed: Node) -> list[Variant]:
    """They are a list, or a table by label."""
    if listed and not listed.value:
        raise listed.error("schemes must be a list of one or more names in quotes")
    if isinstance(listed.value, dict) and "name" not in listed.value:
        return [_variant(node, label) for label, node in listed.fields().items()]
    return [_variant(node, None) for node in listed.items()]


def _variant(node: Node, label: str | None) -> Variant:
    if isinstance(node.value, dict):
        node.fields(("name", "keys", "label") if label is None else ("name", "keys"))
        label = node["label"].get(str) if label is None else label
        variant = Variant(node, node["name"].get(str), label, keys_of(node["keys"]))
    else:
        variant = Variant(node, node.value, label, {})
    if not (isinstance(variant.name, str) and variant.name):
        raise node.error(
            'expected the name of a scheme, or a table such as { name = "pssm", label = "roomy", '
            'keys = { "security.mac_cache" = "8KiB" } }'
        )
    if label is not None and not label.strip():
        raise node.error("a label cannot be empty")
    return variant


def _check_keys(plan: Plan) -> None:
    workloads = (entry for size in plan.sizes.values() for entry in size.workloads.values())
    taken = {key for entry in workloads for key in entry.inputs()}
    for key, node in plan.assignments():
        if key.startswith(INPUT) and key not in taken:
            name = key.removeprefix(INPUT)
            raise node.error(f"{key} changes nothing: no workload has {{{name}}} in its arguments")
    for size in plan.sizes.values():
        for key in size.keys.keys() & plan.axes.keys():
            if not plan.axes[key].is_linked:
                raise size.keys[key].error(f"{key} is a list in [keys], so a size cannot set it")
