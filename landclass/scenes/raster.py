"""A scene whose bands are stored in raster files that share one grid."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from rasterio.enums import MaskFlags

from landclass._util.jit import compiled, inlined
from landclass.grid import Window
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

    @property
    def dtype(self) -> np.dtype:
        return self.file.dtypes[self.number]


@inlined
def _convert(source: np.ndarray, start: int, missing: float, also: float, row: np.ndarray) -> None:
    for x in range(len(row)):
        value = row.dtype.type(source[np.uint64(start + x)])
        invalid = (value == missing) | (value == also) | (abs(value) == np.inf)
        row[x] = row.dtype.type(np.nan) if invalid else value


@compiled
def _decode(
    flat: np.ndarray,
    starts: np.ndarray,
    pitch: int,
    step: int,
    top: int,
    left: int,
    nodata: np.ndarray,
    targets: np.ndarray,
    out: np.ndarray,
) -> None:
    """Copy strided planes into ``out[targets]`` as floats, with NaN for nodata and infinity."""
    width = out.shape[2]
    gathered = np.empty(width, flat.dtype)
    for y in range(out.shape[1]):  # outermost, so that an interleaved row is fetched once
        for band in range(len(targets)):
            start = starts[band] + (top + y) * pitch + left * step
            if step == 1:
                _convert(flat, start, nodata[band, 0], nodata[band, 1], out[targets[band], y])
            else:
                for x in range(width):
                    gathered[x] = flat[np.uint64(start + x * step)]
                _convert(gathered, 0, nodata[band, 0], nodata[band, 1], out[targets[band], y])


class _Stored:
    """Some layers of one file and type, read together."""

    def __init__(self, window: Window, layers: Mapping[int, Layer], kind: np.dtype) -> None:
        """`layers` is keyed by position in the output."""
        file = next(iter(layers.values())).file
        numbers = file.cheapest({layer.number for layer in layers.values()})
        self.values = values = file.read(window, numbers)
        self.planes = np.array([numbers.index(layer.number) for layer in layers.values()])
        self.targets = np.array(list(layers))
        with np.errstate(over="ignore"):
            self.nodata = np.array(
                [(layer.nodata, layer.also) for layer in layers.values()], float
            ).astype(kind)
        steps = np.array(values.strides) // values.itemsize
        span = int(steps @ (np.array(values.shape) - 1)) + 1
        flat = np.lib.stride_tricks.as_strided(values, (span,), (values.itemsize,))
        self._layout = flat, self.planes * steps[0], int(steps[1]), int(steps[2])

    def decode(self, top: int, left: int, out: np.ndarray) -> None:
        _decode(*self._layout, top, left, self.nodata, self.targets, out)


class RasterScene(Scene):
    def __init__(self, layers: Mapping[str, Layer], info: SceneInfo) -> None:
        self.layers = dict(layers)
        files = [layer.file for layer in layers.values()]
        stored = np.result_type(*(layer.dtype for layer in layers.values()))
        sources = tuple(dict.fromkeys([*info.sources, *(p for file in files for p in file.files)]))
        nodata = {
            "nan" if value != value else value
            for value in (layer.nodata for layer in layers.values())
        }
        fill: Any = nodata.pop()
        fill = None if fill is None else float(fill)
        super().__init__(
            files[0].grid,
            tuple(layers),
            info.but(
                dtype=stored.name,
                sources=sources,
                fill=fill if not nodata and _holds(stored, fill) else None,
            ),
            block=(max(file.block[0] for file in files), max(file.block[1] for file in files)),
            value_bytes=stored.itemsize,
        )
        self._float = np.result_type(stored, np.float32)  # float32 unless that would round

    @property
    def as_stored(self) -> bool:
        """Whether the stored values and one nodata value tell the whole story."""
        return all(
            layer.alpha is None
            and not layer.file.has_mask(layer.number)
            and (layer.nodata is None or self.info.fill is not None)
            and layer.also in (None, layer.nodata)
            for layer in self.layers.values()
        )

    def read_stored(self, window: Window) -> np.ndarray:
        out = np.empty((len(self.bands), *window.shape), self.info.dtype)
        for group in self._stored(window, self.bands):
            out[group.targets] = group.values[group.planes]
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


def _holds(kind: np.dtype, value: float | None) -> bool:
    if value is None or kind.kind == "f":
        return True
    return bool(np.iinfo(kind).min <= value <= np.iinfo(kind).max and value % 1 == 0)


def _masks(window: Window, layers: Sequence[Layer]) -> dict[int, np.ndarray]:
    """The invalid pixels of the layers that have a mask or an alpha band, by position."""
    found: dict[tuple[RasterFile, int], np.ndarray] = {}
    masks = {}
    for at, (file, number, _, alpha, _) in enumerate(layers):
        masked = file.has_mask(number)
        if not masked and alpha is None:
            continue
        own = masked and MaskFlags.per_dataset not in file.mask_flags[number]
        key = file, number if own else -1 - masked  # a shared mask is read once
        if key not in found:
            parts = [file.read_invalid(window, number)] if masked else []
            parts += [] if alpha is None else [file.read(window, [alpha])[0] == 0]
            found[key] = np.logical_or.reduce(parts)
        masks[at] = found[key]
    return masks
