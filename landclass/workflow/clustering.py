"""Mapping a scene's clusters without labels, as `landclass cluster` does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

import numpy as np

from landclass.classifiers.components import Components
from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning, listing, plural
from landclass.features import FeatureScene, outputs_of
from landclass.geometry.placement import delivery_grid
from landclass.grid import Window
from landclass.legend import Legend, MapClass
from landclass.legend.colours import choose_colours
from landclass.maps.class_map import ClassMap
from landclass.maps.writing import write_map
from landclass.models.clustering import METHODS, assign, fit_clusters
from landclass.opening.sources import Recipe, complete, prepare_features
from landclass.outputs import overwriting as kinds
from landclass.outputs.destinations import map_files, require_free
from landclass.outputs.staging import staged
from landclass.report.thumbnail import ThumbnailMaker
from landclass.scenes.probe import probe
from landclass.scenes.scene import Reader, Scene, Stage
lazy from landclass.report.cluster_report import write_cluster_report

_MOST_CLUSTERS = 250
_PROBES_ACROSS = 16
_REPORT = kinds.Kind("report on clusters", (".html",), (*kinds.REPORT.marks, b"<title>Clusters of"))


@dataclass(frozen=True)
class Clustering:
    """What `cluster` found, and where it is written.

    Attributes
    ----------
    path, report : pathlib.Path
        The class map, and the page that describes its clusters.
    legend : Legend
        The clusters, with codes from 1.
    features : list of str
        What the pixels were compared by.
    means : (clusters, features) array
        Each cluster's mean in the sample, in the features' own units.
    pixels, hectares : (clusters,) arrays
        The ground that each covers on the map. Without a coordinate system, hectares are NaN.
    notes : list of str
        What was left out, and why.
    """

    path: Path
    report: Path
    legend: Legend
    features: list[str]
    means: np.ndarray
    pixels: np.ndarray
    hectares: np.ndarray
    notes: list[str]


@dataclass(frozen=True)
class ClusterReader:
    """Labels any part of a loaded window. `features` reads the pixels behind the labels."""

    label: Callable[[Window], np.ndarray]
    features: Reader

    def __call__(self, part: Window) -> np.ndarray:
        return self.label(part)


class Clustered(Stage):
    """The code of each pixel's cluster, from 1, by the first `count` bands of `features`."""

    def __init__(self, features: Scene, count: int, components: Components) -> None:
        super().__init__(features)
        self.bands = ("class",)
        self.count, self.components = count, components
        self._codes = np.full(len(components.means) + 2, np.nan, np.float32)
        self._codes[:-2] = np.arange(1, len(components.means) + 1)

    def weight(self, bands: Sequence[str]) -> int:
        return self.source.weight(self.source.bands)

    def inputs(self, bands: Sequence[str]) -> Sequence[str]:
        return self.source.inputs(self.source.bands)

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        source = self.source
        read = source.load(window, source.bands)

        def clustered(part: Window) -> np.ndarray:
            codes = np.empty((1, *part.shape), np.float32)
            for strip in source.strips(part, len(source.bands), source.halo):
                pixels = read(strip)[: self.count].reshape(self.count, -1)
                positions = assign(self.components, pixels)
                codes[0, *strip.within(part)] = self._codes[positions].reshape(strip.shape)
            return codes

        return ClusterReader(clustered, read)


def cluster(
    scene: Scene,
    recipe: Recipe,
    path: Path,
    compute: Compute,
    *,
    count: int,
    method: str,
    seed: int,
    force: bool,
) -> Clustering:
    """Write the map of a scene's clusters to `path`, and their report beside it."""
    _check_options(count, method, seed)
    files = map_files(path)
    report = path.with_name(f"{path.stem}_report.html")
    inputs = [*scene.info.sources, *recipe.files]
    require_free(files | {report: _REPORT}, inputs, force)

    with concerning(scene.info.name):
        grid = delivery_grid(scene.placement)
        features = _features(scene, recipe, compute)
        values = probe(features, features.bands, compute, _PROBES_ACROSS)
        values = values[np.isfinite(values).all(axis=1)]
        if not len(values):
            raise InputError(
                "no valid pixel was found. Check its masks and nodata value, or crop it to its "
                "valid ground with --aoi (in Python, aoi=...)."
            )
        clusters = fit_clusters(values, count, method, seed)
    notes = list(features.info.notes)
    if len(clusters) < count:
        notes.append(f"Only {len(clusters)} of the {count} clusters won any pixel of the sample.")

    legend = _legend(len(clusters))
    maker = ThumbnailMaker(features, None)
    class_map = ClassMap(Clustered(maker.scene, len(features.bands), clusters.components), legend)
    with staged(path.parent, inputs) as stage:
        written, (image,) = write_map(class_map, grid, stage / path.name, compute, [maker.reducer])
        coverage = written.coverage(compute)
        if gaps := int(coverage.pixels[-1]):
            notes.append(
                f"The map has no cluster at {plural(gaps, 'pixel')} "
                f"({gaps / coverage.pixels.sum():.1%}), where a feature is masked or has no data."
            )
        write_cluster_report(
            stage / report.name, written, image, clusters, features, method, notes, compute
        )
    pixels, hectares = coverage.pixels[:-2], coverage.hectares[:-2]
    names = list(features.bands)
    return Clustering(path, report, legend, names, clusters.means, pixels, hectares, notes)


def _check_options(count: int, method: str, seed: int) -> None:
    if not isinstance(count, Integral) or not 2 <= count <= _MOST_CLUSTERS:
        raise InputError(f"k: {count!r} is no number of clusters. Give 2 to {_MOST_CLUSTERS}.")
    if method not in METHODS:
        raise InputError(f"method: {method!r} is unknown. Choose from {listing(METHODS)}.")
    if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise InputError(f"seed: {seed!r} cannot be used. Give a whole number, such as 0 or 1.")


def _features(scene: Scene, recipe: Recipe, compute: Compute) -> FeatureScene:
    features = prepare_features(scene, complete(recipe, scene), compute)
    if outputs_of(features.asked) != list(features.bands):
        raise InputError(
            "clusters cannot use features that are learned from training data. List the bands "
            "themselves under 'features'."
        )
    return features


def _legend(count: int) -> Legend:
    codes = range(1, count + 1)
    names = [f"cluster {code}" for code in codes]
    return Legend.of(map(MapClass, codes, names, choose_colours(names)))
