"""What all figures share: a style, text that is never markup, and encoding as PNG or SVG."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from io import BytesIO
from typing import Any

lazy import matplotlib.style
lazy from matplotlib import font_manager
lazy from matplotlib.figure import Figure

from landclass.grid import Shape

INK = "#22272e"
GREY = "#8a9099"
_FONT = "DejaVu Sans"  # comes with matplotlib
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 9),
    "text.color": INK,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.frameon": False,
    # Text stays text in vector files, in the TrueType form that journals ask for.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "landclass",  # or else an SVG's ids are random
}
_AS_SVG = ContextVar("as_svg", default=False)
_MOST_VECTOR_DOTS = 3000  # more make a file large and slow to draw
_RASTER_DPI = 300
_NOT_IN_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")


@contextmanager
def canvas(width: float, height: float, **options: Any) -> Iterator[Any]:
    """Make a figure, in inches, that neither uses pyplot nor follows the user's matplotlibrc."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield Figure((width, height), **options)


@contextmanager
def as_svg() -> Iterator[None]:
    """Have every chart that is drawn inside come as SVG, which a page both shows and saves."""
    before = _AS_SVG.set(True)
    try:
        yield
    finally:
        _AS_SVG.reset(before)


def svg(figure: Any) -> bytes:
    """Encode a figure as an SVG file whose text is text. A dense scatter is an image inside it."""
    for axes in figure.axes:
        scatters = [line for line in axes.lines if line.get_linestyle() == "None"]
        if sum(len(line.get_xydata()) for line in scatters) > _MOST_VECTOR_DOTS:
            for line in scatters:
                line.set_rasterized(True)
    buffer = BytesIO()
    figure.savefig(buffer, format="svg", dpi=_RASTER_DPI, metadata={"Creator": None, "Date": None})
    return _NOT_IN_XML.sub(b"", buffer.getvalue())


def encode(figure: Any, dpi: int = 110) -> bytes:
    """Encode a figure as a PNG file, quickly rather than small. Within `as_svg`, give an SVG."""
    if _AS_SVG.get():
        return svg(figure)
    buffer = BytesIO()
    figure.savefig(
        buffer,
        format="png",
        dpi=dpi,
        metadata={"Software": None},
        pil_kwargs={"compress_level": 3},
    )
    return buffer.getvalue()


def literal_text(text: str) -> dict[str, Any]:
    """Give the matplotlib properties that show a user's text as it is written, in any script."""
    properties: dict[str, Any] = {"parse_math": False, "usetex": False}
    families, _ = fonts_for(text)
    if len(families) > 1:
        properties["fontfamily"] = list(families)
    return properties


@lru_cache(256)
def fonts_for(text: str) -> tuple[tuple[str, ...], str]:
    """Find installed font families that cover the text, and the letters that none of them has."""

    def letters_in(path: str) -> set[str]:
        font = font_manager.get_font(path)
        return {letter for letter in missing if font.get_char_index(ord(letter))}

    families = [_FONT]
    missing = {letter for letter in text if not (letter.isascii() or letter.isspace())}
    if missing:
        missing -= letters_in(font_manager.findfont(_FONT))
    for entry in font_manager.fontManager.ttflist:
        if not missing:
            break
        if entry.name.replace(" ", "").startswith((".", "LastResort")):  # boxes for every letter
            continue
        with suppress(OSError, RuntimeError):  # removed since matplotlib listed it, or unreadable
            if found := letters_in(entry.fname):
                families.append(entry.name)
                missing -= found
    return tuple(families), "".join(sorted(missing))


def reduced(shape: Shape, longest: int) -> Shape:
    """Shrink a shape, if need be, until its longer side is `longest`.

    Examples
    --------
    >>> reduced((4000, 1000), 100)
    (100, 25)
    """
    scale = min(longest / max(shape), 1)
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)
