"""What a user can choose about the recording of a CPU's program."""

from dataclasses import dataclass

from sealsim._core import InputError


@dataclass(frozen=True)
class SetUp:
    """Where measuring starts: when a function first returns, or when one is first called."""

    skip: str | None = None
    start: str | None = None

    def __post_init__(self) -> None:
        if self.skip is not None and self.start is not None:
            raise InputError("--skip and --start both say where measuring starts; give only one")
        if self.function is not None and not (
            self.function.strip() and self.function.isprintable()
        ):
            raise InputError(f"{self.function!r} is not the name of a function")

    @property
    def function(self) -> str | None:
        return self.start if self.skip is None else self.skip

    def options(self) -> list[str]:
        """pmtrace has the same ones."""
        return [f"--{name}={value}" for name, value in vars(self).items() if value]


@dataclass(frozen=True)
class Options:
    #: For the compiler of a C or C++ file.
    cflags: tuple[str, ...] = ()
    set_up: SetUp = SetUp()
    #: Whether files lie in volatile memory.
    page_cache: bool = False
