"""Scenes as xarray objects, and xarray objects as scenes."""

from __future__ import annotations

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

from landclass.engine.compute import Compute
from landclass.errors import InputError
from landclass.grid import Grid, Shape, Window, compose
from landclass.scenes.plain import require_distinct
from landclass.scenes.raster import RasterScene
from landclass.scenes.scene import Reader, Scene, SceneInfo


class _Blocks:
    """The function behind a lazy array. It remembers what the array was made from."""

    def __init__(
        self, origin: Any, read: Callable[[Window], np.ndarray], sources: Sequence[str]
    ) -> None:
        self.origin, self.read, self.sources = origin, read, sources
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
    """Pixel centres in map units; on a rotated grid, where those are no axes, in pixels."""
    columns, rows = window.centres()
    t = grid.transform
    if t.b or t.d:
        return {"y": rows[:, 0], "x": columns[0]}
    return {"y": t.f + t.e * rows[:, 0], "x": t.c + t.a * columns[0]}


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
    """A (band, y, x) or (y, x) array that calls `read`, which reads `sources`, for each chunk."""
    import dask.array

    lead = () if bands is None else (len(bands),)
    chunks = dask.array.core.normalize_chunks((*lead, *chunk), (*lead, *grid.shape))
    blocks = _Blocks(origin, read, sources)
    meta = np.empty((0,) * len(chunks), dtype)
    data = dask.array.map_blocks(blocks, chunks=chunks, meta=meta, name=f"landclass-{uuid.uuid4()}")
    coords = ({} if bands is None else {"band": list(bands)}) | coordinates(grid, grid.window)
    array = xr.DataArray(data, coords, tuple(coords), attrs=attrs)
    array.rio.write_transform(grid.transform, inplace=True)
    if grid.crs is not None:
        array.rio.write_crs(grid.crs, inplace=True)
    blocks.signature = _signature(array)
    _ORIGINS[data.name] = blocks
    return array


def origin_of(array: xr.DataArray) -> Any:
    """What `lazy_array` made this array from, or None if it has changed since."""
    blocks = _ORIGINS.get(array.data.name) if array.chunks else None
    return blocks.origin if blocks and blocks.signature == _signature(array) else None


def files_behind(array: xr.DataArray) -> tuple[str, ...]:
    """The files that an array is known to be read from."""
    files = [array.encoding["source"]] if "source" in array.encoding else []
    for name in array.data.dask.layers if array.chunks else ():
        if blocks := _ORIGINS.get(name):
            files += blocks.sources
    return tuple(map(str, files))


def _signature(array: xr.DataArray) -> Any:
    labels = [array[dim].values.tolist() for dim in array.dims]
    return labels, array.rio.crs, array.rio.transform(), repr(array.attrs)


def to_array(scene: Scene, compute: Compute, floats: bool = False, **attrs: Any) -> xr.DataArray:
    """In the stored type if one nodata value can say all about validity, else floats with NaN."""
    dtype, fill = np.dtype(scene.info.dtype), scene.info.fill
    read: Callable[[Window], np.ndarray]
    if not floats and isinstance(scene, RasterScene) and scene.as_stored:
        read = scene.read_stored
    elif not floats and fill is not None and dtype.kind in "iu":
        read = partial(_filled, scene, dtype, fill)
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


def _filled(scene: Scene, dtype: np.dtype, fill: float, window: Window) -> np.ndarray:
    return np.nan_to_num(scene.read(window), copy=False, nan=fill).astype(dtype)


def to_scene(array: xr.DataArray | xr.Dataset) -> Scene:
    if isinstance(array, xr.Dataset):
        layers = [layer.where(layer != layer.rio.nodata) for layer in array.data_vars.values()]
        array = xr.concat(layers, xr.Variable("band", list(array.data_vars)), combine_attrs="drop")
    origin = origin_of(array)
    return origin if isinstance(origin, Scene) else ArrayScene(array)


class ArrayScene(Scene):
    """Any georeferenced array, computed window by window."""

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
        self._array = (
            array.transpose(*others, *axes)
            if others
            else array.transpose(*axes).expand_dims("band")
        )
        #: The value that is read as a gap. True and False are both data, whatever the attrs say.
        self.nodata = None if array.dtype == bool else array.rio.nodata
        #: The stored value that the array's reader has already turned into NaN.
        self._masked_value = None if array.dtype == bool else array.rio.encoded_nodata
        bands = _band_names(self._array)
        chunks = self._array.chunks
        super().__init__(
            _grid_of(array, axes),
            bands,
            SceneInfo(str(array.name or "scene"), bands, array.dtype.name, sources=sources),
            block=(chunks[1][0], chunks[2][0]) if chunks else (256, 256),
            value_bytes=array.dtype.itemsize,
        )

    @property
    def declared_nodata(self) -> float | None:
        """The nodata value of the file that the array came from."""
        return self.nodata if self._masked_value is None else self._masked_value

    def stored_band(self, name: str) -> Scene:
        """One band with its values as stored, even its nodata value, as a mask needs them."""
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
    described = array.attrs.get("long_name")
    if not all(isinstance(label, str) for label in labels):
        # rioxarray numbers bands from 1, and keeps every description when bands are selected.
        numbered = array.dims[0] in array.coords and all(
            isinstance(n, int) and n > 0 for n in labels
        )
        numbers = labels if numbered else range(1, len(labels) + 1)
        if isinstance(described, tuple) and max(numbers) <= len(set(described)) and all(described):
            labels = [described[n - 1] for n in numbers]
        else:
            labels = [f"b{n}" for n in numbers]
    require_distinct(labels)
    return tuple(labels)


def _grid_of(array: xr.DataArray, axes: tuple[str, str]) -> Grid:
    """The grid by the coordinates, since slicing leaves the stored transform behind."""
    stored = array.rio.set_spatial_dims(axes[1], axes[0]).rio.transform()
    shape = array.sizes[axes[0]], array.sizes[axes[1]]
    if "xc" in array.coords:  # rioxarray's form of a rotated grid
        corners = [array[name].transpose(*axes).values[:2, :2] for name in ("xc", "yc")]
        rows = [
            (v[0, 1] - v[0, 0], v[1, 0] - v[0, 0], 2 * v[0, 0] - (v[0, 1] + v[1, 0]) / 2)
            for v in corners
        ]
        return Grid(shape, Affine(*rows[0], *rows[1]), array.rio.crs)
    if not set(axes) <= set(array.coords):
        return Grid(shape, stored, array.rio.crs)
    rotated = bool(stored.b or stored.d)
    (down, top), (across, left) = (
        _axis(array[name].values, 1.0 if rotated else step, name)
        for name, step in zip(axes, (stored.e, stored.a))
    )
    found = Affine(across, 0, left, 0, down, top)
    if rotated:
        found = compose(stored, found)
    return Grid(
        shape, stored if stored.almost_equals(found, abs(across) * 1e-7) else found, array.rio.crs
    )


def _axis(centres: np.ndarray, lone_step: float, name: str) -> tuple[float, float]:
    """An axis's step and outer edge."""
    step = float(centres[-1] - centres[0]) / (len(centres) - 1) if len(centres) > 1 else lone_step
    if not step or not np.allclose(np.diff(centres), step, rtol=0.02, atol=0):
        raise InputError(
            f"the array's {name} coordinates are not evenly spaced. Resample it to a grid."
        )
    return step, float(centres[0]) - step / 2
