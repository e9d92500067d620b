"""A scene whose bands are stored in raster files that share one grid."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from rasterio.enums import MaskFlags

from landclass.grid import Window
from landclass.jit import compiled
from landclass.scenes.files import RasterFile
from landclass.scenes.scene import Reader, Scene, SceneInfo


class Layer(NamedTuple):
    """Where one band is stored, and which of its pixels are invalid."""

    file: RasterFile
    number: int
    nodata: float | None
    #: The file's alpha band, if it has a true one.
    alpha: int | None = None


@compiled
def _decode(
    stored: np.ndarray, start: int, pitch: int, step: int, nodata: float, out: np.ndarray
) -> None:
    """Copy one band's rows out of a flat array as floats, with NaN for nodata and infinity."""
    blank = out.dtype.type(np.nan)
    missing = out.dtype.type(nodata)
    for y in range(out.shape[0]):
        source, row = stored[start + y * pitch :], out[y]
        if step == 1:
            for x in range(len(row)):
                row[x] = source[x]
        else:
            for x in range(len(row)):
                row[x] = source[np.uint64(x * step)]
        for x in range(len(row)):
            value = row[x]
            row[x] = blank if (value == missing) | (abs(value) == np.inf) else value


class RasterScene(Scene):
    def __init__(self, layers: Mapping[str, Layer], info: SceneInfo) -> None:
        self.layers = dict(layers)
        files = [layer.file for layer in layers.values()]
        stored = np.result_type(*(layer.file.dtypes[layer.number] for layer in layers.values()))
        sources = tuple(dict.fromkeys([*info.sources, *(p for file in files for p in file.files)]))
        super().__init__(
            files[0].grid,
            tuple(layers),
            info.but(dtype=stored.name, sources=sources),
            block=(max(file.block[0] for file in files), max(file.block[1] for file in files)),
            value_bytes=stored.itemsize,
        )
        # float32 unless that would round the stored values.
        self._float = np.result_type(stored, np.float32)

    @property
    def as_stored(self) -> bool:
        """Whether the stored values and one nodata value tell the whole story."""
        layers = self.layers.values()
        masked = any(
            layer.alpha is not None or layer.file.has_mask(layer.number) for layer in layers
        )
        nodata = {layer.nodata for layer in layers}
        return not masked and len(nodata) == 1 and _holds(np.dtype(self.info.dtype), nodata.pop())

    def read_stored(self, window: Window) -> np.ndarray:
        return np.stack(self.stored(window, self.bands))

    def stored(self, window: Window, bands: Sequence[str]) -> list[np.ndarray]:
        """Each band's values as the file holds them, with one read a file."""
        layers = [self.layers[band] for band in bands]
        groups: dict[tuple[RasterFile, np.dtype], set[int]] = {}
        for layer in layers:
            groups.setdefault((layer.file, layer.file.dtypes[layer.number]), set()).add(
                layer.number
            )
        planes = {
            (file, number): plane
            for (file, _), numbers in groups.items()
            for number, plane in zip(sorted(numbers), file.read(window, sorted(numbers)))
        }
        return [planes[layer.file, layer.number] for layer in layers]

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        layers = [self.layers[band] for band in bands]
        planes = [_flatten(plane) for plane in self.stored(window, bands)]
        nodata = [np.nan if layer.nodata is None else float(layer.nodata) for layer in layers]
        masks = _masks(window, layers)

        def read(part: Window) -> np.ndarray:
            values = np.empty((len(layers), *part.shape), self._float)
            down, across = part.top - window.top, part.left - window.left
            for out, (flat, pitch, step), missing, mask in zip(values, planes, nodata, masks):
                _decode(flat, down * pitch + across * step, pitch, step, missing, out)
                if mask is not None:
                    out[mask[part.within(window)]] = np.nan
            return values

        return read


def _holds(kind: np.dtype, value: float | None) -> bool:
    if value is None or kind.kind == "f":
        return True
    return bool(np.iinfo(kind).min <= value <= np.iinfo(kind).max and value % 1 == 0)


def _flatten(plane: np.ndarray) -> tuple[np.ndarray, int, int]:
    """The memory under a strided plane, with its row and column steps in values."""
    pitch, step = (stride // plane.itemsize for stride in plane.strides)
    span = (plane.shape[0] - 1) * pitch + (plane.shape[1] - 1) * step + 1
    return np.lib.stride_tricks.as_strided(plane, (span,), (plane.itemsize,)), pitch, step


def _masks(window: Window, layers: Sequence[Layer]) -> list[np.ndarray | None]:
    """Each layer's invalid pixels by mask or alpha band; a shared mask is read once."""
    found: dict[tuple[RasterFile, int], np.ndarray | None] = {}
    masks = []
    for file, number, _, alpha, *_ in layers:
        shared = MaskFlags.per_dataset in file.mask_flags[number] or not file.has_mask(number)
        key = file, -1 - file.has_mask(number) if shared else number
        if key not in found:
            parts = [file.read_invalid(window, number)] if file.has_mask(number) else []
            parts += [] if alpha is None else [file.read(window, [alpha])[0] == 0]
            found[key] = np.logical_or.reduce(parts) if parts else None
        masks.append(found[key])
    return masks
