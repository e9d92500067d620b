"""The page that `cluster` writes: the map, and each cluster's colour, spectrum and area."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from landclass._util.notes import Remark, cautions
from landclass._util.wording import number
from landclass.classifiers.base import spreads
from landclass.engine.compute import Compute
from landclass.legend import Legend
from landclass.maps.class_map import ClassMap
from landclass.models.clustering import Clusters
from landclass.report.caveats import from_warnings
from landclass.report.class_marks import line_colour
from landclass.report.labelling import wrapped
from landclass.report.pages import write_page
from landclass.report.tables import Name, Table, plain_table
from landclass.report.thumbnail import Thumbnail
from landclass.report.viewer import Viewer
from landclass.report.views import View, class_colours
from landclass.scenes.scene import Scene, find_band

_PICTURE_SIDE = 700  # pixels
_WIDTH, _HEIGHT = 240, 90  # of a spectrum's drawing
_MOST_TICKS = 7
_TICK_WIDTH = 9  # font sizes
_MIXED_SCALES = 20  # features whose spreads differ by this factor cannot share an axis


def write_cluster_report(
    path: Path,
    written: ClassMap,
    thumbnail: Thumbnail,
    clusters: Clusters,
    features: Scene,
    method: str,
    notes: Sequence[str],
    compute: Compute,
) -> None:
    """Write the report on a map of clusters, which is already in its file."""
    assert written.path is not None
    view, viewer = View(written.grid, _PICTURE_SIDE), Viewer({"Clusters": written}, thumbnail)
    picture = class_colours(view.read(written.path), written.legend)
    coverage = written.coverage(compute)
    names = features.bands

    means, deviations = clusters.means, clusters.deviations
    centre, scale = clusters.sample.mean(axis=0), spreads(clusters.sample, standardise=True)
    standardised = scale.max() > _MIXED_SCALES * scale.min()
    if standardised:
        means, deviations = (means - centre) / scale, deviations / scale
        centre = np.zeros(len(names))
    low, high = (means - deviations).min(), (means + deviations).max()
    x = (np.arange(len(names)) + 0.5) * _WIDTH / len(names)

    def points(values: np.ndarray) -> list[str]:
        y = _HEIGHT * (high - values) / (high - low)
        return [f"{across:.1f},{down:.1f}" for across, down in zip(x, y)]

    rows = coverage.entries(written.legend)[:-2]
    mapped = coverage.pixels[:-2].sum()
    looks = _true_colours(clusters, names)
    for row, mean, deviation, look in zip(rows, means, deviations, looks):
        outline = [*points(mean + deviation), *reversed(points(mean - deviation))]
        row.update(share=row["pixels"] / mapped, look=look)
        row.update(line=points(mean), band=outline, stroke=line_colour(row["colour"]))

    room = _MOST_TICKS if max(map(len, names)) <= 7 else 2
    step = -(-len(names) // room)
    ticks = [(at, wrapped(name, _TICK_WIDTH)) for at, name in zip(x, names)][step // 2 :: step]
    write_page(
        path,
        "clusters.html",
        scene=features.info.name,
        file=Path(written.path).name,
        method="k-means" if method == "kmeans" else "a Gaussian mixture",
        sampled=len(clusters.sample),
        features=names,
        rows=rows,
        has_area=written.grid.crs is not None,
        caveats=from_warnings(cautions(notes)),
        remarks=[note for note in notes if isinstance(note, Remark)],
        means=_means_table(clusters, written.legend, names),
        viewer=viewer.still("The map of clusters", picture, view),
        standardised=standardised,
        scene_line=points(centre),
        ends=(_figure(low), _figure(high)),
        ticks=ticks,
        tick_lines=max(len(lines) for _, lines in ticks),
        width=_WIDTH,
        height=_HEIGHT,
    )
    viewer.embed(path, compute)


def _means_table(clusters: Clusters, legend: Legend, features: Sequence[str]) -> Table:
    rows = [
        (Name(item.name, item.colour), [_figure(mean) for mean in means])
        for item, means in zip(legend, clusters.means)
    ]
    return plain_table(["Cluster", *features], rows)


def _figure(value: float) -> str:
    """Write a feature's value, which may be a reflectance or run into thousands."""
    return number(value) if abs(value) >= 100 else f"{value:.3g}"


def _true_colours(clusters: Clusters, names: Sequence[str]) -> list[str | None]:
    """Give each cluster's mean as it looks from above, if red, green and blue are features."""
    bands = [find_band(colour, names) for colour in ("red", "green", "blue")]
    columns = [names.index(band) for band in bands if band]
    if len(columns) < 3:
        return [None] * len(clusters)
    low, high = np.percentile(clusters.sample[:, columns], (0.5, 99.5), axis=0)
    stretched = (clusters.means[:, columns] - low) / np.maximum(high - low, 1e-30)
    levels = (255 * stretched.clip(0, 1) ** 0.7).astype(np.uint8)
    return ["#" + bytes(level).hex() for level in levels]
