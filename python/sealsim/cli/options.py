"""The arguments that several commands share."""

from typing import Annotated

import typer

from sealsim._core import InputError
from sealsim.api import MAX_U64, MOST_JOBS, Size

WorkloadName = Annotated[
    str,
    typer.Argument(
        metavar="WORKLOAD",
        help="A bundled name, a .cu, .py, .c or .cc file, an executable or a trace.",
    ),
]
ProgramArgs = Annotated[
    list[str] | None,
    typer.Argument(metavar="[-- PROGRAM ARGS]", help="The program's own arguments."),
]
Machine = Annotated[
    str | None, typer.Option("--machine", "-m", metavar="MACHINE", help="A preset or a TOML file.")
]
Schemes = Annotated[
    list[str] | None,
    typer.Option(
        "--scheme",
        "-s",
        metavar="SCHEME",
        help="A name, a TOML file or a crate's folder. Repeat it for more. "
        "By default, the machine's main schemes.",
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key, as in l2.size=4MiB."),
]
SizeOption = Annotated[Size | None, typer.Option("--size", help="The input of a bundled workload.")]
MaxInstructions = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        min=1,
        max=MAX_U64,
        help="Give up a kernel after N warp instructions with no block finishing (250 million). "
        "Of a ChampSim or Ramulator trace, take only the first N instructions.",
    ),
]
Python = Annotated[
    str | None,
    typer.Option("--python", metavar="PATH", help="The interpreter for a script (sealsim's own)."),
]
SkipValues = Annotated[
    bool,
    typer.Option(
        "--skip-values", help="Leave a script's large tensors uncomputed, for large models."
    ),
]
Timeout = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", help="Give up a script after so long (300 with no CUDA call)."),
]
CompilerFlags = Annotated[
    list[str] | None,
    typer.Option(
        "--cflag", metavar="FLAG", help="For a C or C++ compiler, as in --cflag=-Iinclude."
    ),
]
Skip = Annotated[
    str | None,
    typer.Option(
        "--skip",
        metavar="N|FUNCTION",
        help="On a CPU, measure only after N instructions, or after the function first returns.",
    ),
]
Start = Annotated[
    str | None,
    typer.Option(metavar="FUNCTION", help="On a CPU, measure only from the function's first call."),
]
Seed = Annotated[
    int, typer.Option(metavar="K", min=0, max=MAX_U64, help="The seed of the first trial.")
]
Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs",
        "-j",
        metavar="N",
        min=1,
        max=MOST_JOBS,
        help="Points at a time (one for each core). Under Slurm, the jobs to ask for.",
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="Run on the Dask scheduler at this address or in this file, or with 'slurm' on Slurm.",
    ),
]
JsonFile = Annotated[
    str | None,
    typer.Option(
        "--json",
        metavar="FILE",
        help="Write the result as JSON. With -, standard output holds only that.",
    ),
]


def parse_settings(settings: list[str] | None) -> dict[str, str]:
    parsed = {}
    for setting in settings or []:
        key, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--set {setting}: expected KEY=VALUE, as in l2.size=4MiB")
        parsed[key.strip()] = value
    return parsed


Fast = Annotated[
    bool,
    typer.Option("--fast", help="Time only a sample of the work, and state each figure's error."),
]
