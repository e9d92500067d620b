"""A scene whose bands are stored in raster files that share one grid."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from rasterio.enums import MaskFlags

from landclass.grid import Window
from landclass.scenes.conversion import blank_close, room_for, to_planes
from landclass.scenes.files import RasterFile
from landclass.scenes.scene import Reader, Scene, SceneInfo


class Layer(NamedTuple):
    """Where one band is stored, and which of its pixels are invalid."""

    file: RasterFile
    number: int
    nodata: float | None
    #: The file's alpha band, if it has a true one.
    alpha: int | None = None
    #: A second invalid value, such as saturation.
    also: float | None = None
    #: The lowest and the highest valid value.
    valid: tuple[float, float] | None = None

    @property
    def dtype(self) -> np.dtype:
        return self.file.dtypes[self.number]

    @property
    def has_mask(self) -> bool:
        """Whether GDAL has a mask for the band that its own nodata value does not give."""
        one_colour = {MaskFlags.per_dataset, MaskFlags.nodata}  # the NODATA_VALUES tag
        return self.file.has_mask(self.number) or one_colour <= self.file.mask_flags[self.number]

    @property
    def has_loose_nodata(self) -> bool:
        """Whether values close to the nodata value are invalid too."""
        return self.dtype.kind == "f" and bool(self.nodata) and math.isfinite(self.nodata or 0)


class _Stored:
    """Some layers of one file and type, read together."""

    def __init__(self, window: Window, layers: Mapping[int, Layer], dtype: np.dtype) -> None:
        """`layers` is keyed by position in the output."""
        file = next(iter(layers.values())).file
        numbers = file.cheapest({layer.number for layer in layers.values()})
        values = file.read(window, numbers)
        if values.dtype == np.float16:  # which numba lacks
            values = values.astype(np.float32)
        self.values = values
        self.indexes = np.array([numbers.index(layer.number) for layer in layers.values()])
        self.targets = np.array(list(layers))
        invalid = [(layer.nodata, layer.also) for layer in layers.values()]
        with np.errstate(over="ignore"):
            self.nodata = np.array(invalid, float).astype(dtype)
            self.loose = {
                at: np.array([layer.nodata]).astype(np.result_type(layer.dtype, np.float32))
                for at, layer in layers.items()
                if layer.has_loose_nodata
            }
        self.ranges = {at: layer.valid for at, layer in layers.items() if layer.valid}
        # A flat view lets one compiled loop serve every interleaving.
        steps = np.array(values.strides) // values.itemsize
        span = int(steps @ (np.array(values.shape) - 1)) + 1
        flat = np.lib.stride_tricks.as_strided(values, (span,), (values.itemsize,), writeable=False)
        band_step, row_step, column_step = steps.tolist()
        self._layout = flat, self.indexes * band_step, row_step, column_step

    def decode(self, top: int, left: int, out: np.ndarray) -> None:
        room = room_for(self.values.dtype)
        to_planes(*self._layout, top, left, self.nodata, self.targets, room, out)
        for at, nodata in self.loose.items():
            blank_close(out[at].reshape(-1), nodata)
        for at, (low, high) in self.ranges.items():
            out[at][(out[at] < low) | (out[at] > high)] = np.nan


class RasterScene(Scene):
    """A scene that reads each band from its `Layer`. All the files must share one grid."""

    def __init__(self, layers: Mapping[str, Layer], info: SceneInfo) -> None:
        self.layers = dict(layers)
        files = [layer.file for layer in layers.values()]
        stored = np.result_type(*(layer.dtype for layer in layers.values()))
        paths = [*file.files for file in files]
        sources = tuple(dict.fromkeys([*info.sources, *paths]))
        fill = _shared_nodata(list(layers.values()), stored)
        super().__init__(
            files[0].grid,
            tuple(layers),
            info.but(dtype=stored.name, sources=sources, fill=fill),
            block=(max(file.block[0] for file in files), max(file.block[1] for file in files)),
            value_bytes=stored.itemsize,
        )
        self._float = np.result_type(stored, np.float32)  # float32 unless that would round

    @property
    def as_stored(self) -> bool:
        """Whether the stored values and one nodata value tell the whole story."""
        return all(
            layer.alpha is None
            and not layer.has_mask
            and layer.valid is None
            and (layer.nodata is None or self.info.fill is not None)
            and layer.also in (None, layer.nodata)
            for layer in self.layers.values()
        )

    def read_stored(self, window: Window) -> np.ndarray:
        """Read a window as a (band, y, x) array of the stored type, with nodata as stored."""
        out = np.empty((len(self.bands), *window.shape), self.info.dtype)
        for group in self._stored(window, self.bands):
            out[group.targets] = group.values[group.indexes]
        return out

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        groups = self._stored(window, bands)
        masks = _masks(window, [self.layers[band] for band in bands])

        def read(part: Window) -> np.ndarray:
            values = np.empty((len(bands), *part.shape), self._float)
            for group in groups:
                group.decode(part.top - window.top, part.left - window.left, values)
            for at, mask in masks.items():
                values[at][mask[part.within(window)]] = np.nan
            return values

        return read

    def _stored(self, window: Window, bands: Sequence[str]) -> list[_Stored]:
        groups: dict[tuple[RasterFile, np.dtype], dict[int, Layer]] = {}
        for at, band in enumerate(bands):
            layer = self.layers[band]
            groups.setdefault((layer.file, layer.dtype), {})[at] = layer
        return [_Stored(window, group, self._float) for group in groups.values()]


def _shared_nodata(layers: Sequence[Layer], dtype: np.dtype) -> float | None:
    """Find the nodata value that all layers declare, if there is one and `dtype` can hold it."""
    declared = [layer.nodata for layer in layers if layer.nodata is not None]
    if len(declared) < len(layers) or len(np.unique(declared, equal_nan=True)) > 1:
        return None
    nodata = float(declared[0])
    if dtype.kind == "f":
        return nodata
    limits = np.iinfo(dtype)
    if limits.min <= nodata <= limits.max and nodata.is_integer():
        return nodata
    return None


def _masks(window: Window, layers: Sequence[Layer]) -> dict[int, np.ndarray]:
    """Read the invalid pixels of each layer that has a mask or an alpha band, by its index."""
    already_read: dict[tuple[RasterFile, int | str], np.ndarray] = {}
    masks = {}
    for index, layer in enumerate(layers):
        file = layer.file
        has_mask = layer.has_mask
        if not has_mask and layer.alpha is None:
            continue
        key: tuple[RasterFile, int | str]
        if not has_mask:
            key = file, "alpha"
        elif MaskFlags.per_dataset in file.mask_flags[layer.number]:
            key = file, "shared mask"
        else:
            key = file, layer.number
        if key not in already_read:
            invalid = []
            if has_mask:
                invalid.append(file.read_invalid(window, layer.number))
            if layer.alpha is not None:
                invalid.append(file.read(window, [layer.alpha])[0] == 0)
            already_read[key] = np.logical_or.reduce(invalid)
        masks[index] = already_read[key]
    return masks
