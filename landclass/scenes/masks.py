"""Pixels that are left out: by a quality band or a user's mask."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from landclass._util.jit import compiled, in_place
from landclass.engine.compute import Compute
from landclass.grid import Window
from landclass.scenes.scene import Reader, Scene, Stage

#: From stored values to 0 for a pixel that stays, else the number of its reason.
type Rule = Callable[[np.ndarray], np.ndarray]

QUALITY_REASONS = "shadow", "cloud", "fill"
#: These mark the mask of an area of interest, which drops no ground that was to be mapped.
AOI_REASONS = ("outside it",)


_HIGH_CONFIDENCE = 0b11
_RUN = 2048  # values that stay in the processor's first cache


def _bits(flags: np.ndarray, *bits: int) -> np.ndarray:
    """Tell where any of the numbered bits is set."""
    return (flags & sum(1 << bit for bit in set(bits))) != 0


def _confident(flags: np.ndarray, bit: int) -> np.ndarray:
    """Tell where the two-bit confidence that starts at `bit` is high."""
    return ((flags >> bit) & _HIGH_CONFIDENCE) == _HIGH_CONFIDENCE


# Shadow, cloud (with cirrus) and fill, in each layout of a quality band
_LAYOUTS: dict[str, Callable[[np.ndarray], tuple[np.ndarray, ...]]] = {
    "collection 2": lambda qa: (_bits(qa, 4), _bits(qa, 1, 2, 3), _bits(qa, 0)),
    "collection 1": lambda qa: (_confident(qa, 7), _bits(qa, 4) | _confident(qa, 11), _bits(qa, 0)),
    "collection 1 level 2": lambda qa: (_bits(qa, 3), _bits(qa, 5), _bits(qa, 0)),
    "pre-collection": lambda qa: (
        np.zeros(qa.shape, bool),  # shadow is not flagged
        _confident(qa, 14) | _confident(qa, 12),
        _bits(qa, 0),
    ),
    "hls": lambda qa: (_bits(qa, 3), _bits(qa, 0, 1, 2), qa == 255),
    "fmask": lambda fmask: (fmask == 3, fmask == 2, fmask == 0),
    "scl": lambda scl: (scl == 3, (scl >= 8) & (scl <= 10), scl <= 1),
}


@cache
def _quality_table(layout: str) -> np.ndarray:
    """Tabulate the reason for every 16-bit value of a quality band."""
    table = np.zeros(1 << 16, np.float32)
    for reason, flagged in enumerate(_LAYOUTS[layout](np.arange(len(table))), 1):
        table[flagged] = reason
    return table


def _flags(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return values.astype(np.int32)


def by_quality(layout: str, values: np.ndarray) -> np.ndarray:
    """Decode a quality band: 0 keeps a pixel, and 1 to 3 are the `QUALITY_REASONS`."""
    return _quality_table(layout).take(_flags(values), mode="wrap")


def by_values(
    drop: Sequence[float] | None,
    keep: Sequence[float] | None,
    bits: Sequence[int] | None,
    values: np.ndarray,
) -> np.ndarray:
    """Mark the pixels to leave out with 1 and the others with 0, in the shape of `values`.

    A pixel is left out if its value is in `drop`, is not in `keep`, or has one of `bits` set. With
    none of the three, every value but 0 is left out.

    Examples
    --------
    >>> import numpy as np
    >>> by_values(None, None, [1], np.array([0.0, 1.0, 2.0, 3.0])).tolist()
    [0.0, 0.0, 1.0, 1.0]
    """
    if bits:
        dropped = _bits(_flags(values), *bits)
    elif drop or keep:
        marks = np.empty(values.shape, np.float32)
        _mark(values.ravel(), np.array(drop or keep, values.dtype), not keep, marks.ravel())
        return marks
    else:
        dropped = np.abs(values) > 0
    return dropped.astype(np.float32)


@in_place
def _mark(values: np.ndarray, listed: np.ndarray, if_listed: bool, marks: np.ndarray) -> None:
    """Give 1 to the values that are `listed`, or without `if_listed` to the others."""
    hit, miss = np.float32(if_listed), np.float32(not if_listed)
    for start in range(0, len(values), _RUN):
        own, found = values[start : start + _RUN], marks[start : start + _RUN]
        for at in range(len(own)):
            found[at] = 0
        for value in listed:
            for at in range(len(own)):
                found[at] += np.float32(own[at] == value)
        for at in range(len(own)):
            found[at] = hit if found[at] else miss


class Coded(Stage):
    """A stage that turns a one-band scene's values into mask codes by a `Rule`."""

    def __init__(self, source: Scene, rule: Rule) -> None:
        super().__init__(source)
        self.rule = rule

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        read = self.source.load(window, bands)
        return lambda part: self.rule(read(part))


@dataclass(frozen=True)
class Mask:
    """The pixels of a scene to leave out, and why.

    Attributes
    ----------
    name
        What notes and reports call the mask.
    codes
        A one-band scene: 0 keeps a pixel, and any other value is its reason's number, from 1.
    reasons
        The words for each reason.
    beyond
        1 if pixels past the mask's edge are left out, or 0 if they are kept.
    expensive
        Whether its codes come from the bands themselves, and so are read only to explain gaps.
    """

    name: str
    codes: Scene
    reasons: tuple[str, ...] = ("masked",)
    beyond: int = 0
    expensive: bool = False

    def moved(self, move: Callable[[Scene], Scene]) -> Mask:
        """Return the mask with `move`, such as a crop or a warp, applied to its codes."""
        return replace(self, codes=move(self.codes))


@compiled
def _blank(planes: np.ndarray, dropped: np.ndarray) -> None:
    """Multiply, since some processors are very slow to store only some lanes of a vector."""
    factors = np.empty(len(dropped), np.float32)
    for at in range(len(dropped)):
        factors[at] = np.float32(np.nan) if dropped[at] else np.float32(1)
    for band in range(len(planes)):
        for at in range(len(factors)):
            planes[band, at] *= factors[at]


def blanked(values: np.ndarray, dropped: np.ndarray) -> np.ndarray:
    """Set every band of (band, y, x) values to NaN where `dropped`, in place if possible."""
    if dropped.any():
        values = np.ascontiguousarray(values)
        _blank(values.reshape(len(values), -1), dropped.ravel())
    return values


class Masked(Stage):
    """A stage in which every pixel that one of `masks` leaves out is NaN."""

    def __init__(self, source: Scene, masks: Sequence[Mask]) -> None:
        files = [*mask.codes.info.sources for mask in masks]
        info = source.info
        super().__init__(
            source, info.but(masks=(*info.masks, *masks), sources=(*info.sources, *files))
        )
        self.masks = masks

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        dropped = np.zeros(window.shape, bool)
        for mask in self.masks:
            for strip, codes in mask.codes.read_strips(window, mask.codes.bands):
                if mask.beyond:  # past the mask's edge the code is NaN, which is not 0
                    dropped[strip.within(window)] |= codes[0] != 0
                else:
                    dropped[strip.within(window)] |= codes[0] > 0
        if dropped.all():  # then the bands need not be read
            return lambda part: np.full((len(bands), *part.shape), np.nan, np.float32)
        read = self.source.load(window, bands)
        return lambda part: blanked(read(part), dropped[part.within(window)])


def masked_shares(masks: Iterable[Mask], compute: Compute) -> dict[str, dict[str, float]]:
    """Measure the share of the raster, from 0 to 1, that each reason of each mask takes."""
    shares = {}
    for mask in masks:
        if mask.expensive:
            continue
        windows = mask.codes.windows(compute)
        counts = sum(compute.map(partial(_count, mask), windows, "Measuring masks"))
        fractions = np.divide(counts, mask.codes.grid.window.size)
        shares[mask.name] = dict(zip(mask.reasons, fractions.tolist()))
    return shares


def _count(mask: Mask, window: Window) -> np.ndarray:
    counts = np.zeros(len(mask.reasons), int)
    for _, codes in mask.codes.read_strips(window, mask.codes.bands):
        counts += [np.count_nonzero(codes == n + 1) for n in range(len(counts))]
        if mask.beyond:
            counts[0] += np.count_nonzero(np.isnan(codes))
    return counts


def share_notes(shares: Mapping[str, Mapping[str, float]]) -> list[str]:
    """Put the result of `masked_shares` into one sentence for each mask."""
    notes = []
    for name, by_reason in shares.items():
        parts = [f"{share:.1%} {reason}" for reason, share in by_reason.items()]
        listed = ", ".join(reversed(parts))
        notes.append(f"Left out by {name}: {listed} (shares of the whole raster).")
    return notes
