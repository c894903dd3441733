"""A study's verdicts as rows of text, and as a Markdown page."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from sealsim import estimates
from sealsim.overwrites import first_bytes
from sealsim.results import Document

CLAIM_HEADINGS = ("claim", "kind", "paper", "ours", "unit", "verdict")
CHECK_HEADINGS = ("check", "ours", "verdict")
_ABOUT = ("what it is", "note")
_CREDIT = "Written by `sealsim reproduce "


def claim_row(claim: Document) -> list[str]:
    paper, ours = number_text(claim["paper"], 6), number_text(claim["measured"])
    if error := claim.get("error"):
        pairs = zip(ours.split("; "), number_text(error, 2).split("; "), strict=True)
        ours = "; ".join(map(" ±".join, pairs))
    return [claim["id"], claim["kind"], paper, ours, claim["unit"], claim["verdict"]]


def is_judged(claims: Sequence[Document]) -> bool:
    return any(claim["paper"] is not None for claim in claims)


def claim_table(claims: Sequence[Document]) -> tuple[list[str], list[list[str]]]:
    """Its headings and rows. With no paper to compare with, it says what each number is."""
    if is_judged(claims):
        return list(CLAIM_HEADINGS), [claim_row(claim) for claim in claims]
    rows = [[claim["id"], claim["metric"], *claim_row(claim)[3:5]] for claim in claims]
    return ["measure", "what it is", "value", "unit"], rows


def check_row(check: Document) -> list[str]:
    return [check["text"], number_text(check["measured"]), check["verdict"]]


def number_text(value: float | list[float] | None, digits: int = 4) -> str:
    if isinstance(value, list):
        return "; ".join(number_text(item, digits) for item in value)
    if value is None:
        return ""
    return f"{value:.0f}" if abs(value) >= 10**digits else f"{value:.{digits}g}"


def has_ranges(claims: Sequence[Document]) -> bool:
    return any("range" in claim or "repaired" in claim for claim in claims)


def headline_table(claims: Sequence[Document]) -> tuple[list[str], list[list[str]]]:
    """Its headings and rows, without the columns that this size has nothing for."""
    rows = [_headline_cells(claim) for claim in claims if claim["kind"] == "headline"]
    headings = [name for name in rows[0] if any(row[name] for row in rows)] if rows else []
    return headings, [[row[name] for name in headings] for row in rows]


def markdown(result: Document) -> str:
    flag = "" if result["size"] == "default" else f" --{result['size']}"
    flag += " --fast" * result.get("fast", False)
    claims, checks = result["claims"], result["trends"] + result["proportions"]
    headlines = [claim for claim in claims if claim["kind"] == "headline"]
    others = [claim for claim in claims if claim["kind"] != "headline"]
    notes = list(dict.fromkeys(note for claim in headlines + others for note in claim["notes"]))

    def about(claim: Document) -> list[str]:
        numbers = (str(notes.index(note) + 1) for note in claim["notes"])
        source = f" ({claim['source']})" if claim["source"] else ""
        return [claim["metric"] + source, ", ".join(numbers)]

    headings, rows = headline_table(claims)
    rows = [row + about(claim) for row, claim in zip(rows, headlines, strict=True)]
    sections = {
        "Headlines": _table([*headings, *_ABOUT], rows),
        "Other claims" if is_judged(claims) else "Other measures": _table(
            [*CLAIM_HEADINGS, *_ABOUT], [claim_row(claim) + about(claim) for claim in others]
        ),
        "Notes": "\n".join(f"{number}. {_inline(note)}" for number, note in enumerate(notes, 1)),
        "The headlines, with one thing changed": _changes(headlines),
        "Checks": _table([*CHECK_HEADINGS, "note"], [[*check_row(c), c["note"]] for c in checks]),
        "Figures": "\n\n".join(
            f"![{_inline(it['title'] or it['y_label'])}]({quote(it['file'])}.png)"
            for it in result["figures"]
        ),
    }
    name = result.get("file", result["system"])
    parts = [
        f"# {_inline(result['title'])}",
        f"{_CREDIT}{name}{flag}`. {_inline(result['about'])}".strip(),
    ]
    parts += [estimates.NOTE] * result.get("fast", False)
    parts += [f"Warning: {text}" for text in result["warnings"]]
    parts += [f"## {title}\n\n{text}" for title, text in sections.items() if text]
    return "\n\n".join(parts) + "\n"


def is_page(path: Path) -> bool:
    """Whether `markdown` wrote a file."""
    paragraphs = first_bytes(path).replace(b"\r", b"").split(b"\n\n")
    return len(paragraphs) > 1 and paragraphs[1].startswith(_CREDIT.encode())


def _headline_cells(claim: Document) -> dict[str, str]:
    name, _, paper, ours, unit, verdict = claim_row(claim)
    return {
        "headline": name,
        "paper": paper,
        "ours": ours,
        "unit": unit,
        "verdict": verdict,
        "range": " to ".join(number_text(end, 3) for end in claim.get("range", [])),
        "moved most by": claim.get("moved_most_by") or "",
        "with our repairs": number_text(claim.get("repaired")),
    }


def _changes(headlines: Sequence[Document]) -> str:
    varied = [claim for claim in headlines if "under" in claim]
    usual = [number_text(claim["measured"], 3) for claim in varied]
    rows = {
        label: [number_text(claim["under"].get(label), 3) for claim in varied]
        for label in (varied[0]["under"] if varied else ())
    }
    moving = [[label, *row] for label, row in rows.items() if row != usual]
    names = [claim["id"].partition(".")[2] for claim in varied]
    parts = [_table(["change", *names], [["none", *usual], *moving] if moving else [])]
    if idle := [label for label, row in rows.items() if row == usual]:
        parts.append(f"These move none of those figures: {', '.join(idle)}.")
    return "\n\n".join(filter(None, parts))


def _inline(text: str) -> str:
    """A user's text must not end a cell or a paragraph, or open a tag."""
    return re.sub(r"\||<(?=[\w/!?])", r"\\\g<0>", " ".join(text.splitlines()))


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Without its empty columns."""
    columns = [(name, "---", *cells) for name, *cells in zip(headings, *rows, strict=True)]
    lines = zip(*(column for column in columns if any(column[2:])), strict=True)
    return "\n".join("| " + " | ".join(map(_inline, cells)) + " |" for cells in lines)
