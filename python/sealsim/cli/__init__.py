"""The command line. Each group of commands is a module that adds itself to `app`."""

import contextvars
import io
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from sealsim._core import InputError
from sealsim.overwrites import check_compiler_arguments

EXIT_BAD_INPUT = 2


class _Stopped(BaseException):
    """Raised for a signal, so that programs are ended, files removed and Slurm's jobs cancelled."""


def main() -> NoReturn:
    contextvars.copy_context().run(_main)
    sys.exit(0)


def _main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # An ASCII locale cannot show the name LÆGIS, nor some users' paths.
        sys.stdout.reconfigure(errors="backslashreplace")
    for number in signal.SIGTERM, signal.SIGHUP:
        # `nohup` asks for a signal to be ignored.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    try:
        if sys.argv[1:2] == ["cc"]:
            _compile(sys.argv[2:])
        if sys.argv[1:3] == ["athena", "cc"]:
            from sealsim.cli.athena import become_gcc

            check_compiler_arguments(sys.argv[3:])
            become_gcc(sys.argv[3:])
        if sys.argv[1:] == ["list"]:
            from sealsim.cli.listing import print_all

            print_all()
        else:
            from sealsim.cli.app import app

            app(prog_name="sealsim")
    except KeyboardInterrupt:
        _exit_for(signal.SIGINT)
    except _Stopped as stopped:
        _exit_for(*stopped.args)
    except (InputError, OSError, RuntimeError, UnicodeError) as error:
        print(f"sealsim: error: {_describe(error)}", file=sys.stderr)
        sys.exit(EXIT_BAD_INPUT)


def _stop(number: int, _: object) -> NoReturn:
    # `timeout` sends its signal twice, and the second must not cut the clearing up short.
    signal.signal(number, lambda *_: None)
    raise _Stopped(number)


def _exit_for(number: int) -> NoReturn:
    from sealsim.processes import signal_name

    # The terminal may be gone.
    with suppress(OSError):
        print(f"sealsim: stopped by {signal_name(number)}", file=sys.stderr)
    sys.exit(128 + number)


def _compile(arguments: list[str]) -> NoReturn:
    """No option parser may see these arguments: they are all nvcc's."""
    from sealsim.cuda import nvcc
    from sealsim.cuda.toolkit import toolkit_folder

    if arguments == ["--print-toolkit"]:
        print(toolkit_folder())
        sys.exit(0)
    check_compiler_arguments(arguments)
    sys.exit(nvcc.call(arguments))


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, UnicodeEncodeError):
        return f"{error.object!a} is not valid UTF-8"
    return str(error)
