"""Pixels that are left out: by a quality band, a user's mask, or an undeclared zero border."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from landclass._util.jit import compiled
from landclass.engine.compute import Compute
from landclass.grid import Window
from landclass.scenes.scene import Reader, Scene, Stage

#: From stored values to 0 for a pixel that stays, else the number of its reason.
Rule = Callable[[np.ndarray], np.ndarray]

QUALITY_REASONS = "shadow", "cloud", "fill"
#: These mark the mask of an area of interest, which drops no ground that was to be mapped.
AOI_REASONS = ("outside it",)


def _high(flags: np.ndarray, bit: int) -> np.ndarray:
    return flags >> bit & 3 == 3


# Shadow, cloud (with cirrus) and fill, in each layout of a quality band
_LAYOUTS: dict[str, Callable[[np.ndarray], tuple[np.ndarray, ...]]] = {
    "collection 2": lambda v: (v & 16, v & 14, v & 1),
    "collection 1": lambda v: (_high(v, 7), v & 16 | _high(v, 11), v & 1),
    "collection 1 level 2": lambda v: (v & 8, v & 32, v & 1),
    "pre-collection": lambda v: (v & 0, _high(v, 14) | _high(v, 12), v & 1),
    "scl": lambda v: (v == 3, (v >= 8) & (v <= 10), v <= 1),
}


@cache
def _quality_table(layout: str) -> np.ndarray:
    table = np.zeros(1 << 16, np.float32)
    for reason, flagged in enumerate(_LAYOUTS[layout](np.arange(len(table))), 1):
        table[flagged != 0] = reason
    return table


def _flags(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return values.astype(np.int32)


def by_quality(layout: str, values: np.ndarray) -> np.ndarray:
    return _quality_table(layout).take(_flags(values), mode="wrap")


def by_values(
    drop: Sequence[float] | None,
    keep: Sequence[float] | None,
    bits: Sequence[int] | None,
    values: np.ndarray,
) -> np.ndarray:
    """With none of the three, all but 0 is dropped."""
    if bits:
        dropped = _flags(values) & sum(1 << bit for bit in set(bits)) != 0
    elif drop or keep:
        dropped = np.isin(values, np.array(drop or keep, values.dtype), invert=bool(keep))
    else:
        dropped = np.abs(values) > 0
    return dropped.astype(np.float32)


class Coded(Stage):
    """A one-band scene put through a rule."""

    def __init__(self, source: Scene, rule: Rule) -> None:
        super().__init__(source)
        self.rule = rule

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        read = self.source.load(window, bands)
        return lambda part: self.rule(read(part))


@dataclass(frozen=True)
class Mask:
    """`codes` is 0 to keep a pixel, else its reason's number. Past its edge, `beyond` holds."""

    name: str
    codes: Scene
    reasons: tuple[str, ...] = ("masked",)
    beyond: int = 0

    def moved(self, move: Callable[[Scene], Scene]) -> "Mask":
        return replace(self, codes=move(self.codes))


@compiled
def _blank(planes: np.ndarray, dropped: np.ndarray) -> None:
    for plane in planes:
        for at in range(len(plane)):
            plane[at] = plane.dtype.type(np.nan) if dropped[at] else plane[at]


def _blanked(values: np.ndarray, dropped: np.ndarray) -> np.ndarray:
    if dropped.any():
        values = np.ascontiguousarray(values)
        _blank(values.reshape(len(values), -1), dropped.ravel())
    return values


class Masked(Stage):
    def __init__(self, source: Scene, masks: Sequence[Mask]) -> None:
        files = [path for mask in masks for path in mask.codes.info.sources]
        info = source.info
        super().__init__(
            source, info.but(masks=(*info.masks, *masks), sources=(*info.sources, *files))
        )
        self.masks = masks

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        dropped = np.zeros(window.shape, bool)
        for mask in self.masks:
            for strip, codes in mask.codes.read_strips(window, mask.codes.bands):
                dropped[strip.within(window)] |= codes[0] != 0 if mask.beyond else codes[0] > 0
        if dropped.all():  # then the bands need not be read
            return lambda part: np.full((len(bands), *part.shape), np.nan, np.float32)
        read = self.source.load(window, bands)
        return lambda part: _blanked(read(part), dropped[part.within(window)])


def masked_shares(masks: Iterable[Mask], compute: Compute) -> dict[str, dict[str, float]]:
    """For each mask, the share of its scene that each reason takes."""
    shares = {}
    for mask in masks:
        counts = sum(
            compute.map(partial(_count, mask), mask.codes.windows(compute), "Measuring masks")
        )
        shares[mask.name] = dict(
            zip(mask.reasons, np.divide(counts, mask.codes.grid.window.size).tolist())
        )
    return shares


def _count(mask: Mask, window: Window) -> np.ndarray:
    counts = np.zeros(len(mask.reasons), int)
    for _, codes in mask.codes.read_strips(window, mask.codes.bands):
        counts += [np.count_nonzero(codes == n + 1) for n in range(len(counts))]
        counts[0] += mask.beyond and np.count_nonzero(np.isnan(codes))
    return counts


def share_notes(shares: Mapping[str, Mapping[str, float]]) -> list[str]:
    return [
        f"Left out by {name}: "
        + ", ".join(f"{share:.1%} {reason}" for reason, share in reversed([*found.items()]))
        + " (shares of the whole raster)."
        for name, found in shares.items()
    ]


class ZeroBorder(Stage):
    """A pixel that is 0 in every spectral band is invalid."""

    def __init__(self, source: Scene) -> None:
        note = (
            "The scene has a border of zeros but declares no nodata value, so pixels that are 0 "
            "in every band were left out. If they are data, set 'nodata: none'."
        )
        super().__init__(source, source.info.but(note))
        self.telling = source.info.spectral

    @staticmethod
    def shows_in(scene: Scene) -> bool:
        """Whether three pixels in a row, from a corner along an edge, are zero."""
        whole = scene.grid.window
        for top in {0, whole.bottom - 1}:
            for left in {0, whole.right - 1}:
                corner = Window(top, left, top + 1, left + 1).padded(2, whole)
                zero = (scene.read(corner, scene.info.spectral) == 0).all(axis=0)
                if any(
                    len(run) > 2 and run.all()
                    for run in (zero[top - corner.top], zero[:, left - corner.left])
                ):
                    return True
        return False

    def inputs(self, bands: Sequence[str]) -> Sequence[str]:
        return self.source.inputs([*dict.fromkeys([*bands, *self.telling])])

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        needed = [*dict.fromkeys([*bands, *self.telling])]
        read, telling = self.source.load(window, needed), [needed.index(b) for b in self.telling]

        def bordered(part: Window) -> np.ndarray:
            values = read(part)
            zero = values[telling[0]] == 0
            for at in telling[1:] if zero.any() else ():
                zero &= values[at] == 0
            return _blanked(values[: len(bands)], zero)

        return bordered
