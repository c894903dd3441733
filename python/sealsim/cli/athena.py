"""`athena cc` and `athena run`."""

import itertools
import os
import sys
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand

from sealsim import api
from sealsim.athena.config import Config, Mode, configure
from sealsim.cli import options
from sealsim.cli.output import Output
from sealsim.cli.progress import progress_bar
from sealsim.glossary import declared
from sealsim.quantities import size_text
from sealsim.results import Document

app = typer.Typer(
    help="Encrypt a microcontroller's external RAM, with a compiler plug-in and a runtime.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_CC_USAGE = """\
Usage: sealsim athena cc [--mode MODE] [--daes] [--set KEY=VALUE]... [--report] GCC-ARGS...

  Run arm-none-eabi-gcc with ATHENA's plug-in and runtime. MODE is off, baseline,
  basic, mot (the default) or mst. Give the same options to compile and to link.
  With no -mcpu it targets a Cortex-M7, and with no -T it links for the mps2-an500.
  --report prints what the linked program protects, and what it does not."""
_COUNTS = {
    "instructions": "instructions",
    "translation_instructions": "  for translation",
    "crypto_instructions": "  for cryptography",
    "library_calls": "library calls",
    "faults": "MPU faults",
    "emulated_accesses": "accesses emulated",
    "blocks_fetched": "blocks fetched",
    "blocks_written": "blocks written back",
}
_SIZES = {
    "added_flash_bytes": "flash added",
    "added_ram_bytes": "on-chip RAM added",
    "plaintext_bytes_off_chip": "plaintext off chip",
}
_AFTER_DASHES = "words after --"
_ABSENT = {"plaintext_bytes_off_chip": "unknown"}


@app.command("cc")
def _cc() -> None:
    """Run arm-none-eabi-gcc with ATHENA's plug-in and runtime."""


def become_gcc(arguments: list[str]) -> NoReturn:
    """No option parser may see these arguments: all but four of them are GCC's."""
    if arguments in ([], ["-h"], ["--help"]):
        print(_CC_USAGE)
        sys.exit(0)
    own: dict[str, list[str]] = {"--mode": [Config.mode], "--set": []}
    rest, words = [], (word for word in arguments if word not in ("--daes", "--report"))
    for word in words:
        name, equals, value = word.partition("=")
        if name in own:
            own[name].append(value if equals else next(words, ""))
        else:
            rest.append(word)
    from sealsim.athena.toolchain import call_gcc, gcc_command

    settings = options.parse_settings(own["--set"])
    config = configure(own["--mode"][-1], "--daes" in arguments, settings)
    if "--report" in arguments:
        sys.exit(call_gcc(rest, config, report=True))
    command = gcc_command(rest, config)
    os.execvp(command[0], command)


class _RunCommand(TyperCommand):
    """The parser drops `--`, which tells more source files from the program's arguments."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta[_AFTER_DASHES] = args[args.index("--") + 1 :] if "--" in args else []
        return super().parse_args(ctx, args)


@app.command("run", cls=_RunCommand)
def run(
    context: typer.Context,
    workload: Annotated[
        str,
        typer.Argument(
            metavar="WORKLOAD", help="A bundled name, C or C++ source files, or a linked ELF."
        ),
    ],
    args: options.ProgramArgs = None,
    modes: Annotated[
        list[Mode] | None, typer.Option("--mode", help="Repeat it for more. By default, all.")
    ] = None,
    daes: Annotated[
        bool, typer.Option("--daes", help="Decoupled AES: faster, and weaker.")
    ] = False,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a key, as in smr.size=4KiB."),
    ] = None,
    level: Annotated[
        str | None, typer.Option("-O", metavar="0|1|2|3|s|g", help="The optimisation level (2).")
    ] = None,
    flags: options.CompilerFlags = None,
    dump: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Save one mode's off-chip RAM after its run."),
    ] = None,
    timeout: Annotated[
        int | None,
        typer.Option(
            metavar="SECONDS",
            min=1,
            max=api.LONGEST_TIMEOUT,
            help="Give up a run after this (120).",
        ),
    ] = None,
    json_file: options.JsonFile = None,
) -> None:
    """Run firmware on an emulated Cortex-M7, and compare what the modes cost."""
    from sealsim.athena.experiment import SOURCE_SUFFIXES

    output = Output(json_file)
    words = args or []
    before_dashes = words[: max(0, len(words) - len(context.meta[_AFTER_DASHES]))]
    others = list(itertools.takewhile(lambda word: word.endswith(SOURCE_SUFFIXES), before_dashes))
    with progress_bar("running") as progress:
        result = api.athena_run(
            [workload, *others],
            args=words[len(others) :],
            modes=modes or [],
            daes=daes,
            settings=options.parse_settings(settings),
            level=level,
            cflags=flags or [],
            dump=dump,
            timeout=timeout,
            progress=progress,
        )
    _print_outputs(output, result.document["runs"])
    _print_comparison(output, result.document)
    output.finish(result)


def _print_outputs(output: Output, runs: list[Document]) -> None:
    output.stream.write(runs[0]["output"])
    for result in runs:
        if result["output"] != runs[0]["output"]:
            output.stream.write(f"\nIn the mode {result['mode']}:\n{result['output']}")
    output.stream.flush()
    # The runtime's message, which comes last, is among the warnings.
    errors = (run["errors"].removesuffix(f"athena: {run['halt']}\n") for run in runs)
    sys.stderr.writelines(dict.fromkeys(errors))


def _print_comparison(output: Output, document: Document) -> None:
    runs = document["runs"]
    stats = [result["stats"] for result in runs]
    formats = {"slowdown": ("slowdown", "{:.2f}x".format)}
    rows = [
        [label, *(text(own[name]) if name in own else _ABSENT.get(name, "") for own in stats)]
        for name, (label, text) in (
            formats
            | {name: (label, "{:,}".format) for name, label in _COUNTS.items()}
            | {name: (label, size_text) for name, label in _SIZES.items()}
        ).items()
        if declared(name) in _ABSENT or any(name in own for own in stats)
    ]
    output.line(
        f"\n{document['workload']['name']} on QEMU's mps2-an500 (instructions, not cycles)\n"
    )
    output.table(["", *(result["mode"] + "+daes" * result["daes"] for result in runs)], rows)
