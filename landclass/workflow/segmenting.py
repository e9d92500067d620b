"""Writing a scene's superpixels, as `landclass segment` does."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from landclass._util.notes import Remark
from landclass.engine.compute import Compute
from landclass.errors import InputError, listing
from landclass.geometry.placement import delivery_grid
from landclass.objects.segments import Segments
from landclass.outputs import overwriting as kinds
from landclass.outputs.destinations import require_free
from landclass.outputs.layout import Layout
from landclass.outputs.staging import staged
from landclass.outputs.writer import Piece, Reducer, write_scene
from landclass.scenes.scene import Scene
from landclass.scenes.stages import on_grid

_NODATA = 0
_KIND = kinds.Kind(
    "segment raster", kinds.MAP.extensions, (*kinds.ANY_COG.marks, b'EXTRA">segments<')
)


@dataclass(frozen=True)
class Segmentation:
    """What `segment` made, and where it is written.

    Attributes
    ----------
    path : pathlib.Path
        The raster of segment numbers, with 0 where the scene has no data.
    count : int
        The number of segments.
    pixels : int
        The number of pixels that lie in a segment.
    notes : list of str
        What was left out, and why.
    """

    path: Path
    count: int
    pixels: int
    notes: list[str]


def segment(
    scene: Scene,
    path: Path,
    size: float,
    compute: Compute,
    *,
    use: Sequence[str] | None = None,
    force: bool = False,
) -> Segmentation:
    """Write the numbers of a scene's segments, on the grid that its map would have."""
    kinds.require_extension(path, _KIND)
    require_free({path: _KIND}, scene.info.sources, force)
    # Warping comes first, since it could tear finished segments apart.
    segments = Segments(on_grid(scene, delivery_grid(scene.placement)), size, compute, use)
    dtype = np.dtype(segments.info.dtype)
    layout = Layout(segments.bands, dtype, _NODATA, tags={kinds.EXTRA_TAG: "segments"})
    width = segments.grid.shape[1]
    counting = Reducer(partial(_count, width), partial(np.sum, axis=0))
    with staged(path.parent, scene.info.sources) as stage:
        (totals,) = write_scene(segments, {stage / path.name: layout}, compute, [counting])
        count, pixels = totals.tolist()
        if pixels == 0:
            raise InputError(
                f"{scene.info.name}: no pixel is valid in all of {listing(segments.used)}. "
                "Check the masks and the nodata value, or choose other bands with --use."
            )
    notes = list(scene.info.notes)
    left_out = segments.grid.window.size - pixels
    if left_out:
        notes.append(
            Remark(f"{left_out:,} pixels are masked or have no data, and are written as 0.")
        )
    return Segmentation(path, count, pixels, notes)


def _count(width: int, piece: Piece) -> tuple[int, int]:
    """Count a window's valid pixels, and its segments by the one pixel that each is named after."""
    window, numbers = piece.window, piece.stored[0][0]
    row_starts = np.arange(window.top, window.bottom, dtype=numbers.dtype) * width
    places = row_starts[:, None] + np.arange(window.left, window.right, dtype=numbers.dtype)
    return int(np.count_nonzero(numbers == places + 1)), int(np.count_nonzero(numbers))
