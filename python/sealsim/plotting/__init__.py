"""Draws charts. Every label is plain text, whatever it holds."""

import io
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import matplotlib.style
from matplotlib.font_manager import findfont, get_font

from sealsim.overwrites import first_bytes
from sealsim.plotting import paper, screen
from sealsim.plotting.chart import Chart as Chart

#: `titled` stands alone. `page` goes under a heading, and `paper` over a caption.
Style = Literal["titled", "page", "paper"]
_SETTINGS: dict[str, Any] = {
    "text.parse_math": False,
    # Publishers refuse Type 3 fonts.
    "pdf.fonttype": 42,
    "svg.hashsalt": "sealsim",
}
#: No dates, so that the same results give the same files.
_METADATA: dict[str, dict[str, None]] = {
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
    "png": {},
}
_DPI = 110
_MOST_BYTES = 16 << 20


def draw(chart: Chart, style: Style, *formats: str) -> dict[str, bytes]:
    """Gives a file's contents for each of `pdf`, `png` and `svg` that is asked for."""
    # A user's matplotlibrc could crop a figure to another width, or ask for LaTeX.
    with matplotlib.style.context(["default", _settings(style)]), warnings.catch_warnings():
        # `cautions` says so, once.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = (
            paper.figure(chart) if style == "paper" else screen.figure(chart, style == "titled")
        )
        images = {}
        for suffix in formats:
            figure.savefig(
                file := io.BytesIO(), format=suffix, dpi=_DPI, metadata=_METADATA[suffix]
            )
            images[suffix] = file.getvalue()
            # The layout is half of the work, and the same in every format.
            figure.set_layout_engine("none")
    return images


def cautions(charts: Mapping[str, Chart], style: Style) -> Iterator[str]:
    """What `draw` cannot show as it was asked to."""
    letters = set()
    for name, chart in charts.items():
        if chart.log and not chart.is_logarithmic():
            yield f"the figure {name} has a linear axis, since not all its values are above 0"
        texts = [chart.x_label, chart.y_label, *chart.series, *chart.groups()]
        letters |= set("".join([*texts, chart.title * (style == "titled")]))
    for family in _settings(style)["font.family"]:
        letters -= set(map(chr, get_font(findfont(family)).get_charmap()))
    if missing := "".join(sorted(filter(str.isprintable, letters))):
        yield f"the figures have boxes for {missing}, which their fonts lack; change those labels"


def is_chart(path: Path) -> bool:
    """Whether `draw` made a file: Matplotlib's, as a PDF with no date or a PNG of our width."""
    data = first_bytes(path, _MOST_BYTES)
    if path.suffix == ".pdf":
        return b"/Creator (Matplotlib" in data and b"/CreationDate" not in data
    return b"Software\0Matplotlib" in data and int.from_bytes(data[16:20]) == screen.INCHES * _DPI


def _settings(style: Style) -> Any:
    return _SETTINGS | (paper.SETTINGS if style == "paper" else screen.SETTINGS)
