"""Dividing a scene into superpixels."""

from collections.abc import Sequence
from pathlib import Path

from landclass.api.arguments import (
    Entries,
    PathLike,
    Raster,
    Vectors,
    compute_of,
    given,
    scene_of,
    warn,
)
from landclass.opening.recipe import Recipe
from landclass.workflow import segmenting
from landclass.workflow.segmenting import Segmentation


def segment(
    scene: Raster,
    output: PathLike,
    *,
    size: int = 50,
    use: Sequence[str] | None = None,
    bands: Sequence[str] | None = None,
    sensor: str | None = None,
    nodata: float | str | None = None,
    mask: Entries | None = None,
    aoi: Vectors | None = None,
    force: bool = False,
    workers: int | None = None,
    chunk: int | str | None = None,
    scheduler: str | None = None,
) -> Segmentation:
    """Divide a scene into compact, connected superpixels that follow its edges.

    Parameters
    ----------
    scene
        A raster, product, array or series.
    output
        The GeoTIFF of segment numbers, which are unique but not consecutive. Nodata is 0.
    size
        The mean size of a segment, from 4 to 10,000 pixels.
    use
        The bands whose edges are followed. The default is the spectral bands.
    bands, sensor, nodata, mask, aoi
        How the scene is read, as in `open_scene`.
    force
        Whether to replace a file that landclass did not write.
    workers, chunk, scheduler
        Where the work runs, as in `open_scene`.

    Returns
    -------
    Segmentation
        The raster's `path`, the `count` of segments and the `pixels` that lie in them.

    Examples
    --------
    >>> import tempfile
    >>> import landclass
    >>> scene = landclass.open_scene("sample_scenes/raleigh.tif")[:, 100:300, 100:300]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     made = landclass.segment(scene, f"{folder}/segments.tif", size=100)
    >>> made.pixels, round(made.count, -2)
    (40000, 400)
    """
    compute = compute_of(workers, chunk, scheduler)
    keys = given(bands=bands, sensor=sensor, nodata=nodata, mask=mask, aoi=aoi)
    opened = scene_of(scene, Recipe(), compute, **keys)
    if isinstance(use, str):
        use = [use]
    made = segmenting.segment(opened, Path(output), size, compute, use=use, force=force)
    warn(made.notes)
    return made
