"""What an operator's schema says of its arguments."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .memory import CPU, tensors_in

Arguments = dict[str, Any]


class Signature:
    def __init__(self, overload: Any) -> None:
        schema = overload._schema
        self.overload = overload
        self.full_name: str = overload.name()
        #: Without its namespace, its overload or the underscore of an in-place form.
        self.name: str = schema.name.partition("::")[2].removesuffix("_")
        self.is_random = torch.Tag.nondeterministic_seeded in overload.tags
        self._names = [each.name for each in schema.arguments]
        self._defaults = {
            it.name: it.default_value for it in schema.arguments if it.has_default_value()
        }
        written = [it for it in schema.arguments if it.alias_info and it.alias_info.is_write]
        self.outs = [each.name for each in written if each.is_out]
        self.updated = [each.name for each in written if not each.is_out]
        tensor_types = ("Tensor", "Optional[Tensor]")
        self._tensors = [it.name for it in schema.arguments if str(it.type) in tensor_types]
        self._positional = sum(not each.kwarg_only for each in schema.arguments)
        self._takes_numbers = torch._C._should_allow_numbers_as_tensors(self.name)

    def bind(self, args: Sequence[Any], kwargs: Arguments) -> Arguments:
        """All the arguments by name, in the schema's order."""
        given = self._defaults | dict(zip(self._names, args, strict=False)) | kwargs
        return {name: given[name] for name in self._names}

    def call(self, function: Any, arguments: Arguments, *first: object) -> Any:
        values = list(arguments.values())
        keywords = dict(
            zip(self._names[self._positional :], values[self._positional :], strict=True)
        )
        return function(*first, *values[: self._positional], **keywords)

    def for_host_code(self, arguments: Arguments) -> Arguments:
        """A number that stood for a tensor becomes one of a type that promotes alike."""
        numbers = self._numbers(arguments)
        if not numbers:
            return arguments
        other = next(tensors_in(list(arguments.values())))
        types = {name: torch.result_type(other, arguments[name]) for name in numbers}
        return arguments | {name: torch.ones((), dtype=types[name], device=CPU) for name in numbers}

    def for_cpu(self, arguments: Arguments) -> Arguments:
        """Only some operators take such a number from Python."""
        if self._takes_numbers or not self._numbers(arguments):
            return arguments
        typed = self.for_host_code(arguments)
        exact = {}
        for name in self._numbers(arguments):
            # The other operand's type may not hold it.
            is_real = typed[name].is_floating_point() or typed[name].is_complex()
            dtype = typed[name].dtype if is_real else None
            exact[name] = torch.tensor(arguments[name], dtype=dtype, device=CPU)
        return arguments | exact

    def _numbers(self, arguments: Arguments) -> list[str]:
        return [it for it in self._tensors if not isinstance(arguments[it], Tensor | None)]
