"""A study's verdicts as rows of text, and as a Markdown page."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from sealsim import estimates
from sealsim.overwrites import first_bytes
from sealsim.results import Document

CLAIM_HEADINGS = ("claim", "kind", "paper", "ours", "unit", "verdict")
CHECK_HEADINGS = ("check", "ours", "verdict")
_CREDIT = "Written by `sealsim reproduce "


def claim_row(claim: Document) -> list[str]:
    paper, ours = number_text(claim["paper"], 6), number_text(claim["measured"])
    if error := claim.get("error"):
        ours += f" ±{number_text(error, 2)}"
    return [claim["id"], claim["kind"], paper, ours, claim["unit"], claim["verdict"]]


def check_row(check: Document) -> list[str]:
    return [check["text"], number_text(check["measured"]), check["verdict"]]


def number_text(value: float | list[float] | None, digits: int = 4) -> str:
    if isinstance(value, list):
        return "; ".join(number_text(item, digits) for item in value)
    if value is None:
        return ""
    return f"{value:.0f}" if abs(value) >= 10**digits else f"{value:.{digits}g}"


def markdown(result: Document) -> str:
    flag = "" if result["size"] == "default" else f" --{result['size']}"
    flag += " --fast" * result.get("fast", False)
    checks = result["trends"] + result["proportions"]
    parts = [
        f"# {result['title']}",
        f"{_CREDIT}{result['system']}{flag}`. {result['about']}",
        _table(
            [*CLAIM_HEADINGS, "what it is", "note"],
            (
                [*claim_row(claim), f"{claim['metric']} ({claim['source']})", claim["note"]]
                for claim in result["claims"]
            ),
        ),
    ]
    if checks:
        parts.append(
            _table([*CHECK_HEADINGS, "note"], ([*check_row(c), c["note"]] for c in checks))
        )
    parts += [estimates.NOTE] * result.get("fast", False)
    parts += [f"Warning: {text}" for text in result["warnings"]]
    parts += [f"![{figure['title']}]({figure['file']}.png)" for figure in result["figures"]]
    return "\n\n".join(parts) + "\n"


def is_page(path: Path) -> bool:
    """Whether `markdown` wrote a file."""
    paragraphs = first_bytes(path).replace(b"\r", b"").split(b"\n\n")
    return len(paragraphs) > 1 and paragraphs[1].startswith(_CREDIT.encode())


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in lines)
