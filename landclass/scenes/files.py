"""Reading windows of stored values from one raster file, from any thread or process."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import MaskFlags
from rasterio.errors import RasterioError

from landclass._util.environment import gdal_env, user_options
from landclass._util.gdal import quiet_gdal
from landclass._util.handles import HandlePool
from landclass._util.paths import is_local, is_remote
from landclass.errors import InputError, listing
from landclass.grid import Grid, Shape, Window
from landclass.scenes.blocks import KeptBlocks
from landclass.scenes.integrity import DeflateCheck, Stamp, check_envi, direct_size, require_size
from landclass.scenes.tiffs import TiffBlocks, has_large_blocks
from landclass.scenes.variables import subdatasets, variables_as_bands
from landclass.scenes.vrt import VrtCheck
lazy from landclass.scenes.remote import REMEDY, remote_options, retried
lazy from landclass.scenes.spill import Spill

_CACHE_BYTES = 48 << 20
_NO_MASK = MaskFlags.all_valid, MaskFlags.nodata, MaskFlags.alpha
# Without these GDAL fills in what a damaged file lacks.
_STRICT = {"GDAL_ERROR_ON_LIBJPEG_WARNING": True, "GTIFF_IGNORE_READ_ERRORS": False}
_DEEPEST_VRT = 10  # levels of VRTs within VRTs


@cache
def limit_block_cache() -> None:
    """Stop GDAL from taking 5% of the machine's memory for blocks that are read only once."""
    if "GDAL_CACHEMAX" not in os.environ:
        rasterio.env.set_gdal_config("GDAL_CACHEMAX", _CACHE_BYTES)


class RasterFile:
    """A raster's description, and a pool of handles of which each thread borrows one.

    A local file is open only while it is read, or during a pass that reads it. The object can be
    pickled: a copy opens handles of its own.

    Parameters
    ----------
    path : path
        A file, a URL, or anything else that GDAL opens.
    archived : (archive, member), optional
        The archive that holds the file, and the file's name there.
    renew : callable, optional
        Given a link whose signature may have expired, it returns one that is valid now.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        archived: tuple[str, str] | None = None,
        renew: Callable[[str], str] | None = None,
    ) -> None:
        self._renew = renew
        self.path = os.fspath(path)
        self.name = ": ".join(archived) if archived else self.path
        #: Whatever must live as long as the file is read.
        self.keeps: Any = None
        self._remote = is_remote(self.path)
        # A worker has another current folder.
        self._location = os.path.abspath(self.path) if is_local(self.path) else self.path
        # The workers are the parallelism; JPEG 2000 would start threads of its own.
        self._options = {**_STRICT, "GDAL_NUM_THREADS": 1}
        # Kept, because the file may be read after the user's Env has ended, or in another process.
        self._env = user_options() | (remote_options(self.path) if self._remote else {})
        self._dataset_name = variables_as_bands(self._location)
        self._handles = HandlePool(lasting=self._remote)
        self._stamp = Stamp(self._location) if is_local(self.path) else None
        self._direct_size = 0
        self._open_options: dict[str, str] = {}
        with quiet_gdal(), self._with_retries(self._open) as dataset, self._gdal_env():
            self._require_real_bands(dataset)
            self.grid = Grid(dataset.shape, dataset.transform, dataset.crs or None)
            self.dtypes = [np.dtype(kind) for kind in dataset.dtypes]
            self.block = _block_shape(dataset)
            self.nodata, self.descriptions = dataset.nodatavals, dataset.descriptions
            self.roles, self.gcps = dataset.colorinterp, dataset.gcps
            self.scales, self.offsets = dataset.scales, dataset.offsets
            self.tags = dataset.tags()
            self.files: tuple[str, ...]
            if archived:
                self.files = (archived[0],)
            elif self._dataset_name != self._location:
                self.files = (self._location,)
            else:
                self.files = _files_behind(dataset) or (self.path,)
            self.mask_flags = [set(flags) for flags in dataset.mask_flag_enums]
            check_envi(dataset)
            self._direct_size = direct_size(dataset)
            self._checksums = DeflateCheck.of(dataset, self.name)
            self._behind_vrt = VrtCheck.of(dataset)
            if dataset.driver == "GTiff":
                # Looking up the coordinate system again would take each new thread 10 ms.
                self._open_options = {"GEOREF_SOURCES": "PAM"}
            self._tiff = TiffBlocks.of(dataset)
            self._kept: KeptBlocks | None = None
            is_of_codes = dataset.dtypes == ("uint8",)  # they decode faster than they are kept
            if dataset.compression is not None and has_large_blocks(dataset) and not is_of_codes:
                self._kept = KeptBlocks(dataset.shape, self.block)
            self._spill: Spill | None = None
            expensive = self._remote or dataset.driver.startswith("JP2")
            if expensive and len(set(self.dtypes)) == 1:
                self._spill = Spill(dataset.shape, self.block, dataset.count, self.dtypes[0])

    def _gdal_env(self, **more: Any) -> rasterio.Env:
        return gdal_env(self._env, **self._options, **more)

    def _require_real_bands(self, dataset: Any) -> None:
        if not dataset.count:
            raise InputError(
                f"{self.path}: holds no bands of its own. "
                "Give one of its subdatasets as the path, or one for each band under 'files': "
                f"{listing(subdatasets(dataset), 5)}"
            )
        if any("complex" in kind for kind in dataset.dtypes):
            raise InputError(f"{self.path}: holds complex numbers. Convert it to amplitudes.")

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "gcps": ([], None)}

    def read(self, window: Window, indexes: Sequence[int]) -> np.ndarray:
        """Read stored values as (band, y, x), for bands of one type that are counted from 0.

        The array may be read-only, and its axes may lie in memory in any order.
        """
        if self._kept and window.size:
            return self._kept.read(window, indexes, self._read)
        if self._spill is None:
            return self._with_retries(partial(self._read, window, indexes))

        def fetch(block: Window) -> np.ndarray:
            return self._with_retries(partial(self._read, block, range(len(self.dtypes))))

        return _select(self._spill.read(window, fetch), indexes)

    def _with_retries(self, attempt: Callable[[], Any]) -> Any:
        if not self._remote:
            return attempt()
        if self._renew is None:
            return retried(attempt)
        return retried(partial(self._with_renewal, attempt, self._renew))

    def _with_renewal(self, attempt: Callable[[], Any], renew: Callable[[str], str]) -> Any:
        """GDAL reports a signature that expires during a read like any other failure."""
        link = self._dataset_name
        try:
            return attempt()
        except InputError:
            self._dataset_name = self._location = renew(link)
            self._handles.close()  # they were opened with the old link
            return attempt()

    def _read(self, window: Window, indexes: Sequence[int]) -> np.ndarray:
        if self._tiff:
            self._require_unchanged()
            values = self._tiff.read(window, indexes)
            if values is not None:
                return _select(values, indexes) if self._tiff.together else values
        return self._read_through_gdal(window, indexes)

    def _read_through_gdal(self, window: Window, indexes: Sequence[int]) -> np.ndarray:
        bands = [index + 1 for index in indexes]
        with self.handle() as dataset:
            if self._checksums:
                return self._checksums.read(dataset, window, bands)
            if not self._direct_size:
                values = dataset.read(bands, window=window.ranges)
                if self._behind_vrt:
                    self._behind_vrt.verify(window, dict(zip(bands, values)))
                return values
            # Direct reading is a plain copy only for all bands, in the file's own order.
            values = np.empty((*window.shape, len(self.dtypes)), self.dtypes[0]).transpose(2, 0, 1)
            dataset.read(window=window.ranges, out=values)
            require_size(self._location, self._direct_size)
        return _select(values, indexes)

    def cheapest(self, indexes: set[int]) -> list[int]:
        """Choose the bands to ask `read` for: all of them, if it would fetch all anyway."""
        by_block = self._tiff or self._checksums or self._behind_vrt
        if self._spill or self._direct_size or (by_block and by_block.together):
            return list(range(len(self.dtypes)))
        return sorted(indexes)

    def has_mask(self, index: int) -> bool:
        """Tell whether a band has a mask that is neither a nodata value nor an alpha band."""
        return self.mask_flags[index].isdisjoint(_NO_MASK)

    def read_invalid(self, window: Window, index: int) -> np.ndarray:
        """Read a band's mask as (y, x) booleans, which are True where a pixel is invalid."""

        def attempt() -> np.ndarray:
            with self.handle() as dataset:
                return dataset.read_masks(index + 1, window=window.ranges) == 0

        return self._with_retries(attempt)

    @contextmanager
    def handle(self) -> Iterator[Any]:
        """Borrow an open rasterio dataset. A failure to read from it becomes an `InputError`.

        It may lack its georeferencing, which is in `grid` and `gcps`.
        """
        with quiet_gdal():
            dataset = self._handles.take()
            if dataset is None:
                self._require_unchanged()
                dataset = self._open()
            try:
                with self._gdal_env():
                    yield dataset
            except RasterioError as error:
                dataset.close()
                remedy = "The file is damaged or incomplete: copy or download it again."
                raise self._failure("cannot be read", error, remedy) from None
            except BaseException:
                dataset.close()  # the traceback would keep it open
                raise
        self._handles.give_back(dataset)

    def _require_unchanged(self) -> None:
        """Refuse to read another file's pixels under this one's grid, bands and legend."""
        if self._stamp and not self._stamp.still_holds():
            raise InputError(
                f"{self.name}: was replaced or truncated after it was opened. Open it again. "
                "To keep an array's pixels while its file is replaced, call its .load() first."
            )

    def _open(self) -> Any:
        limit_block_cache()
        try:
            with self._gdal_env(GTIFF_DIRECT_IO=bool(self._direct_size)):
                return rasterio.open(self._dataset_name, sharing=False, **self._open_options)
        except RasterioError as error:
            if is_local(self.path) and not os.path.exists(self.path):
                raise InputError(f"{self.path}: no such file. Check the path.") from None
            remedy = (
                "Give a whole file in a format that GDAL reads, or a product with its metadata."
            )
            raise self._failure("cannot be opened as a raster", error, remedy) from None

    def _failure(self, problem: str, error: Exception, local_remedy: str) -> InputError:
        remedy = REMEDY if self._remote else local_remedy
        return InputError(f"{self.name}: {problem} ({_root_cause(error)}). {remedy}")


def _select(values: np.ndarray, indexes: Sequence[int]) -> np.ndarray:
    """Pick bands from all of a file's bands, with no copy if all are wanted."""
    if list(indexes) == list(range(len(values))):
        return values
    return values[list(indexes)]


def _block_shape(dataset: Any) -> Shape:
    """Find the shape of the stored blocks. A VRT's own are nominal, so its first source's count."""
    if dataset.driver == "VRT" and len(dataset.files) > 1:
        with suppress(RasterioError), rasterio.open(dataset.files[1]) as source:
            if source.count:
                return source.block_shapes[0]
    return dataset.block_shapes[0]


def _files_behind(dataset: Any, depth: int = 0) -> tuple[str, ...]:
    """List a dataset's files. GDAL lists a VRT's sources, but not the sources of those."""
    files = list(dataset.files)
    if depth < _DEEPEST_VRT:
        for path in dataset.files[1:]:
            if path.lower().endswith(".vrt") and os.path.isfile(path):
                with suppress(RasterioError), rasterio.open(path) as inner:  # reading will complain
                    files += _files_behind(inner, depth + 1)
    return tuple(dict.fromkeys(files))


def _root_cause(error: BaseException) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    return str(error).strip().rstrip(".")
