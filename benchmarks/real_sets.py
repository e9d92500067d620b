"""Nine real labelled sets, each split into halves by whole polygon or block."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import geopandas
import numpy as np
import pandas
import rasterio.features
import shapely
from scipy.ndimage import binary_dilation

import landclass
from tests.support import ROOT, SAMPLE

SHARED = ROOT.parent / "shared" / "data"
_TEN_BANDS = ["B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B11", "B12"]
_GAP = 2  # test pixels this near a training pixel are left out


class LabelledSet(NamedTuple):
    """`truth` has a `label` and, if it is split by blocks, a `block`."""

    name: str
    path: Path
    bands: list[str] | slice
    truth: geopandas.GeoDataFrame

    def scene(self):
        """The bands in use, as an array in memory."""
        array = landclass.open_scene(self.path)
        by_name = isinstance(self.bands, list)
        return (array.sel(band=self.bands) if by_name else array[self.bands]).compute()


def _vectors(path: Path, field: str) -> geopandas.GeoDataFrame:
    frame = geopandas.read_file(path)
    return frame.assign(label=frame[field].astype(str))[["label", "geometry"]]


def _patches(path: Path, block: int = 0) -> geopandas.GeoDataFrame:
    with rasterio.open(path) as file:
        labels, transform, crs = file.read(1).astype("int32"), file.transform, file.crs
    rows, columns = np.indices(labels.shape)
    blocks = rows // block * 100 + columns // block if block else 0 * rows
    codes = (blocks * 100 + labels).astype("int32")
    found = list(rasterio.features.shapes(codes, labels > 0, 8, transform))
    frame = geopandas.GeoDataFrame(
        {"label": [f"class {int(code) % 100}" for _, code in found]},
        geometry=[shapely.make_valid(shapely.geometry.shape(shape)) for shape, _ in found],
        crs=crs,
    )
    return frame.assign(block=[int(code) // 100 for _, code in found]) if block else frame


def labelled_sets() -> Iterator[LabelledSet]:
    """Yield the sample's two sets, and the seven others if their data is at hand."""
    scene, every = SAMPLE / "raleigh.tif", slice(None)
    halves = [_vectors(SAMPLE / f"raleigh_{role}.gpkg", "label") for role in ("train", "test")]
    for name, truth in (
        ("sample", pandas.concat(halves, ignore_index=True)),
        ("its points", _vectors(SAMPLE / "raleigh_points.gpkg", "label")),
    ):
        yield LabelledSet(name, scene, every, truth[truth["label"] != "agriculture"])
    if not SHARED.exists():
        return
    for name, folder, raster, bands, truth, field in (
        (
            "chiapas",
            "chiapas_l7",
            "LE70220491999322EDC01_stack.gtif",
            slice(7),
            "training_data.shp",
            "class",
        ),
        ("museo", "museo_historical", "map_compress.tif", every, "train.gpkg", "Type"),
        ("gewata", "gewata_l7", "etm_2001.tif", every, "truth.gpkg", "label"),
        ("leipzig", "leipzig_s2", "s2.tif", every, "truth.gpkg", "label"),
        ("uzbekistan", "uzbekistan_fields", "ndvi_5steps.tif", every, "truth.gpkg", "label"),
    ):
        yield LabelledSet(
            name, SHARED / folder / raster, bands, _vectors(SHARED / folder / truth, field)
        )
    folder = SHARED / "slovenia_s2_series"
    blocks = _patches(folder / "labels.tif", 25).query("label != 'class 1'")
    yield LabelledSet("slovenia", next(folder.glob("scenes13/*2015*08*30*")), _TEN_BANDS, blocks)
    fields = _patches(SHARED / "indian_pines/labels.tif")
    fields = fields[fields.groupby("label")["label"].transform("size") >= 3]
    yield LabelledSet("pines", SHARED / "indian_pines/aviris.tif", slice(0, None, 10), fields)


def burnt(scene, frame: geopandas.GeoDataFrame) -> np.ndarray:
    """Give each valid pixel the position of its row in `frame`, or -1."""
    shapes = zip(frame.to_crs(scene.rio.crs).geometry, range(len(frame)))
    rows = rasterio.features.rasterize(
        shapes, scene.shape[1:], -1, transform=scene.rio.transform(), dtype="int32"
    )
    return np.where(scene.notnull().all("band"), rows, -1)


def split(scene, truth: geopandas.GeoDataFrame, seed: int):
    """Deal each class's usable polygons, or else the blocks, to training and test in turn.

    Returns the training polygons, and the rows, columns and labels of the test pixels.
    """
    rows = burnt(scene, truth)
    usable = np.unique(rows[rows >= 0])
    order = truth.reset_index(drop=True).iloc[np.random.default_rng(seed).permutation(usable)]
    if "block" in order:
        blocks = np.random.default_rng(seed).permutation(order["block"].unique())
        is_trained = order["block"].isin(blocks[::2])
    else:
        is_trained = order.groupby("label").cumcount() % 2 == 0
    near = binary_dilation(np.isin(rows, order.index[is_trained]), np.ones((2 * _GAP + 1,) * 2))
    tested = np.nonzero(np.isin(rows, order.index[~is_trained]) & ~near)
    return order[is_trained], *tested, truth["label"].to_numpy(str)[rows[tested]]
