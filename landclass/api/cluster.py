"""Mapping a scene's clusters, without labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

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
from landclass.config import validate
from landclass.config.patterns import is_pattern
from landclass.config.schema import Method
from landclass.workflow import clustering, steps
from landclass.workflow.clustering import Clustering


def cluster(
    scene: Raster,
    output: PathLike,
    *,
    k: int = 20,
    method: str = "kmeans",
    seed: int = 0,
    features: Sequence[Any] | None = None,
    corrections: Entries | None = None,
    bands: Sequence[str] | None = None,
    sensor: str | None = None,
    nodata: float | str | None = None,
    offset: float | None = None,
    mask: Entries | None = None,
    aoi: Vectors | None = None,
    every: str | None = None,
    composite: str | None = None,
    force: bool = False,
    workers: int | None = None,
    chunk: int | str | None = None,
    scheduler: str | None = None,
) -> Clustering:
    """Map the clusters of pixels that look alike, and write a report on them.

    Parameters
    ----------
    scene
        A raster, a product, an array, or a pattern that matches a series' dates.
    output
        The GeoTIFF to write. The report of clusters.tif is clusters_report.html.
    k
        The number of clusters, from 2 to 250.
    method
        "kmeans", or "mixture" for a Gaussian mixture.
    seed
        Decides the sample and the first clusters. The same seed gives the same map.
    features, corrections
        As in a config. The default is the spectral bands, or a series' own features.
    bands, sensor, nodata, offset, mask, aoi, every, composite
        How the scene is read, as in `open_scene`.
    force
        Whether to replace files that landclass did not write.
    workers, chunk, scheduler
        Where the work runs, as in `open_scene`.

    Returns
    -------
    Clustering
        The map's `path`, its `report` and `legend`, and each cluster's `pixels`, `hectares` and
        `means` of the `features`.

    Examples
    --------
    >>> import tempfile
    >>> import landclass
    >>> scene = landclass.open_scene("sample_scenes/raleigh.tif")[:, 100:160, 100:160]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     found = landclass.cluster(scene, f"{folder}/clusters.tif", k=3)
    >>> found.legend.names, int(found.pixels.sum())
    (['cluster 1', 'cluster 2', 'cluster 3'], 3600)
    """
    compute = compute_of(workers, chunk, scheduler)
    settings = validate(Method, given(features=features, corrections=corrections))
    recipe = steps.recipe_for(settings, None)
    keys = given(bands=bands, sensor=sensor, nodata=nodata, mask=mask, aoi=aoi)
    keys |= given(offset=offset, every=every, composite=composite)
    if _is_pattern(scene):
        keys |= {"path": None, "series": scene}
    stored = scene_of(scene, recipe, compute, **keys)
    found = clustering.cluster(
        stored, recipe, Path(output), compute, count=k, method=method, seed=seed, force=force
    )
    warn(found.notes)
    return found


def _is_pattern(scene: Raster) -> bool:
    return isinstance(scene, str | Path) and is_pattern(str(scene))
