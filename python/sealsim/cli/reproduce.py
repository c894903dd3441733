"""`reproduce`."""

from pathlib import Path
from typing import Annotated

import typer

from sealsim import experiments
from sealsim._core import InputError
from sealsim.cli import options
from sealsim.cli.output import Output, progress_bar
from sealsim.experiments import Document
from sealsim.reproduction import comparison, study, tables
from sealsim.storage import check_writable


def reproduce(
    system: Annotated[str, typer.Argument(metavar="SYSTEM|all", help="The paper.")],
    quick: Annotated[bool, typer.Option("--quick", help="The headlines, on small inputs.")] = False,
    full: Annotated[bool, typer.Option("--full", help="The paper's own machine.")] = False,
    folder: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="For the figures and results.")
    ] = Path("results"),
    check: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Fail if this earlier result differs.")
    ] = None,
    json_file: options.JsonFile = None,
) -> None:
    """Run a paper's experiments, and compare our numbers with its own."""
    from sealsim.reproduction import run

    if quick and full:
        raise InputError("--quick and --full both choose the size; give only one")
    size = "quick" if quick else "full" if full else "default"
    studies = [study.load(name) for name in (study.systems() if system == "all" else [system])]
    earlier = comparison.read_claims(check) if check else None
    folder.mkdir(parents=True, exist_ok=True)
    check_writable(folder / f"{studies[0].system}.json")
    output, results = Output(json_file), []
    for each in studies:
        with progress_bar(each.system) as progress:
            results.append(run.reproduce(each, size, folder, progress))
        _print_result(output, results[-1])
    output.line(f"The figures, notes and raw results are in {folder}")
    claims = [claim for result in results for claim in result["claims"]]
    failures = [
        f"{result['system']} is out of proportion: {item['text']}"
        for result in results
        for item in result["proportions"]
        if item["verdict"] == "fails"
    ]
    if earlier is not None:
        failures += comparison.differences(claims, earlier)
    document = experiments.provenance() | {"claims": claims, "studies": results}
    for result in results:
        document["compilers"] |= result["compilers"]
    output.finish(document, failures)


def _print_result(output: Output, result: Document) -> None:
    output.line(f"{result['title']}\n{result['about']}\n")
    output.table(tables.CLAIM_HEADINGS, map(tables.claim_row, result["claims"]), text_columns=2)
    if checks := result["trends"] + result["proportions"]:
        output.line()
        output.table(tables.CHECK_HEADINGS, map(tables.check_row, checks))
    output.line()
