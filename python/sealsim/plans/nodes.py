"""The values of a TOML file, each of which can say on which line it stands."""

import bisect
import dataclasses
import math
import tomllib
import types
import typing
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

from sealsim._core import InputError
from sealsim.names import suggest

_T = TypeVar("_T")
_MOST_BYTES = 1 << 20
_KINDS = {
    str: "text in quotes",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    list: "a list",
    dict: "a table",
}
#: What may still be open at the end of a line.
_CLOSERS = ("", "]", "]}", "]}]", "]}}", "]}}]")


@dataclass(frozen=True, eq=False)
class Node:
    file: Path
    text: str = field(repr=False)
    #: The names and indices that lead to it.
    route: tuple[str | int, ...]
    #: None if the file leaves it out.
    value: Any = field(repr=False)

    @property
    def name(self) -> str:
        return ".".join(step for step in self.route if isinstance(step, str))

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, name: str) -> "Node":
        return self._child(name, (self.get(dict) or {}).get(name))

    def get(self, kind: type) -> Any:
        """Its value, which must be of this kind if it is there."""
        if self and not _is_a(self.value, kind):
            raise self.error(f"{self.name} must be {_KINDS[kind]}")
        return self.value

    def fields(self, known: Collection[str] | None = None) -> dict[str, "Node"]:
        found = {name: self[name] for name in self.get(dict) or {}}
        for name, node in found.items():
            if known is not None and name not in known:
                raise node.error(f"unknown field '{name}'; {suggest(name, known)}")
        return found

    def items(self) -> list["Node"]:
        """A single value counts as a list of one."""
        if isinstance(self.value, list):
            return [self._child(index, item) for index, item in enumerate(self.value)]
        return [self] if self else []

    def read(self, kind: Any) -> Any:
        """Its value as a type: a dataclass, a union, a literal, a list or a dictionary."""
        origin, arguments = typing.get_origin(kind), typing.get_args(kind)
        if dataclasses.is_dataclass(kind):
            return self.build(typing.cast(type, kind))
        if origin in (typing.Union, types.UnionType):
            fitting = (it for it in arguments if _is_a(self.value, typing.get_origin(it) or it))
            return self.read(next(fitting, arguments[0]))
        if origin is Literal:
            if self.get(str) not in arguments:
                advice = suggest(self.value, arguments)
                raise self.error(f"{self.name} cannot be '{self.value}'; {advice}")
            return self.value
        if origin is list:
            return [item.read(arguments[0]) for item in self.items()]
        if origin is dict:
            return {name: node.read(arguments[1]) for name, node in self.fields().items()}
        return self.get(kind)

    def build(self, kind: type[_T]) -> _T:
        """A dataclass, from a table of its fields."""
        hints = typing.get_type_hints(kind)
        given = {name: node.read(hints[name]) for name, node in self.fields(hints).items()}
        for each in dataclasses.fields(typing.cast(Any, kind)):
            is_needed = each.default is each.default_factory is dataclasses.MISSING
            if is_needed and each.name not in given:
                raise self.error(f"{self.name} lacks the field '{each.name}'")
        return kind(**given)

    def error(self, message: str) -> InputError:
        line = _line(self.text, self.route if self else self.route[:-1])
        return InputError(f"{self.file}: {f'line {line}: ' if line else ''}{message}")

    @contextmanager
    def blaming(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise self.error(str(error)) from error

    def _child(self, step: str | int, value: object) -> "Node":
        return Node(self.file, self.text, (*self.route, step), value)


def parse(path: Path) -> Node:
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise InputError(f"{path}: the file may hold at most 1 MiB")
        text = data.decode("utf-8-sig")
        return Node(path, text, (), tomllib.loads(text))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"{path}: the file is not UTF-8 text; save it as UTF-8") from error
    except RecursionError as error:
        raise InputError(f"{path}: its lists or tables are nested too deeply") from error
    except ValueError as error:
        raise InputError(f"{path}: this is not TOML: {error}") from error


def _is_a(value: object, kind: object) -> bool:
    if kind is float:
        return type(value) is int or (isinstance(value, float) and math.isfinite(value))
    return type(value) is kind


def _line(text: str, route: tuple[str | int, ...]) -> int | None:
    """tomllib keeps no positions, so this finds the shortest start of the file that has a value."""
    lines = text.split("\n")

    def has_value(count: int) -> bool:
        start = "\n".join(lines[:count]) + "\n"
        for closer in (*_CLOSERS, '"""', "'''"):
            with suppress(ValueError, LookupError):
                value: Any = tomllib.loads(start + closer)
                for step in route:
                    value = value[step]
                return True
        return False

    line = bisect.bisect_left(range(len(lines) + 1), True, key=has_value)
    return line if 0 < line <= len(lines) else None
