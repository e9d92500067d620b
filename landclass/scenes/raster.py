"""A scene whose bands are stored in raster files that share one grid."""

import math
from collections.abc import Callable, Mapping, Sequence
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


class _Group:
    """Some layers of one file and type, which are read together."""

    def __init__(self, layers: Mapping[int, Layer], dtype: np.dtype) -> None:
        """`layers` is keyed by position in the output, whose type is `dtype`."""
        self.file = next(iter(layers.values())).file
        self.numbers = self.file.cheapest({layer.number for layer in layers.values()})
        self.indexes = np.array([self.numbers.index(layer.number) for layer in layers.values()])
        self.targets = np.array(list(layers))
        self.masked = {
            at: layer for at, layer in layers.items() if layer.has_mask or layer.alpha is not None
        }
        invalid = [(layer.nodata, layer.also) for layer in layers.values()]
        with np.errstate(over="ignore"):
            self._nodata = np.array(invalid, float).astype(dtype)
            self._loose = {
                at: np.array([layer.nodata]).astype(np.result_type(layer.dtype, np.float32))
                for at, layer in layers.items()
                if layer.has_loose_nodata
            }
        self._ranges = {at: layer.valid for at, layer in layers.items() if layer.valid}

    def load(self, window: Window) -> Callable[[Window, np.ndarray], None]:
        """Read a window. The result writes any part of it into its planes of a float array."""
        values = self.file.read(window, self.numbers)
        if values.dtype == np.float16:  # which numba lacks
            values = values.astype(np.float32)
        masks = _masks(window, self.masked)
        # A flat view lets one compiled loop serve every interleaving.
        steps = [stride // values.itemsize for stride in values.strides]
        span = 1 + sum(step * (size - 1) for step, size in zip(steps, values.shape))
        flat = np.lib.stride_tricks.as_strided(values, (span,), (values.itemsize,), writeable=False)
        layout = flat, self.indexes * steps[0], steps[1], steps[2]

        def decode(part: Window, out: np.ndarray) -> None:
            top, left = part.top - window.top, part.left - window.left
            to_planes(*layout, top, left, self._nodata, self.targets, room_for(flat.dtype), out)
            for at, nodata in self._loose.items():
                blank_close(out[at].reshape(-1), nodata)
            for at, (low, high) in self._ranges.items():
                out[at][(out[at] < low) | (out[at] > high)] = np.nan
            for at, mask in masks.items():
                out[at][mask[part.within(window)]] = np.nan

        return decode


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
        self._known_groups: dict[tuple[str, ...], list[_Group]] = {}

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
        for group in self._groups(self.bands):
            out[group.targets] = group.file.read(window, group.numbers)[group.indexes]
        return out

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        decoders = [group.load(window) for group in self._groups(bands)]

        def read(part: Window) -> np.ndarray:
            values = np.empty((len(bands), *part.shape), self._float)
            for decode in decoders:
                decode(part, values)
            return values

        return read

    def _groups(self, bands: Sequence[str]) -> list[_Group]:
        """Sort some bands by file and type, once for all windows."""
        if (key := tuple(bands)) not in self._known_groups:
            alike: dict[tuple[RasterFile, np.dtype], dict[int, Layer]] = {}
            for at, band in enumerate(bands):
                layer = self.layers[band]
                alike.setdefault((layer.file, layer.dtype), {})[at] = layer
            self._known_groups[key] = [_Group(layers, self._float) for layers in alike.values()]
        return self._known_groups[key]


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


def _masks(window: Window, layers: Mapping[int, Layer]) -> dict[int, np.ndarray]:
    """Read the invalid pixels of some layers that have a mask or an alpha band."""
    already_read: dict[tuple[RasterFile, int | str], np.ndarray] = {}
    masks = {}
    for index, layer in layers.items():
        file, has_mask = layer.file, layer.has_mask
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
