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
    "uzbekistan_fields": "ndvi_5steps.tif",
    "slovenia_s2_series": "scenes13/S2_L1C_2015-08-30.tif",
}
METHODS = "maximum_likelihood", "extra_trees", "auto"
PARCEL_SIDE = 5


def _halves(scene: Path, parcels: geopandas.GeoDataFrame, method: str, seed: int) -> list[float]:
    """Train on half of each class's parcels, and test on the others."""
    shuffled = parcels.sample(frac=1, random_state=seed)
    trains = shuffled.groupby("label").cumcount() % 2 == 0
    with tempfile.TemporaryDirectory() as folder:
        config = {
            "scenes": str(scene),
            "training": {"path": shuffled[trains], "field": "label"},
            "test": {"path": shuffled[~trains], "field": "label", "buffer": 2},
            "classifier": method,
            "objects": {"parcels": parcels[["geometry"]]},
            "output": {"directory": folder, "report": False},
        }
        (result,) = landclass.run(config)
    return [result.accuracy["objects"][key] for key in ("per_pixel", "by_area", "by_object")]


def parcel_accuracy() -> None:
    """Overall accuracy in %, with the labelled polygons as parcels, over splits into halves."""
    warnings.simplefilter("ignore", landclass.LandclassWarning)
    heading("Set", "Method", "Per pixel", "By area", "By parcel")
    for name, scene in SETS.items():
        parcels = geopandas.read_file(SHARED / name / "truth.gpkg")
        parcels = parcels[parcels["label"] != "cultivated land"]  # it has 11 pixels
        for method in METHODS:
            splits = [_halves(SHARED / name / scene, parcels, method, seed) for seed in range(4)]
            row(name, method, *(f"{100 * share:.1f}" for share in np.mean(splits, axis=0)))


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
