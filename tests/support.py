"""Small synthetic scenes, truth and configs, with planted answers."""

import json
import re
from contextlib import contextmanager
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine

import landclass

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "sample_scenes"
CRS = "EPSG:32617"
TRANSFORM = Affine(30, 0, 500_000, 0, -30, 4_000_000)
BANDS = ["blue", "green", "red", "nir"]
# An absolute path, or any path through pytest's temporary folder; without punctuation after it.
PATH = re.compile(r"""((?<![^\s'"(\[=])([A-Za-z]:)?[/\\]|[^\s'"(]*pytest-)[^\s'"]*[^\s'":,.)]""")
FILE_NAME = re.compile(r"\w\.[A-Za-z]")

# The tests marked "quick", chosen to lean on our dependencies. CI repeats them on the lowest
# versions that pyproject.toml allows.
QUICK = [
    "tests/accuracy/test_published.py",
    "tests/batch/test_schedulers.py",
    "tests/classifiers/test_gaussian.py",
    "tests/classifiers/test_scikit_learn.py",
    "tests/config",
    "tests/geometry/test_registration.py",
    "tests/maps/test_derived_maps.py",
    "tests/outputs",
    "tests/report/test_figure.py",
    "tests/scenes/test_blocks.py",
    "tests/scenes/test_downloads.py",
    "tests/scenes/test_rasters.py",
    "tests/spatial",
    "tests/test_interfaces.py",
    "tests/truth",
]


def shared(relative):
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"../shared/{relative} is not here")
    return path


def write_raster(path, values, names=None, mask=None, **profile):
    values = values[None] if values.ndim == 2 else values
    count, height, width = values.shape
    profile = {"driver": "GTiff", "crs": CRS, "transform": TRANSFORM, **profile}
    if profile["driver"] == "GTiff":
        profile.setdefault("photometric", "minisblack")
    with rasterio.open(
        path, "w", count=count, height=height, width=width, dtype=values.dtype, **profile
    ) as file:
        file.write(values)
        if names:
            file.descriptions = tuple(names)
        if mask is not None:
            file.write_mask(mask)
    return path


def read(path, band=1):
    with rasterio.open(path) as file:
        return file.read(band)


def load(path):
    return json.loads(Path(path).read_text("utf-8"))


def on_map(column, row, transform=TRANSFORM):
    t = transform
    return t.a * column + t.b * row + t.c, t.d * column + t.e * row + t.f


def box(top, left, height, width, transform=TRANSFORM):
    """A polygon around whole pixels."""
    corners = (left, top), (left + width, top), (left + width, top + height), (left, top + height)
    return shapely.Polygon([on_map(*corner, transform) for corner in corners])


def point(row, column, transform=TRANSFORM):
    return shapely.Point(on_map(column + 0.5, row + 0.5, transform))


def frame(features, crs=CRS):
    labels, shapes = zip(*features)
    return geopandas.GeoDataFrame({"label": list(labels)}, geometry=list(shapes), crs=crs)


def stripes(classes=3, bands=4, height=60, width=20, noise=15, seed=0):
    """Upright stripes of `width` pixels, one a class: uint16 values and each pixel's class."""
    rng = np.random.default_rng(seed)
    planted = np.tile(np.arange(classes).repeat(width), (height, 1))
    means = rng.uniform(500, 3000, (bands, classes))
    return (means[:, planted] + rng.normal(0, noise, (bands, *planted.shape))).astype(
        "uint16"
    ), planted


def stripe_boxes(labels, tops=(2, 14), width=20):
    return [
        (label, box(top, at * width + 4, 8, 10)) for at, label in enumerate(labels) for top in tops
    ]


class Project:
    """A folder with a striped scene, training and test polygons, and a config to vary."""

    def __init__(self, folder, labels=("crop", "forest", "water")):
        self.folder, self.out = folder, folder / "out" / "scene"
        self.values, self.planted = stripes(len(labels))
        self.scene(self.values)
        self.truth(stripe_boxes(labels))
        self.truth(stripe_boxes(labels, (34, 46)), "test")

    def scene(self, values, names=BANDS, name="scene", **profile):
        return write_raster(self.folder / f"{name}.tif", values, names, **profile)

    def truth(self, features, name="train", crs=CRS):
        path = self.folder / f"{name}.gpkg"
        path.unlink(missing_ok=True)
        (features if hasattr(features, "geometry") else frame(features, crs)).to_file(path)
        return path

    def config(self, **changes):
        content = {
            "scenes": "scene.tif",
            "training": {"path": "train.gpkg", "field": "label"},
            "test": {"path": "test.gpkg", "field": "label"},
            "output": {"report": False},
        }
        for key, value in changes.items():
            merge = isinstance(value, dict) and isinstance(content.get(key), dict)
            content[key] = content[key] | value if merge else value
        path = self.folder / "config.yaml"
        path.write_text(json.dumps({k: v for k, v in content.items() if v is not None}, indent=1))
        return path

    def run(self, **changes):
        """Run a config and return the first scene's map."""
        self.results = landclass.run(self.config(**changes))
        return read(self.results[0].folder / "classes.tif")

    def file(self, name):
        return load(self.out / f"{name}.json")

    @property
    def notes(self):
        return " ".join(self.file("run")["notes"])


def assert_says(message, *words):
    """Check that a message has all these words outside its paths, which hold the test's name.

    To mean a file, give its name with the extension, or a Path. Those are found in paths too.
    """
    prose = PATH.sub("<path>", str(message))
    for word in words:
        means_file = isinstance(word, Path) or FILE_NAME.search(str(word))
        text = str(message) if means_file else prose
        assert str(word) in text, f"{str(word)!r} is not in: {text}"


@contextmanager
def refused(*words):
    """Expect our own error, with all these words in it as `assert_says` finds them."""
    with pytest.raises(landclass.InputError) as caught:
        yield caught
    assert_says(caught.value, *words)


def textbook_costs(X, y, pixels, priors=None, determinant=True):
    """(classes, n) values of the Gaussian rule, the slow and obvious way."""
    costs = []
    for at, label in enumerate(np.unique(y)):
        own = np.asarray(X, float)[y == label]
        covariance, offsets = np.atleast_2d(np.cov(own.T)), pixels - own.mean(axis=0)
        cost = np.sum(offsets * np.linalg.solve(covariance, offsets.T).T, axis=1)
        cost += determinant * np.linalg.slogdet(covariance)[1]
        costs.append(cost - 2 * np.log(1 if priors is None else priors[at]))
    return np.array(costs)
