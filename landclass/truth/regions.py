"""Polygons as masks: an area of interest, or places to leave out."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import shapely
from affine import Affine
from rasterio.crs import CRS
from rasterio.features import rasterize

from landclass.errors import InputError, concerning
from landclass.geometry.longitudes import polygons_of, the_short_way
from landclass.geometry.placement import Placement
from landclass.grid import Window
from landclass.scenes.scene import Reader, Scene, SceneInfo
from landclass.truth.formats import read_frame
from landclass.truth.reading import frame_crs, source_files, source_name, tidy_shapes
from landclass.truth.recent import read_once, source_key
from landclass.truth.shape_index import ShapeIndex
from landclass.truth.shapes import ShapesCrs, no_overlap, to_pixels


class Region(Scene):
    """A one-band scene of mask codes, drawn from polygons: 1 for a pixel to leave out, else 0.

    Parameters
    ----------
    source, layer, crs
        The polygons, as for `read_truth`.
    placement
        The grid to draw them on, and where it lies.
    outside
        Whether to mark the pixels whose centres are outside the polygons, as for an area of
        interest, rather than those inside.
    """

    def __init__(
        self, source: Any, layer: str | None, crs: str | None, placement: Placement, outside: bool
    ) -> None:
        name = source_name(source)
        whole = placement.grid.window
        with concerning(name):
            key = "region", source_key(source), layer, crs
            shapes, shapes_crs, index = read_once(key, partial(_read_polygons, source, layer, crs))
            if outside and not len(shapes):
                raise InputError("holds no polygon. Draw the area of interest as one.")
            near = shapes[index.near(placement, shapes_crs)]
            placed = shapely.make_valid(
                to_pixels(near, shapes_crs, placement), method="structure", keep_collapsed=False
            )
            on_raster = shapely.union_all(placed) & shapely.box(0, 0, whole.right, whole.bottom)
            self.shape = polygons_of(on_raster)
            if outside and not self.shape.area:
                raise no_overlap(shapes[index.outermost], shapes_crs, placement)
        self.outside = outside
        super().__init__(
            placement.grid,
            ("region",),
            SceneInfo(name, (), sources=source_files(source)).at(placement),
        )

    @property
    def extent(self) -> Window:
        """The window that holds every pixel centre within the polygons' bounds."""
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

        def read(part: Window) -> np.ndarray:
            marked = inside[part.within(window)] != self.outside
            return marked[np.newaxis].astype(np.float32)

        return read


def _read_polygons(
    source: Any, layer: str | None, crs: str | None
) -> tuple[np.ndarray, ShapesCrs, ShapeIndex]:
    frame = read_frame(source, layer)
    shapes_crs = frame_crs(frame, crs)
    if isinstance(shapes_crs, CRS) and shapes_crs.is_geographic:
        # Until it is joined up, such a polygon may cross itself, and be mended wrongly.
        joined = the_short_way(np.array(frame.geometry.values, object))
        frame = frame.set_geometry(list(joined), crs=frame.crs)
    shapes = tidy_shapes(frame)
    shapes = shapes[shapely.area(shapes) > 0]
    return shapes, shapes_crs, ShapeIndex(shapes)
