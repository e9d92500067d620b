"""Scenes as xarray objects, and xarray objects as scenes."""

import copy
import uuid
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import rioxarray  # noqa: F401  (adds the .rio accessor)
import xarray as xr
from affine import Affine
lazy import dask.array

from landclass._util.environment import InUserEnv
from landclass.engine.compute import Compute
from landclass.errors import InputError
from landclass.grid import Grid, Shape, Window, compose
from landclass.scenes.corners import corner_transform
from landclass.scenes.plain import require_distinct
from landclass.scenes.probe import probe
from landclass.scenes.raster import RasterScene
from landclass.scenes.scene import Reader, Scene, SceneInfo
from landclass.scenes.tags import changes_values

#: The attributes by which stackstac places its arrays.
_PLACING_ATTRS = "crs", "transform", "spec"


class _Blocks:
    """The function behind a lazy array. It remembers what the array was made from."""

    def __init__(
        self, origin: Any, read: Callable[[Window], np.ndarray], sources: Sequence[str]
    ) -> None:
        self.origin, self.read, self.sources = origin, InUserEnv(read), sources
        self.signature: Any = None

    def __getstate__(self) -> dict[str, Any]:
        # A dask worker only reads. The origin may be large, and need not be picklable.
        return {**self.__dict__, "origin": None, "signature": None}

    def __call__(self, block_info: Any = None) -> np.ndarray:
        (top, bottom), (left, right) = block_info[None]["array-location"][-2:]
        return self.read(Window(top, left, bottom, right))


# An array that nobody has changed is worked on through its origin, one task a window.
_ORIGINS: weakref.WeakValueDictionary[str, _Blocks] = weakref.WeakValueDictionary()


def coordinates(grid: Grid, window: Window) -> dict[str, np.ndarray]:
    """Return a window's pixel centres along y and x.

    They are in map units, except on a rotated grid, where those are no axes: there, in pixels.
    """
    columns, rows = window.centres()
    transform = grid.transform
    if transform.b or transform.d:
        return {"y": rows[:, 0], "x": columns[0]}
    return {
        "y": transform.f + transform.e * rows[:, 0],
        "x": transform.c + transform.a * columns[0],
    }


def lazy_array(
    origin: Any,
    read: Callable[[Window], np.ndarray],
    grid: Grid,
    chunk: Shape,
    dtype: Any,
    bands: Sequence[str] | None = None,
    sources: Sequence[str] = (),
    **attrs: Any,
) -> xr.DataArray:
    """Make a georeferenced dask array that calls `read` for each chunk.

    Parameters
    ----------
    origin : object
        What `origin_of` gives back, for as long as the array is unchanged.
    read : callable
        It returns the values of a window, and is pickled if the array is computed on a cluster.
    grid : Grid
        The array's size and place.
    chunk : (rows, columns)
        The shape of its chunks, each of which holds all bands.
    dtype : numpy.dtype
        The type that `read` returns.
    bands : sequence of str, optional
        The names of the bands. Without them the array is (y, x), and with them (band, y, x).
    sources : sequence of str
        The files that `read` reads.
    **attrs
        The array's attributes.
    """
    band_axis = () if bands is None else (len(bands),)
    chunks = dask.array.core.normalize_chunks((*band_axis, *chunk), (*band_axis, *grid.shape))
    blocks = _Blocks(origin, read, sources)
    meta = np.empty((0,) * len(chunks), dtype)
    data = dask.array.map_blocks(blocks, chunks=chunks, meta=meta, name=f"landclass-{uuid.uuid4()}")
    coords: dict[str, Any] = {} if bands is None else {"band": list(bands)}
    coords.update(coordinates(grid, grid.window))
    array = xr.DataArray(data, coords, tuple(coords), attrs=attrs)
    array.rio.write_transform(grid.transform, inplace=True)
    if grid.crs is not None:
        array.rio.write_crs(grid.crs, inplace=True)
    blocks.signature = _signature(array)
    _ORIGINS[data.name] = blocks
    return array


def origin_of(array: xr.DataArray) -> Any:
    """Return what `lazy_array` made this array from, or None if it has changed since."""
    if not array.chunks:
        return None
    blocks = _ORIGINS.get(array.data.name)
    if blocks is None or blocks.signature != _signature(array):
        return None
    return blocks.origin


def files_behind(array: xr.DataArray) -> tuple[str, ...]:
    """List the files that an array is known to be read from."""
    files = [array.encoding["source"]] if "source" in array.encoding else []
    if array.chunks:
        for name in array.data.dask.layers:
            if blocks := _ORIGINS.get(name):
                files += blocks.sources
    return tuple(map(str, files))


def _signature(array: xr.DataArray) -> Any:
    labels = [array[dim].values.tolist() for dim in array.dims]
    return labels, array.rio.crs, array.rio.transform(), repr(array.attrs)


def to_array(
    scene: Scene, compute: Compute, floats: bool = False, precise: bool = False, **attrs: Any
) -> xr.DataArray:
    """Present a scene as a lazy (band, y, x) array.

    It keeps the stored type if one nodata value marks every invalid pixel. Otherwise, or with
    `floats`, it is float32 with NaN. With `precise` too, it is float64 if float32 would round the
    stored type.
    """
    dtype, fill = np.dtype(scene.info.dtype), scene.info.fill
    read: Callable[[Window], np.ndarray]
    if not floats and isinstance(scene, RasterScene) and scene.as_stored:
        read = scene.read_stored
    elif not floats and fill is not None and dtype.kind in "iu":
        read = partial(_filled, scene, dtype, fill)
    elif precise and np.result_type(dtype, np.float32) == np.float64:
        read, dtype, fill = partial(_read_float64, scene), np.dtype(np.float64), np.nan
    else:
        read, dtype, fill = scene.read_float32, np.dtype(np.float32), np.nan
    if fill is not None:
        attrs["_FillValue"] = dtype.type(fill)
    array = lazy_array(
        scene,
        read,
        scene.grid,
        scene.window_shape(compute),
        dtype,
        scene.bands,
        scene.info.sources,
        **attrs,
    )
    return array.rename(scene.info.name)


def _read_float64(scene: Scene, window: Window) -> np.ndarray:
    return scene.read(window).astype(np.float64, copy=False)


def _filled(scene: Scene, dtype: np.dtype, fill: float, window: Window) -> np.ndarray:
    return np.nan_to_num(scene.read(window), copy=False, nan=fill).astype(dtype)


def to_scene(array: xr.DataArray | xr.Dataset) -> Scene:
    """Read an array, or a Dataset with a variable for each band, as a scene."""
    if isinstance(array, xr.Dataset):
        layers = [layer.where(layer != layer.rio.nodata) for layer in array.data_vars.values()]
        bands = xr.Variable("band", list(array.data_vars))
        attrs = {key: array.attrs[key] for key in _PLACING_ATTRS if key in array.attrs}
        own = [layer.attrs for layer in array.data_vars.values()]
        attrs["scales"] = [tags.get("scale_factor", 1) for tags in own]
        attrs["offsets"] = [tags.get("add_offset", 0) for tags in own]
        array = xr.concat(layers, bands, combine_attrs="drop").assign_attrs(attrs)
    origin = origin_of(array)
    return origin if isinstance(origin, Scene) else ArrayScene(array)


class ArrayScene(Scene):
    """Any georeferenced array, computed window by window.

    Examples
    --------
    >>> coords = {"band": ["red", "nir"], "y": [25, 15, 5], "x": [5, 15]}
    >>> scene = ArrayScene(xr.DataArray(np.ones((2, 3, 2)), coords, ("band", "y", "x")))
    >>> scene.bands, scene.grid.shape
    (('red', 'nir'), (3, 2))
    """

    def __init__(self, array: xr.DataArray) -> None:
        axes, sources = _axes(array), files_behind(array)
        others = [dim for dim in array.dims if dim not in axes]
        array = array.squeeze([dim for dim in others if dim != "band" and array.sizes[dim] == 1])
        others = [dim for dim in array.dims if dim not in axes]
        if len(others) > 1:
            raise InputError(
                f"the array's dimensions are {array.dims}, but a scene is (band, y, x). "
                "Select one date, or stack the dates into bands."
            )
        self._array = array.transpose(*others, *axes)
        if not others:
            self._array = self._array.expand_dims("band")
        #: The value that is read as a gap. True and False are both data, whatever the attrs say.
        self.nodata = None if array.dtype == bool else array.rio.nodata
        #: The stored value that the array's reader has already turned into NaN.
        self._masked_value = None if array.dtype == bool else array.rio.encoded_nodata
        bands = _band_names(self._array)
        chunks = self._array.chunks
        grid, notes = _grid_of(array, axes)
        info = SceneInfo(str(array.name or "scene"), bands, array.dtype.name, sources=sources)
        super().__init__(
            grid,
            bands,
            info.but(*notes),
            block=(chunks[1][0], chunks[2][0]) if chunks else (256, 256),
            value_bytes=array.dtype.itemsize,
        )

    @property
    def declared_nodata(self) -> float | None:
        """The nodata value of the file that the array came from."""
        return self.nodata if self._masked_value is None else self._masked_value

    def tagged_scaling(self) -> dict[str, tuple[float, float]]:
        """Give each band's gain and offset, if the array's attributes say they are still due."""
        gains = self._by_band("scales", "scale_factor", 1)
        offsets = self._by_band("offsets", "add_offset", 0)
        pairs = dict(zip(self.bands, zip(gains, offsets)))
        scaling = {band: pair for band, pair in pairs.items() if changes_values(*pair)}
        if scaling and self._array.dtype.kind == "f" and "source" not in self._array.encoding:
            # Attributes outlive arithmetic: fractions show that the user has scaled it already.
            values = probe(self, list(scaling), Compute(progress=False), across=2, pixels=8192)
            if (values % 1).any():
                return {}
        return scaling

    def _by_band(self, each: str, shared: str, default: float) -> list[float]:
        attrs, count = self._array.attrs, len(self.bands)
        values = np.ravel(attrs.get(each, attrs.get(shared, default))).astype(float).tolist()
        if len(values) == 1:
            return values * count
        # rioxarray numbers bands from 1, and keeps every band's value when some are selected.
        labels = self._array.coords.get(self._array.dims[0])
        if labels is not None and set(labels.values.tolist()) <= set(range(1, len(values) + 1)):
            return [values[int(number) - 1] for number in labels.values]
        if len(values) != count:
            raise InputError(
                f"the array has {count} bands, but {len(values)} values in its attribute "
                f"'{each}'. Give it one for each band, or delete it."
            )
        return values

    def stored_band(self, name: str) -> Scene:
        """Return one band as stored, even its nodata value, which is how a mask needs it."""
        name = self.band(name)
        single = copy.copy(self)
        single.bands, single.nodata = (name,), None
        single._array = self._array[[self.bands.index(name)]]
        if self._masked_value is not None:
            single._array = single._array.fillna(self._masked_value)
        return single

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        piece = self._array.variable[(slice(None), *window.within(self.grid.window))]
        if tuple(bands) != self.bands:
            piece = piece[[self.bands.index(band) for band in bands]]
        stored = piece.compute(scheduler="synchronous").values

        def read(part: Window) -> np.ndarray:
            chosen = stored[(slice(None), *part.within(window))]
            values = chosen.astype(np.result_type(stored.dtype, np.float32), order="C")
            if self.nodata is not None:
                values[chosen == self.nodata] = np.nan
            if stored.dtype.kind == "f":
                values[np.isinf(values)] = np.nan
            return values

        return read


def _axes(array: xr.DataArray) -> tuple[str, str]:
    for axes in ("y", "x"), ("latitude", "longitude"), ("lat", "lon"):
        if set(axes) <= set(array.dims):
            return axes
    raise InputError(f"the array's dimensions are {array.dims}. Rename them to band, y and x.")


def _band_names(array: xr.DataArray) -> tuple[str, ...]:
    labels = array[array.dims[0]].values.tolist()
    if not all(isinstance(label, str) for label in labels):
        # rioxarray numbers bands from 1, and keeps every description when bands are selected.
        numbers = list(range(1, len(labels) + 1))
        positive = all(isinstance(label, int) and label > 0 for label in labels)
        if array.dims[0] in array.coords and positive:
            numbers = labels
        described = array.attrs.get("long_name")
        if isinstance(described, tuple) and max(numbers) <= len(set(described)) and all(described):
            labels = [described[number - 1] for number in numbers]
        else:
            labels = [f"b{number}" for number in numbers]
    require_distinct(labels)
    return tuple(labels)


def _grid_of(array: xr.DataArray, axes: tuple[str, str]) -> tuple[Grid, list[str]]:
    """Work out the grid, with any notes, from the coordinates: slicing outdates the transform."""
    stored = array.rio.set_spatial_dims(axes[1], axes[0]).rio.transform()
    shape = array.sizes[axes[0]], array.sizes[axes[1]]
    if "xc" in array.coords:  # rioxarray's form of a rotated grid
        x_terms = _affine_terms(array["xc"].transpose(*axes).values)
        y_terms = _affine_terms(array["yc"].transpose(*axes).values)
        return Grid(shape, Affine(*x_terms, *y_terms), array.rio.crs), []
    if not set(axes) <= set(array.coords):
        return Grid(shape, stored, array.rio.crs), []
    rotated = bool(stored.b or stored.d)
    y_name, x_name = axes
    down, top = _axis(array[y_name].values, 1.0 if rotated else stored.e, y_name)
    across, left = _axis(array[x_name].values, 1.0 if rotated else stored.a, x_name)
    found = Affine(across, 0, left, 0, down, top)
    carried, notes = corner_transform(array, found)
    if carried:
        found = compose(Affine.translation(carried.a / 2, carried.e / 2), found)
    if rotated:
        found = compose(stored, found)
    if stored.almost_equals(found, abs(across) * 1e-7):
        found = stored  # which has no rounding errors
    return Grid(shape, found, array.rio.crs), notes


def _affine_terms(centres: np.ndarray) -> tuple[float, float, float]:
    """Find one coordinate's step along a row, its step down a column, and its outer corner."""
    first, right, below = centres[0, 0], centres[0, 1], centres[1, 0]
    return right - first, below - first, 2 * first - (right + below) / 2


def _axis(centres: np.ndarray, lone_step: float, name: str) -> tuple[float, float]:
    """Find an axis's step and outer edge. `lone_step` serves if it has only one pixel."""
    step = float(centres[-1] - centres[0]) / (len(centres) - 1) if len(centres) > 1 else lone_step
    if not step or not np.allclose(np.diff(centres), step, rtol=0.02, atol=0):
        raise InputError(
            f"the array's {name} coordinates are not evenly spaced. Resample it to a grid."
        )
    return step, float(centres[0]) - step / 2
