"""Polygons as masks: an area of interest, or places to leave out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from landclass.errors import InputError, concerning
from landclass.geometry.placement import Placement
from landclass.grid import Window
from landclass.scenes.scene import Reader, Scene, SceneInfo
from landclass.truth.formats import read_frame
from landclass.truth.reading import frame_crs, source_files, source_name, tidy_shapes
from landclass.truth.shapes import no_overlap, to_pixels


class Region(Scene):
    """1 where a pixel's centre is inside the polygons, or with `outside` where it is not."""

    def __init__(
        self, source: Any, layer: str | None, crs: str | None, placement: Placement, outside: bool
    ) -> None:
        name, whole = source_name(source), placement.grid.window
        with concerning(name):
            frame = read_frame(source, layer)
            shapes, own = tidy_shapes(frame), frame_crs(frame, crs)
            shapes = shapes[shapely.area(shapes) > 0]
            if outside and not len(shapes):
                raise InputError("holds no polygon. Draw the area of interest as one.")
            placed = shapely.make_valid(to_pixels(shapes, own, placement))
            self.shape = shapely.union_all(placed) & shapely.box(0, 0, whole.right, whole.bottom)
            if outside and not self.shape.area:
                raise no_overlap(shapes, own, placement)
        self.outside = outside
        super().__init__(
            placement.grid,
            ("region",),
            SceneInfo(name, (), sources=source_files(source)).at(placement),
        )

    @property
    def extent(self) -> Window:
        left, top, right, bottom = self.shape.bounds
        window = Window(*(round(edge) for edge in (top, left, bottom, right)))
        if not window.size:
            raise InputError(f"{self.info.name}: covers no pixel centre. Draw a larger area.")
        return window

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        near = shapely.clip_by_rect(
            self.shape, window.left - 1, window.top - 1, window.right + 1, window.bottom + 1
        )
        inside = np.zeros(window.shape, np.uint8)
        if near.area:
            rasterize([near], out=inside, transform=Affine.translation(window.left, window.top))
        return lambda part: (inside[None, *part.within(window)] != self.outside).astype(np.float32)
