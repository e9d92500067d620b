"""What all figures share: a style, text that is never markup, and reduced views of rasters."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

from landclass.grid import Shape

INK = "#22272e"
_STYLE = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.edgecolor": "#8a9099",
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 9),
    "text.color": INK,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.frameon": False,
}


@contextmanager
def canvas(width: float, height: float, **options: Any) -> Iterator[Any]:
    """A figure, in inches, that neither uses pyplot nor follows the user's matplotlibrc."""
    import matplotlib.style
    from matplotlib.figure import Figure

    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield Figure((width, height), **options)


def png(figure: Any, dpi: int = 110, tight: bool = False) -> bytes:
    buffer = BytesIO()
    figure.savefig(
        buffer,
        format="png",
        dpi=dpi,
        bbox_inches="tight" if tight else None,
        metadata={"Software": None},
        pil_kwargs={"compress_level": 3},
    )
    return buffer.getvalue()


def reduced(shape: Shape, longest: int) -> Shape:
    scale = min(longest / max(shape), 1)
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)


def shortened(text: str, most: int = 28) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
