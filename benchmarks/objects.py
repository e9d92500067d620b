"""Accuracy with parcels on real fields, and their cost on a synthetic scene."""

import os
import tempfile
import warnings
from pathlib import Path

import geopandas
import numpy as np
import rasterio
import shapely
import yaml

import landclass
from benchmarks.real_sets import SHARED
from benchmarks.scenes import CRS, TILED, TRANSFORM
from benchmarks.timing import COMMAND, heading, process, row

SETS = {
    "uzbekistan_fields": ("ndvi_5steps.tif", []),
    "slovenia_s2_series": ("scenes13/*08*30*.tif", ["cultivated land"]),
}
METHODS = "maximum_likelihood", "extra_trees", "auto"
PARCEL_SIDE = 5


def parcel_accuracy() -> None:
    """Cross-validated overall accuracy in %, with the labelled polygons as parcels."""
    warnings.simplefilter("ignore", landclass.LandclassWarning)
    heading("Set", "Method", "Parcels", "Per pixel", "By area", "By parcel")
    for name, (scene, ignore) in SETS.items():
        truth = str(SHARED / name / "truth.gpkg")
        for method in METHODS:
            with tempfile.TemporaryDirectory() as folder:
                config = {
                    "scenes": str(SHARED / name / scene),
                    "training": {"path": truth, "field": "label", "ignore": ignore},
                    "classifier": method,
                    "objects": {"parcels": truth},
                    "output": {"directory": folder, "report": False},
                }
                (result,) = landclass.run(config)
            figures = result.accuracy["objects"]
            shares = (f"{100 * figures[key]:.1f}" for key in ("per_pixel", "by_area", "by_object"))
            row(name, method, figures["tested"], *shares)


def _farm(folder: Path, count: int) -> Path:
    """Write a synthetic scene of about `count` square parcels, and its config."""
    across = round(count**0.5)
    side = across * PARCEL_SIDE
    random = np.random.default_rng(0)
    crops = random.integers(4, size=(across, across), dtype=np.uint8)
    values = random.integers(60, size=(4, side, side), dtype=np.uint8)
    values += 20 * crops.repeat(PARCEL_SIDE, 0).repeat(PARCEL_SIDE, 1)
    profile = {"width": side, "height": side, "count": 4, "dtype": "uint16"}
    with rasterio.open(folder / "s.tif", "w", crs=CRS, transform=TRANSFORM, **profile | TILED) as f:
        f.write(values)
    top, left = np.indices(crops.shape).reshape(2, -1) * PARCEL_SIDE
    corners = *(TRANSFORM * (left, top + PARCEL_SIDE)), *(TRANSFORM * (left + PARCEL_SIDE, top))
    labels = {"label": crops.ravel().astype(int) + 1}
    parcels = geopandas.GeoDataFrame(labels, geometry=shapely.box(*corners), crs=CRS)
    parcels.to_file(folder / "parcels.gpkg")
    parcels.sample(200, random_state=0).to_file(folder / "train.gpkg")
    config = {
        "scenes": "s.tif",
        "training": {"path": "train.gpkg", "field": "label"},
        "objects": {"parcels": "parcels.gpkg"},
        "output": {"report": False},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return folder / "config.yaml"


def parcel_scale() -> None:
    """A whole run with declared classes, on synthetic parcels. PARCELS sets their numbers."""
    heading("Parcels", "Cost")
    for count in map(int, os.environ.get("PARCELS", "100000 1000000").split()):
        with tempfile.TemporaryDirectory() as folder:
            row(f"{count:,}", process(COMMAND, "run", _farm(Path(folder), count)))


BENCHMARKS = [parcel_accuracy, parcel_scale]
