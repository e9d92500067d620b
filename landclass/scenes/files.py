"""Reading windows of stored values from one raster file, from any thread or process."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from landclass._util.paths import is_local, is_remote
from landclass.errors import InputError, listing
from landclass.grid import Grid, Shape, Window
from landclass.scenes.integrity import DeflateCheck, check_envi, direct_size, require_size
from landclass.scenes.remote import GDAL_OPTIONS, REMEDY, retried
from landclass.scenes.spill import Spill

_CACHE_BYTES = 48 << 20
_NO_MASK = MaskFlags.all_valid, MaskFlags.nodata, MaskFlags.alpha
# Without these GDAL fills in what a damaged file lacks.
_STRICT = {"GDAL_ERROR_ON_LIBJPEG_WARNING": True, "GTIFF_IGNORE_READ_ERRORS": False}

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)  # we say so ourselves


@cache
def limit_block_cache() -> None:
    """GDAL would take 5% of the machine's memory for blocks that are read only once."""
    if "GDAL_CACHEMAX" not in os.environ:
        rasterio.env.set_gdal_config("GDAL_CACHEMAX", _CACHE_BYTES)


class RasterFile:
    """A raster's description, and a pool of handles of which each thread borrows one."""

    def __init__(
        self, path: str | os.PathLike[str], archived: tuple[str, str] | None = None
    ) -> None:
        """`archived` is the archive that holds the file, and its name there."""
        self.path = os.fspath(path)
        self.name = ": ".join(archived) if archived else self.path
        #: Whatever must live as long as the file is read.
        self.keeps: Any = None
        self._remote = is_remote(self.path)
        # A worker has another current folder.
        self._location = os.path.abspath(self.path) if is_local(self.path) else self.path
        # The workers are the parallelism; JPEG 2000 would start threads of its own.
        self._options = {**_STRICT, "GDAL_NUM_THREADS": 1, **(GDAL_OPTIONS if self._remote else {})}
        self._idle: list[Any] = []
        self._direct_size = 0
        with self._patiently(self._open) as dataset, rasterio.Env(**self._options):
            if not dataset.count:
                raise InputError(
                    f"{self.path}: holds no bands of its own. "
                    f"Give one of its subdatasets as the path: {listing(dataset.subdatasets, 5)}."
                )
            if any("complex" in kind for kind in dataset.dtypes):
                raise InputError(f"{self.path}: holds complex numbers. Convert it to amplitudes.")
            self.grid = Grid(dataset.shape, dataset.transform, dataset.crs or None)
            self.dtypes = [np.dtype(kind) for kind in dataset.dtypes]
            self.block = _block_shape(dataset)
            self.nodata, self.descriptions = dataset.nodatavals, dataset.descriptions
            self.roles, self.gcps = dataset.colorinterp, dataset.gcps
            self.scales, self.offsets = dataset.scales, dataset.offsets
            self.tags, self.files = (
                dataset.tags(),
                archived[:1] if archived else _files_behind(dataset) or (self.path,),
            )
            self.mask_flags = [set(flags) for flags in dataset.mask_flag_enums]
            check_envi(dataset)
            self._direct_size = direct_size(dataset)
            self._checksums = DeflateCheck.of(dataset, self.name)
            dear = (self._remote or dataset.driver.startswith("JP2")) and len(set(self.dtypes)) == 1
            self._spill = (
                Spill(dataset.shape, self.block, dataset.count, self.dtypes[0]) if dear else None
            )

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_idle": [], "gcps": ([], None)}

    def read(self, window: Window, indexes: Sequence[int]) -> np.ndarray:
        """Stored values as (band, y, x), for bands of one type counted from 0."""
        if self._spill is None:
            return self._patiently(partial(self._read, window, indexes))
        every = range(len(self.dtypes))
        values = self._spill.read(
            window, lambda cell: self._patiently(partial(self._read, cell, every))
        )
        return values if list(indexes) == list(every) else values[list(indexes)]

    def _patiently(self, attempt: Callable[[], Any]) -> Any:
        return retried(attempt) if self._remote else attempt()

    def _read(self, window: Window, indexes: Sequence[int]) -> np.ndarray:
        bands = [at + 1 for at in indexes]
        with self.handle() as dataset:
            if self._checksums:
                return self._checksums.read(dataset, window, bands)
            if not self._direct_size:
                return dataset.read(bands, window=window.ranges)
            # Direct reading is a plain copy only for all bands, in the file's own order.
            values = np.empty((*window.shape, len(self.dtypes)), self.dtypes[0]).transpose(2, 0, 1)
            dataset.read(window=window.ranges, out=values)
            require_size(self._location, self._direct_size)
        return values if list(indexes) == list(range(len(values))) else values[list(indexes)]

    def cheapest(self, indexes: set[int]) -> list[int]:
        """The bands to ask `read` for: all of them, if it would fetch all anyway."""
        together = (
            self._spill or self._direct_size or (self._checksums and self._checksums.together)
        )
        return list(range(len(self.dtypes))) if together else sorted(indexes)

    def has_mask(self, index: int) -> bool:
        """Whether a band has a mask that is neither a nodata value nor an alpha band."""
        return self.mask_flags[index].isdisjoint(_NO_MASK)

    def read_invalid(self, window: Window, index: int) -> np.ndarray:
        def attempt() -> np.ndarray:
            with self.handle() as dataset:
                return dataset.read_masks(index + 1, window=window.ranges) == 0

        return self._patiently(attempt)

    @contextmanager
    def handle(self) -> Iterator[Any]:
        try:
            dataset = self._idle.pop()
        except IndexError:
            dataset = self._open()
        try:
            with rasterio.Env(**self._options):
                yield dataset
        except RasterioError as error:
            dataset.close()
            raise InputError(
                f"{self.name}: cannot be read ({_root_cause(error)}). "
                + (
                    REMEDY
                    if self._remote
                    else "The file is damaged or incomplete: copy or download it again."
                )
            ) from None
        self._idle.append(dataset)

    def _open(self) -> Any:
        limit_block_cache()
        try:
            with rasterio.Env(GTIFF_DIRECT_IO=bool(self._direct_size), **self._options):
                return rasterio.open(self._location, sharing=False)
        except RasterioError as error:
            if (
                ":" not in self.path
                and not self.path.startswith("/vsi")
                and not os.path.exists(self.path)
            ):
                raise InputError(f"{self.path}: no such file. Check the path.") from None
            raise InputError(
                f"{self.name}: cannot be opened as a raster ({_root_cause(error)}). "
                + (
                    REMEDY
                    if self._remote
                    else "Give a whole file in a format that GDAL reads, or a product with its "
                    "metadata."
                )
            ) from None


def _block_shape(dataset: Any) -> Shape:
    """A VRT's own blocks are nominal: what costs time is cutting across those of its sources."""
    for path in dataset.files[1:2] if dataset.driver == "VRT" else ():
        with suppress(RasterioError), rasterio.open(path) as source:
            return source.block_shapes[0] if source.count else dataset.block_shapes[0]
    return dataset.block_shapes[0]


def _files_behind(dataset: Any, depth: int = 0) -> tuple[str, ...]:
    """GDAL lists a VRT's sources, but not theirs."""
    files = list(dataset.files)
    for path in files[1:] if depth < 10 else ():
        if path.lower().endswith(".vrt") and os.path.isfile(path):
            with suppress(RasterioError), rasterio.open(path) as inner:  # reading will complain
                files += _files_behind(inner, depth + 1)
    return tuple(dict.fromkeys(files))


def _root_cause(error: BaseException) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    return str(error).strip().rstrip(".")
