"""Finding spectral change between two scenes."""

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
from landclass.workflow import detecting
from landclass.workflow.detecting import Detection


def detect(
    before: Raster,
    after: Raster,
    output: PathLike,
    *,
    use: Sequence[str] | None = None,
    threshold: float | None = None,
    bands: Sequence[str] | None = None,
    sensor: str | None = None,
    nodata: float | str | None = None,
    mask: Entries | None = None,
    aoi: Vectors | None = None,
    force: bool = False,
    workers: int | None = None,
    chunk: int | str | None = None,
    scheduler: str | None = None,
) -> Detection:
    """Find where the spectra of two scenes differ, without labels, by IR-MAD.

    Parameters
    ----------
    before, after
        Rasters, products or arrays of the same ground, most of which has not changed. Their units
        and grids may differ. The result lies on the grid of `before`.
    output
        The folder for changed.tif (1 unchanged, 2 changed) and magnitude.tif.
    use
        The bands to compare. The default is the spectral bands that both scenes have.
    threshold
        The magnitude above which a pixel has changed, where a typical pixel has 1. By default it
        is chosen from the scenes.
    bands, sensor, nodata, mask, aoi
        How both scenes are read, as in `open_scene`. To read them in different ways, pass the
        arrays that `open_scene` gives.
    force
        Whether to replace files that landclass did not write.
    workers, chunk, scheduler
        Where the work runs, as in `open_scene`.

    Returns
    -------
    Detection
        The paths `changed` and `magnitude`, the `threshold`, the `bands` that were compared, and
        the `pixels` and `hectares` that are "unchanged", "changed" and "left out".

    Examples
    --------
    >>> import tempfile
    >>> import landclass
    >>> scene = landclass.open_scene("sample_scenes/raleigh.tif")[:, 100:300, 100:300]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     found = landclass.detect(scene, 2 * scene + 10, folder)
    >>> found.pixels
    {'unchanged': 40000, 'changed': 0, 'left out': 0}
    """
    compute = compute_of(workers, chunk, scheduler)
    keys = given(bands=bands, sensor=sensor, nodata=nodata, mask=mask, aoi=aoi)
    first, second = (scene_of(scene, Recipe(), compute, **keys) for scene in (before, after))
    if isinstance(use, str):
        use = [use]
    found = detecting.detect(
        first, second, Path(output), compute, use=use, threshold=threshold, force=force
    )
    warn(found.notes)
    return found
