"""The cost of very large truth: a million points, and a label raster of 100 million pixels."""

from pathlib import Path

import geopandas
import numpy as np
import pandas
import rasterio
import shapely

import landclass
from benchmarks.scenes import CRS, TILE, TRANSFORM, Synthetic
from benchmarks.timing import heading, process, row, running

POINTS = 1_000_000
_DRAWN_SIDE, _DRAWN_SPACING = 36, 200  # pixels: nearly the most that is not sampled


def _labels_of(scene: Synthetic) -> tuple[np.ndarray, dict]:
    """Give the scene's own map, which stands in for the truth, and its profile."""
    (result,) = landclass.run(scene.config())
    with rasterio.open(result.folder / "classes.tif") as file:
        return file.read(1), file.profile


def _write_points(scene: Synthetic) -> None:
    if (scene.folder / "points.csv").exists():
        return
    labels, _ = _labels_of(scene)
    rows, columns = np.random.default_rng(0).integers(scene.side, size=(2, 2 * POINTS))
    labelled = np.flatnonzero(labels[rows, columns])[:POINTS]
    rows, columns = rows[labelled], columns[labelled]
    x, y = TRANSFORM * (columns + 0.5, rows + 0.5)
    table = pandas.DataFrame({"label": labels[rows, columns].astype(int)})
    points = geopandas.GeoDataFrame(table, geometry=shapely.points(x, y), crs=CRS)
    points.to_file(scene.folder / "points.gpkg", SPATIAL_INDEX="NO")
    degrees = points.to_crs(4326).geometry
    table.assign(lon=degrees.x, lat=degrees.y).to_csv(scene.folder / "points.csv", index=False)


def _write_label_rasters(scene: Synthetic) -> None:
    if (scene.folder / "drawn.tif").exists():
        return
    labels, profile = _labels_of(scene)
    on_square = np.arange(scene.side) % _DRAWN_SPACING < _DRAWN_SIDE
    first = np.arange(scene.side) // _DRAWN_SPACING * _DRAWN_SPACING
    drawn = labels[np.ix_(first, first)] * np.outer(on_square, on_square)
    for name, values in ("product.tif", labels), ("drawn.tif", drawn):
        with rasterio.open(scene.folder / name, "w", **profile) as file:
            file.write(values, 1)


def _configs(scene: Synthetic) -> dict[str, Path]:
    _write_points(scene)
    _write_label_rasters(scene)
    points, table = ({"path": f"points.{kind}", "field": "label"} for kind in ("gpkg", "csv"))
    product, drawn = {"path": "product.tif"}, {"path": "drawn.tif"}
    changes = {
        "A million training points, GeoPackage": {"training": points, "test": None},
        "The same, as CSV in degrees": {"training": table, "test": None},
        "The same, with `auto`": {"training": points, "test": None, "classifier": "auto"},
        "A million test points": {"test": points},
        "A label raster that covers the scene": {"training": product, "test": None},
        "A label raster of drawn patches": {"training": drawn, "test": None},
        "The same, as test data": {"test": drawn},
    }
    return {
        title: scene.config(f"truth{number}", output={"report": True}, **change)
        for number, (title, change) in enumerate(changes.items())
    }


def large_truth() -> None:
    """Whole runs on the synthetic tile, with a report. Without test data they cross-validate."""
    heading("Truth", "Cost")
    for title, config in _configs(TILE).items():
        row(title, process(*running(config)))


BENCHMARKS = [large_truth]
