"""Writes a report: one HTML file that needs no other, and beside it the files for a paper."""

import base64
import re
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import jinja2

from sealsim import citations, plotting
from sealsim._core import InputError
from sealsim.overwrites import Files, first_bytes, refuse_strangers
from sealsim.reports import cases, comparison, exports, machines, merging, paper, studies
from sealsim.reports.blocks import Block, Section, Table
from sealsim.results import Document, announce
from sealsim.storage import check_writable, make_folder, write_bytes, write_text

_WITH_RUNS = ("run", "compare", "attack", "crash", "sweep", "athena run")
_MOST_NOTICES = 100
_PAGE_START = (
    b'<!doctype html>\n<html lang="en">\n<head>\n<meta name="generator" content="sealsim">'
)


def write(
    documents: Mapping[str, Document], path: Path, for_paper: bool, files: Files
) -> list[Path]:
    """`documents` are under the names that the page gives them. Gives the files, the page first."""
    is_folder = for_paper and (path.is_dir() or not path.suffix)
    page, prefix = (path / "report.html", "") if is_folder else (path, f"{path.stem}-")
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"cannot write {path}: the name of a report must end in .html")
    if not is_folder:
        check_writable(page)
    files.add([], [page])
    with _blaming(" or ".join(documents)):
        sections = _sections(documents, for_paper)
        if not sections:
            raise InputError(f"there are no runs to report in {', '.join(documents) or 'nothing'}")
        notices = {
            "What failed": _all(documents, "failures"),
            "Warnings": _all(documents, "warnings"),
        }
        cited = citations.merged(map(citations.of, documents.values()))
        sections += [*_papers(cited), _sources(documents)]
        contents, images = _attachments(sections, page.parent, prefix, for_paper)
        if for_paper and cited:
            contents[page.with_name(f"{prefix}references.bib")] = exports.as_bibtex(cited)
    charts = {
        images[number, name][1]: chart
        for number, section in enumerate(sections)
        for block in section.blocks
        for name, chart in block.charts.items()
    }
    cautions = [
        *plotting.cautions(charts, "paper" if for_paper else "page"),
        *_leftovers(sections, page.parent, prefix, contents),
    ]
    notices["Warnings"] += cautions
    files.add([], contents)
    refuse_strangers(dict.fromkeys(contents, exports.is_ours))
    if is_folder:
        refuse_strangers({page: lambda file: first_bytes(file).startswith(_PAGE_START)})
        make_folder(path)
    template = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    ).get_template("page.html")
    given = {"images": images, "notices": notices, "most": _MOST_NOTICES, "for_paper": for_paper}
    write_text(page, template.render(sections=sections, **given))
    for file, data in contents.items():
        write_text(file, data) if isinstance(data, str) else write_bytes(file, data)
    announce(cautions, "warning: ")
    return [page, *contents]


def _attachments(
    sections: list[Section], folder: Path, prefix: str, for_paper: bool
) -> tuple[dict[Path, str | bytes], dict[tuple[int, str], tuple[str, str]]]:
    """Gives the files beside the page, and each figure's image with the name of its file."""
    contents: dict[Path, str | bytes] = {}
    images = {}
    for number, section in enumerate(sections):
        start = folder / f"{prefix}{_slug(section.name)}"
        for block in section.blocks:
            for name, chart in block.charts.items():
                file = _file(start, name, ".pdf", contents)
                drawn = plotting.draw(chart, "paper" if for_paper else "page", "svg", "pdf")
                contents[file] = drawn["pdf"]
                images[number, name] = base64.b64encode(drawn["svg"]).decode(), file.name
                if for_paper:
                    contents[file.with_suffix(".csv")] = exports.as_csv(chart)
            for table in block.tables:
                if for_paper and table.name:
                    contents[_file(start, table.name, ".tex", contents)] = exports.as_latex(
                        table, block.note
                    )
    return contents, images


def _leftovers(
    sections: list[Section], folder: Path, prefix: str, written: Container[Path]
) -> Iterator[str]:
    """A paper that includes one of these would keep its old numbers."""
    starts = tuple(f"{prefix}{_slug(section.name)}-" for section in sections)
    old = (it for it in folder.glob("*") if it.name.startswith(starts) and it not in written)
    if names := sorted(it.name for it in old if exports.is_ours(it)):
        yield f"an earlier report left {', '.join(names)} in {folder}, and they are not renewed"


def _all(documents: Mapping[str, Document], field: str) -> list[str]:
    texts = (str(text) for document in documents.values() for text in document.get(field, []))
    return list(dict.fromkeys(texts))


def _sections(documents: Mapping[str, Document], for_paper: bool) -> list[Section]:
    found = []
    papers: dict[str, Section] = {}
    for source, document in documents.items():
        with _blaming(source):
            if document["command"] in _WITH_RUNS:
                found += cases.cases(source, document)
            elif document["command"] == "reproduce":
                for study in document.get("studies", [document]):
                    section = studies.section(study, for_paper)
                    if papers.setdefault(study["system"], section) != section:
                        raise merging.refusal(
                            f"{source} has another result for {study['system']} than an earlier "
                            "file has"
                        )
            else:
                raise InputError(
                    f"{source} is a result of {document['command']}, so it has no runs"
                )
    of_machine = paper.section if for_paper else machines.section
    return [*map(of_machine, comparison.compare(found)), *papers.values()]


def _papers(cited: list[Document]) -> Iterator[Section]:
    rows = [[", ".join(each["schemes"]), str(each["text"])] for each in cited]
    if rows:
        note = (
            "The figures come from our models of these designs, and not from their authors' code."
        )
        table = Table(["scheme", "paper"], rows, 2)
        yield Section("papers", "Papers to cite", note, [Block("", tables=[table])])


def _sources(documents: Mapping[str, Document]) -> Section:
    rows = [
        [
            source,
            *(str(document[name]) for name in ("command", "version")),
            *(str(document[name] or "")[:12] for name in ("commit", "build", "trace_hash")),
            "; ".join(f"{name}: {version}" for name, version in document["compilers"].items()),
        ]
        for source, document in documents.items()
    ]
    table = Table(["result", "command", "version", "commit", "build", "trace", "tools"], rows, 7)
    is_mixed = len({document["build"] for document in documents.values()}) > 1
    note = "Caution: these come from different builds of the simulator." * is_mixed
    return Section("sources", "Sources", note, [Block("", tables=[table])])


def _file(start: Path, name: str, suffix: str, taken: Container[Path]) -> Path:
    stem = f"{start.name}-{_slug(name)}"
    while (file := start.with_name(stem + suffix)) in taken:
        stem += "+"
    return file


def _slug(name: str) -> str:
    """Names come from users, so only their letters and digits go into a path."""
    return re.sub("[^A-Za-z0-9]+", "-", name).strip("-")[:60] or "x"


@contextmanager
def _blaming(source: str) -> Iterator[None]:
    """A result is a file that anyone may have edited."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{source} is not a whole result of sealsim: {cause}") from error
