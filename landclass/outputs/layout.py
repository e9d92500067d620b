"""What an output raster holds besides its pixels, and how those are compressed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
lazy import imagecodecs

_NO_PREDICTOR, _OF_INTEGERS, _OF_FLOATS = 1, 2, 3


@dataclass(frozen=True)
class Layout:
    """What an output raster holds, besides pixels.

    Parameters
    ----------
    bands : sequence of str
        The bands' names.
    dtype : numpy.dtype
        The type of the stored values.
    nodata : float or None
        With None, each window that is written has one more plane: its mask, 0 where invalid.
    palette : mapping, optional
        The (red, green, blue, alpha) of each code, from 0 to 255.
    tags : mapping, optional
        Metadata of the whole file.
    properties : mapping, optional
        Further properties of the rasterio dataset, such as `scales`.
    gain : float
        What the scene's values are multiplied by before they are stored.
    saturates : bool
        Whether most values are one of two extremes, as probabilities are.
    temporary : bool
        Whether the file is only to be read back. It then has no overviews, and no slow compression.
    """

    bands: Sequence[str]
    dtype: np.dtype
    nodata: float | None
    palette: Mapping[int, tuple[int, ...]] | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    properties: Mapping[str, Any] = field(default_factory=dict)
    gain: float = 1
    saturates: bool = False
    temporary: bool = False

    @property
    def planes(self) -> int:
        """How many bands there are, with the mask as one more."""
        return len(self.bands) + (self.nodata is None)

    @property
    def pixel_bytes(self) -> int:
        """How many bytes a pixel takes in all bands."""
        return len(self.bands) * self.dtype.itemsize

    @property
    def compression(self) -> str:
        """GDAL's name for how the tiles are compressed."""
        if self.saturates:
            return "zstd"
        return "none" if self.temporary else "deflate"

    @property
    def predictor(self) -> int:
        """TIFF's number for how differences between neighbours are taken before compression."""
        # They only add noise to long runs of one value, and GDAL takes none of half floats.
        if self.palette or self.compression != "deflate" or self.dtype == np.float16:
            return _NO_PREDICTOR
        return _OF_FLOATS if self.dtype.kind == "f" else _OF_INTEGERS

    def compress(self, tile: np.ndarray, plane: int) -> bytes:
        """Compress a contiguous (y, x) tile of one band, or of the mask that follows the bands."""
        is_mask = plane == len(self.bands)
        if is_mask:
            tile = np.packbits(tile != 0, axis=1)
        elif self.predictor == _OF_FLOATS:
            tile = imagecodecs.floatpred_encode(tile)
        elif self.predictor == _OF_INTEGERS:
            tile = imagecodecs.delta_encode(tile)
        if is_mask or self.compression == "deflate":
            return bytes(imagecodecs.isal_encode(tile, 1))  # several times as fast as GDAL's
        if self.compression == "zstd":
            return bytes(imagecodecs.zstd_encode(tile, 1))
        return tile.tobytes()
