"""What `list` prints. It needs no option parser, which takes longer to load than `list` to run."""

from sealsim import api
from sealsim.catalogue import KINDS
from sealsim.cli.output import Output


def print_all(json_file: str | None = None) -> None:
    output, result = Output(json_file), api.catalog()
    for group, kind in KINDS.items():
        rows = [(item["name"], item["summary"]) for item in result.document[group]]
        output.table([kind, ""], rows, text_columns=2)
        output.line()
    output.finish(result)
