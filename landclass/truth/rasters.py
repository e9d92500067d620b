"""Label rasters as truth: drawn patches become polygons, and a land-cover product is sampled."""

import math
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import shapely
from rasterio.crs import CRS
lazy import geopandas

from landclass.errors import InputError, NoPixels
from landclass.geometry.placement import Placement
from landclass.grid import Grid, Window
from landclass.legend import as_label, check_class_count
from landclass.scenes.files import RasterFile
lazy from landclass.outputs.sidecars import category_names
lazy from landclass.truth.patches import count_zeros, trace_patches

MAX_LABEL_PIXELS = 500_000_000
MAX_PATCHES = 200_000
#: A raster that labels more than this share of a scene, or has more than these, is a product.
_DRAWN_SHARE = 0.5
_DRAWN_PIXELS = 4_000_000
_DRAWN_PATCHES = 20_000

_NODES = 1_000_000  # at which a raster is looked up
_SAMPLES = 250_000
_RARE = 1000  # a class with fewer samples is sampled more densely
_BLOCKS = 100
_LEAST_BLOCK = 8  # pixels a side
_TILE = 1024  # pixels a side, read at once
_MESH = 65  # nodes a side, to find where two grids meet


class Nodes(NamedTuple):
    """Some of a scene's pixels, each with its code and the step of the lattice that it is on."""

    row: np.ndarray
    column: np.ndarray
    code: np.ndarray
    step: np.ndarray

    def only(self, keep: np.ndarray) -> Nodes:
        """Keep the nodes where the (nodes,) bool array is true."""
        return Nodes(*(values[keep] for values in self))


@dataclass(frozen=True)
class Product:
    """A land-cover product under one scene. It holds no pixels, so a batch can hold many.

    Its patches may be millions, or one may span the scene. So square blocks of the scene stand in
    for them: what a class has in one block is one row of the truth, and one unit.
    """

    path: str
    own: Placement
    scene: Placement
    #: The part of the scene that the product reaches.
    window: Window
    zero_is_background: bool

    @property
    def block_side(self) -> int:
        """The side of a block, in the scene's pixels."""
        return max(math.ceil(math.sqrt(self.window.size / _BLOCKS)), _LEAST_BLOCK)

    def codes_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Read the code under the centres of some of the scene's pixels; NaN if unlabelled."""
        columns, rows = self.own.pixels_under(self.scene, columns, rows)
        height, width = self.own.grid.shape
        inside = np.flatnonzero((rows >= 0) & (rows < height) & (columns >= 0) & (columns < width))
        tiles = rows[inside] // _TILE * width + columns[inside] // _TILE
        order = np.argsort(tiles, kind="stable")
        codes = np.full(len(rows), np.nan)
        with RasterFile(self.path).handle() as dataset:
            for group in np.split(inside[order], np.flatnonzero(np.diff(tiles[order])) + 1):
                if len(group):
                    window = Window.around(rows[group], columns[group])
                    band = dataset.read(1, window=window.ranges, masked=True)
                    values = band[rows[group] - window.top, columns[group] - window.left]
                    codes[group] = values.astype(float).filled(np.nan)
        codes[np.isinf(codes)] = np.nan
        if self.zero_is_background:
            codes[codes == 0] = np.nan
        return codes

    def lattice(self) -> Nodes:
        """Look the product up on a lattice of the scene's pixels, labelled or not."""
        step = math.ceil(math.sqrt(self.window.size / _NODES))
        top, left, bottom, right = (math.ceil(edge / step) * step for edge in self.window)
        rows, columns = np.mgrid[top:bottom:step, left:right:step].reshape(2, -1)
        return Nodes(rows, columns, self.codes_at(rows, columns), np.full(len(rows), step))

    def blocks_of(self, nodes: Nodes) -> tuple[np.ndarray, np.ndarray]:
        """List the (rows, 3) block row, block column and code of the truth, and each node's row."""
        codes, code = np.unique(nodes.code, return_inverse=True)
        sizes = *(edge // self.block_side + 1 for edge in self.scene.grid.shape), len(codes)
        places = nodes.row // self.block_side, nodes.column // self.block_side, code
        keys, member = np.unique(np.ravel_multi_index(places, sizes), return_inverse=True)
        down, across, code = np.unravel_index(keys, sizes)
        return np.column_stack([down, across, codes[code]]), member


def thinned(lattice: Nodes) -> Nodes:
    """Keep a bounded number of labelled nodes: each class in proportion, but more of rare ones."""
    nodes = lattice.only(~np.isnan(lattice.code))
    _, member, counts = np.unique(nodes.code, return_inverse=True, return_counts=True)
    common = math.ceil(math.sqrt(len(member) / _SAMPLES))
    factors = np.floor(np.sqrt(counts / _RARE)).clip(1, common).astype(int)
    step = nodes.step * factors[member]
    return nodes._replace(step=step).only((nodes.row % step == 0) & (nodes.column % step == 0))


def block_name(down: float, across: float, code: float) -> str:
    """Give the id of a product's row."""
    return f"block {down:.0f}/{across:.0f} code {code:.10g}"


def read_labels(
    path: str, crs: CRS | str | None = None, scene: Placement | None = None, sample: bool = True
) -> Any:
    """Read a label raster as a GeoDataFrame, with each row's `code` and any `name` that it has.

    With a `scene`, only the part under it is read and, if `sample`, a product is sampled. `crs`
    overrules the raster's. The frame's `attrs` hold the `names` and `colours` by code, and any
    `product`.
    """
    file = RasterFile(path)
    if len(file.dtypes) > 1:
        raise InputError("is no label raster, which has one band. Give polygons or points.")
    crs = crs or file.grid.crs
    if scene is None or scene.crs is None or not isinstance(crs, CRS):
        frame = _patches(file, file.grid.window, MAX_PATCHES)
    else:
        own = Placement(Grid(file.grid.shape, file.grid.transform, crs))
        frame = _under_scene(file, own, scene, sample)
    if frame is None:
        raise InputError(
            f"has more than {MAX_PATCHES:,} patches or {MAX_LABEL_PIXELS:,} pixels. Crop it, or "
            "draw points from it with `landclass sample`, whose field 'stratum' holds its codes."
        )
    names = _names(file)
    if any(code in names for code in frame["code"]):
        frame["name"] = [names.get(code, str(code)) for code in frame["code"]]
    frame.attrs |= {"names": names, "colours": _colours(file)}
    return frame


def _under_scene(file: RasterFile, own: Placement, scene: Placement, sample: bool) -> Any:
    needed = _window_under(own, scene, scene.grid.window)
    if not sample:  # test data may serve other scenes, and other grids, too
        if file.grid.window.size <= _DRAWN_PIXELS or not needed.size:
            needed = file.grid.window
        return _patches(file, needed, MAX_PATCHES)
    reached = scene.grid.window
    if needed.size and (needed.top == 0 or needed.left == 0 or _at_far_edge(needed, own)):
        reached = _window_under(scene, own, needed)
    if not needed.size or not reached.size:
        raise _no_overlap(own, scene)

    product = Product(file.path, own, scene, reached, zero_is_background=False)
    lattice = product.lattice()
    if _zero_is_background(file, np.sum(lattice.code == 0), np.sum(~np.isnan(lattice.code))):
        product = Product(file.path, own, scene, reached, zero_is_background=True)
        lattice.code[lattice.code == 0] = np.nan
    labelled = ~np.isnan(lattice.code)
    is_dense = labelled.sum() > _DRAWN_SHARE * len(labelled)
    is_large = (lattice.step[labelled] ** 2).sum() > _DRAWN_PIXELS
    if not (is_dense or is_large):
        most = _DRAWN_PATCHES if labelled.sum() > _DRAWN_PATCHES else MAX_PATCHES
        frame = _patches(file, needed, most)
        if frame is not None and len(frame):
            return frame
    if not labelled.any():
        raise _no_overlap(own, scene)
    check_class_count(len(np.unique(lattice.code[labelled])))
    return _blocks(product, thinned(lattice))


def _at_far_edge(window: Window, placement: Placement) -> bool:
    height, width = placement.grid.shape
    return window.bottom == height or window.right == width


def _no_overlap(own: Placement, scene: Placement) -> NoPixels:
    extents = [", ".join(f"{edge:.8g}" for edge in place.bounds()) for place in (own, scene)]
    return NoPixels(
        f"its labels do not overlap the raster. Its extent is {extents[0]}; the raster's is "
        f"{extents[1]}, each in its own system. Check the two files, and 'crs'."
    )


def _window_under(target: Placement, source: Placement, window: Window) -> Window:
    """Find the window of `target` that holds the ground of a window of `source`."""
    columns, rows = np.meshgrid(
        np.linspace(window.left, window.right, _MESH), np.linspace(window.top, window.bottom, _MESH)
    )
    x, y = source.to_map(columns.ravel(), rows.ravel())
    columns, rows = target.to_pixel(x, y, source.crs)
    if not np.isfinite([columns, rows]).all():
        return target.grid.window
    height, width = target.grid.shape
    # One pixel more, since an edge may bulge between the nodes
    top, bottom = np.clip([np.floor(rows.min()) - 1, np.ceil(rows.max()) + 1], 0, height)
    left, right = np.clip([np.floor(columns.min()) - 1, np.ceil(columns.max()) + 1], 0, width)
    return Window(int(top), int(left), int(bottom), int(right))


def _zero_is_background(file: RasterFile, zeros: int, valid: int) -> bool:
    """Tell from counts of pixels whether 0 is unlabelled ground, or refuse if that is unclear."""
    if file.nodata[0] is not None:
        return False
    if 0 in (names := _names(file)):
        return bool(re.match("(?i)no.?data|un(class|label)|background", names[0]))
    if 0 < zeros < valid / 2:
        raise InputError(
            "declares no nodata value, so 0 may be a class or unlabelled ground. Declare one: "
            "gdal_edit -a_nodata 0 FILE, or with 255 if 0 is a class."
        )
    return True


def _patches(file: RasterFile, window: Window, most: int) -> Any:
    """Make one polygon of each patch in a window, or give None if there are too many."""
    if window.size > MAX_LABEL_PIXELS:
        return None
    skip_zero = file.nodata[0] is None and _zero_is_background(file, *count_zeros(file, window))
    found = trace_patches(file, window, skip_zero, most)
    if found is None:
        return None
    codes, polygons = found
    crs = file.grid.crs.to_wkt() if file.grid.crs else None
    return geopandas.GeoDataFrame({"code": codes}, geometry=polygons, crs=crs)


def _blocks(product: Product, nodes: Nodes) -> Any:
    rows, _ = product.blocks_of(nodes)
    down, across, codes = rows.T
    squares = shapely.box(across, down, across + 1, down + 1)
    outlines = shapely.transform(
        squares, lambda xy: np.column_stack(product.scene.to_map(*(xy.T * product.block_side)))
    )
    assert product.scene.crs is not None
    frame = geopandas.GeoDataFrame(
        {"code": codes},
        geometry=outlines,
        index=[block_name(*row) for row in rows],
        crs=product.scene.crs.to_wkt(),
    )
    frame.attrs["product"] = product
    return frame


def _names(file: RasterFile) -> dict[int, str]:
    """Read class names from an .aux.xml, or from a `legend` tag of lines such as "10 Trees"."""
    lines = re.findall(r"(?m)^\s*(\d+)[ \t:=]+(\S.*)$", file.tags.get("legend", ""))
    names = {int(code): name.strip() for code, name in lines} | category_names(file.path)
    return {code: name for code, name in names.items() if isinstance(as_label(name), str)}


def _colours(file: RasterFile) -> dict[int, str]:
    if file.roles[0].name != "palette":
        return {}
    with file.handle() as dataset:
        return {code: "#" + bytes(colour[:3]).hex() for code, colour in dataset.colormap(1).items()}
