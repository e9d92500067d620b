"""Several maps joined on one grid."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from landclass.errors import InputError
from landclass.geometry.placement import Placement, covering_grid, require_size
from landclass.geometry.warp import Warp
from landclass.grid import Grid, Window
from landclass.legend import Legend
from landclass.maps.class_map import FOOTPRINT_TAG, ClassMap
from landclass.scenes.files import RasterFile
from landclass.scenes.raster import Layer, RasterScene
from landclass.scenes.scene import Reader, Scene, SceneInfo
from landclass.truth.footprint import Footprint


def mosaic(paths: Sequence[Path], legend: Legend) -> ClassMap:
    """Join maps of one legend. A pixel takes the class of the first that has one there."""
    places, footprints = [], {}
    for path in paths:
        file = RasterFile(path)
        places.append(Placement(file.grid))
        for item in json.loads(file.tags.get(FOOTPRINT_TAG, "[]")):
            footprints[json.dumps(item)] = item  # the maps of a pool all have the same
    if any(place.crs is None for place in places):
        raise InputError(
            "a map without a coordinate system has no place in a mosaic. Give every scene 'crs'."
        )
    joined = _Joined(paths, places, legend.unclassified)
    return ClassMap(joined, legend, [Footprint.from_dict(item) for item in footprints.values()])


class _Joined(Scene):
    """A class beats unclassified, which beats nodata."""

    def __init__(
        self, paths: Sequence[Path], places: Sequence[Placement], unclassified: int
    ) -> None:
        grid, extents = _common_grid(places)
        super().__init__(grid, ("class",), SceneInfo("mosaic", ()))
        self._unclassified = unclassified
        warps = [Warp(place, Placement(grid)) for place in places]
        self._maps = list(zip(paths, extents, warps))

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        codes = np.full((1, *window.shape), np.nan, np.float32)
        for path, extent, warp in self._maps:
            shared = window.clipped(extent)
            if not shared.size:
                continue
            file = RasterFile(path)  # opened for this window alone: there may be hundreds
            scene = RasterScene({"class": Layer(file, 0, file.nodata[0])}, self.info)
            here, found = codes[:, *shared.within(window)], warp.resample(shared, scene.read, 1)
            is_open = np.isnan(here) | (here == self._unclassified)
            np.copyto(here, found, where=is_open & ~np.isnan(found))
        return lambda part: codes[:, *part.within(window)].copy()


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
