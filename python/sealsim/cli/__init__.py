"""The command line. Each group of commands is a module that adds itself to `app`."""

import io
import os
import signal
import sys
from typing import NoReturn

from sealsim._core import InputError

EXIT_BAD_INPUT = 2
_EXIT_INTERRUPTED = 130


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # An ASCII locale cannot show the name LÆGIS, nor some users' paths.
        sys.stdout.reconfigure(errors="backslashreplace")
    # As an exit, so that temporary files are removed and Slurm's jobs cancelled.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        if sys.argv[1:2] == ["cc"]:
            _become_nvcc(sys.argv[2:])
        if sys.argv[1:3] == ["athena", "cc"]:
            from sealsim.cli.athena import become_gcc

            become_gcc(sys.argv[3:])
        if sys.argv[1:] == ["list"]:
            from sealsim.cli.listing import print_all

            print_all()
        else:
            from sealsim.cli.app import app

            app(prog_name="sealsim")
        sys.exit(0)
    except KeyboardInterrupt:
        sys.exit(_EXIT_INTERRUPTED)
    except (InputError, OSError, RuntimeError, UnicodeError) as error:
        print(f"sealsim: error: {_describe(error)}", file=sys.stderr)
        sys.exit(EXIT_BAD_INPUT)


def _become_nvcc(arguments: list[str]) -> NoReturn:
    """No option parser may see these arguments: they are all nvcc's."""
    from sealsim.cuda.toolchain import nvcc_command, toolkit_folder

    if arguments == ["--print-toolkit"]:
        print(toolkit_folder())
        sys.exit(0)
    command = nvcc_command(arguments)
    os.execv(command[0], command)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, UnicodeEncodeError):
        return f"{error.object!a} is not valid UTF-8"
    return str(error)
