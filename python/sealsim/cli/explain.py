"""`list`, `show` and `doctor`."""

import difflib
from pathlib import Path
from typing import Annotated

import typer

from sealsim import experiments
from sealsim._core import InputError
from sealsim.cli import options
from sealsim.cli.output import Output
from sealsim.experiments import Document

_KINDS = {"workloads": "workload", "machines": "machine", "schemes": "scheme"}


def list_all(json_file: options.JsonFile = None) -> None:
    """List the bundled workloads, the machines and the schemes."""
    output, catalog = Output(json_file), experiments.catalog()
    for group, kind in _KINDS.items():
        output.table([kind, ""], [(item["name"], item["summary"]) for item in catalog[group]], 2)
        output.line()
    output.finish(catalog)


def show(
    name: Annotated[str, typer.Argument(help="A workload, a machine, a scheme or a key.")],
) -> None:
    """Explain a workload, a machine, a scheme or a key."""
    output, catalog = Output(), experiments.catalog()
    items = [(kind, item) for group, kind in _KINDS.items() for item in catalog[group]]
    keys = {key["name"]: key for _, item in reversed(items) for key in item.get("keys", [])}
    found = [(kind, item) for kind, item in items if item["name"] == name]
    if not found and (name.endswith(".toml") or Path(name).is_file()):
        found = [("machine", experiments.describe_machine(name))]
    if not found and name not in keys:
        near = difflib.get_close_matches(name, [*keys, *(item["name"] for _, item in items)], n=1)
        advice = f"did you mean '{near[0]}'?" if near else "'sealsim list' shows what there is"
        raise InputError(f"unknown name '{name}'; {advice}")
    for kind, item in found:
        _print_item(output, kind, item)
    if name in keys:
        _print_keys(output, [keys[name]])


def doctor() -> None:
    """Check that this computer has what sealsim needs."""
    from sealsim.doctor import checks, optional_checks

    output, results = Output(), list(checks())
    rows = [(name, "ok" if passed else "FAILED", detail) for name, passed, detail in results]
    rows += [(name, "ok" if found else "absent", text) for name, found, text in optional_checks()]
    output.table(["check", "", ""], rows, text_columns=3)
    output.finish({}, [f"the check of {name} failed" for name, passed, _ in results if not passed])


def _print_item(output: Output, kind: str, item: Document) -> None:
    output.line(f"The {kind} {item['name']}: {item['summary']}\n")
    if "sizes" in item:
        sizes = [(size, " ".join(args)) for size, args in item["sizes"].items()]
        output.table(["size", "arguments"], sizes, text_columns=2)
    if item.get("schemes"):
        output.line(f"Main schemes: {', '.join(item['schemes'])}\n")
    if item.get("keys"):
        _print_keys(output, item["keys"])
    output.line()


def _print_keys(output: Output, keys: list[Document]) -> None:
    for key in keys:
        value = str(key["value"]).lower() if isinstance(key["value"], bool) else key["value"]
        output.line(f"{key['name']} = {value}    ({key['expects']})")
        output.line(f"    {key['help']}")
        output.line(f"    Source: {key['source']}")
