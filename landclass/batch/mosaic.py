"""A batch's maps on one grid, with an accuracy and areas that count each place once."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from landclass._util.json_values import without_secrets
from landclass.accuracy.assessment import Assessment
from landclass.assessment.independence import Trained
from landclass.assessment.testing import assess_map, locate_test
from landclass.batch.plan import Plan
from landclass.batch.results import SceneResult, produce
from landclass.errors import InputError, NoPixels, listing
from landclass.geometry.placement import Placement, covering_grid, require_size
from landclass.geometry.warp import Warp
from landclass.grid import Grid, Window
from landclass.legend import Legend
from landclass.maps.class_map import ClassMap, footprint_texts
from landclass.maps.planes import Piece, Planes
from landclass.maps.unmapped import unmapped_ground
from landclass.maps.writing import CLASSES, with_footprints, write_map
from landclass.outputs.sidecars import map_layout
from landclass.outputs.tables import write_accuracy
from landclass.scenes.files import RasterFile
from landclass.truth.pixels import label_pixels
from landclass.truth.reading import Truth
from landclass.truth.shapes import combined
from landclass.workflow.record import fingerprints, versions

MOSAIC = "mosaic"


class Mosaic(Planes):
    """A pixel takes the class of the first map that has one there; unclassified beats nodata."""

    def __init__(self, paths: Sequence[Path], legend: Legend) -> None:
        places = [Placement(RasterFile(path).grid) for path in paths]
        if any(place.crs is None for place in places):
            raise InputError(
                "a map without a coordinate system has no place in a mosaic. Give every scene "
                "'crs'."
            )
        grid, extents = _common_grid(places)
        footprints = {text: None for path in paths for text in footprint_texts(RasterFile(path))}
        super().__init__(grid, {CLASSES: with_footprints(map_layout(legend), footprints)})
        self.legend = legend
        self.maps = [
            (path, extent, Warp(place, Placement(grid)))
            for path, extent, place in zip(paths, extents, places)
        ]

    def compute(self, window: Window) -> Piece:
        nodata, unclassified = self.legend.nodata, self.legend.unclassified
        out = np.full((1, *window.shape), nodata, self.legend.values.dtype)
        for path, extent, warp in self.maps:
            if not (shared := window.clipped(extent)).size:
                continue
            file = RasterFile(path)  # opened for this window alone: there may be hundreds
            for part, needed, move in warp.plans(shared):
                here, values = out[:, *part.within(window)], move(file.read(needed, [0]), nodata)
                np.copyto(
                    here,
                    values,
                    where=(here == nodata) | ((here == unclassified) & (values != nodata)),
                )
        return {CLASSES: out}


def _common_grid(places: Sequence[Placement]) -> tuple[Grid, list[Window]]:
    """The finest map's pixels in the commonest system, extended over all; and their extents."""
    crs = Counter(place.crs for place in places).most_common(1)[0][0]
    finest = min(
        (place for place in places if place.crs == crs), key=lambda place: place.pixel_size()
    )
    lattice = (
        finest.grid
        if finest.grid.north_up
        else covering_grid(finest.bounds(), finest.pixel_size(), crs)
    )
    corners = [
        Placement(lattice).to_pixel(*place.to_map(*place.grid.outline(), crs)) for place in places
    ]
    if not np.isfinite(corners).all():
        raise InputError(
            "the scenes lie too far apart for one coordinate system. Set 'crs' under 'output'."
        )
    extents = [
        Window(*(round(edge) for edge in (y.min(), x.min(), y.max(), x.max()))) for x, y in corners
    ]
    whole = Window(*np.min(extents, axis=0)[:2].tolist(), *np.max(extents, axis=0)[2:].tolist())
    require_size(*whole.shape, lattice.resolution[0], crs)
    return lattice.cropped(whole), [extent.moved(-whole.top, -whole.left) for extent in extents]


def make_mosaic(plan: Plan, scenes: Sequence[SceneResult], force: bool) -> SceneResult:
    if not scenes:
        raise InputError("no scene was mapped, so there is nothing to join. Correct the scenes.")
    folder, paths = (
        Path(plan.config.output.directory) / MOSAIC,
        [scene.folder / "classes.tif" for scene in scenes],
    )
    identity = {
        "inputs": fingerprints(map(str, paths)),
        "scenes": [scene.record["identity"] for scene in scenes],
    }
    force = force or not all(scene.skipped for scene in scenes)

    def make(stage: Path) -> tuple[dict[str, Any], Assessment | None]:
        mosaic, path = Mosaic(paths, plan.legend), stage / "classes.tif"
        coverage = write_map(mosaic, plan.legend, None, path, plan.compute)
        notes = [
            f"Joined from {listing(scene.name for scene in scenes)}; where they overlap, the first "
            "with a class wins."
        ]
        if lacking := sorted(plan.entries.keys() - {scene.name for scene in scenes}):
            notes.append(f"It lacks the scenes that failed: {listing(lacking)}.")
        written = ClassMap.open(path, plan.compute, coverage)
        with_gaps = (
            plan.job(scene.name, alone=True).scene
            for scene in scenes
            if any(item["cause"] != "unclassified" for item in scene.record["unmapped"]["causes"])
        )
        try:
            accuracy = _assess(plan, scenes, written)
            write_accuracy(stage, accuracy)
            notes += accuracy.notes
        except NoPixels as error:
            accuracy = None
            notes.append(f"The mosaic's accuracy was not measured: {error}")
        config = without_secrets(
            plan.config.model_dump(
                include={"scenes", "classes", "output"}, exclude_none=True, by_alias=True
            )
        )
        record = {
            "format": 1,
            "scene": MOSAIC,
            "config": config,
            "versions": versions(),
            "mapped": coverage.entries(plan.legend),
            "unmapped": unmapped_ground(written, with_gaps, plan.compute),
            "notes": notes,
        }
        if plan.config.output.report:
            from landclass.report.scene_report import write_report

            write_report(stage, folder, path, mosaic.grid, plan.legend, record, accuracy)
        return record, accuracy

    return produce(folder, identity, force, make)


def _assess(plan: Plan, scenes: Sequence[SceneResult], class_map: ClassMap) -> Assessment:
    """On all test data at once, without what lies on or near any scene's training data."""
    place, legend = class_map.scene.placement, plan.legend

    def every(role: str) -> list[Truth]:
        truths = (getattr(plan.inputs[scene.name], role) for scene in scenes)
        return list({id(truth): truth for truth in truths if truth}.values())

    if not every("test"):
        raise NoPixels("there is no test data. Give some as 'test'.")
    if any(truth.crs == "pixel" for truth in (*every("test"), *every("training"))):
        raise NoPixels("truth with 'crs: pixel' belongs to one image. Draw it in map coordinates.")
    configs = [config for scene in scenes if (config := plan.entries[scene.name].test)]
    if len(every("test")) > 1:  # several samples are no one probability sample
        configs = [config.model_copy(update={"design": None, "strata": None}) for config in configs]
    test = locate_test(combined(every("test"), place.crs), configs[0], legend, place)
    trained = None
    if every("training"):
        training = combined(every("training"), place.crs)
        # As one class, so that no pixel is lost to an overlap
        pixels = label_pixels(training, np.zeros(len(training.labels), int), 1, place)
        trained = Trained([(pixels, place)], max(scene.record["reach"] for scene in scenes))
    return assess_map(class_map, test, plan.compute, trained)
