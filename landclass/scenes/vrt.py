"""The checks for damage, applied to the files behind a VRT as its windows are read."""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple
from xml.etree import ElementTree as xml

import numpy as np
import rasterio
from rasterio.errors import RasterioError

from landclass.grid import Window
from landclass.scenes.integrity import DeflateCheck, check_envi

#: For each wanted band, counted from 1, the (y, x) values that were read, or None if unknown.
type Values = Mapping[int, np.ndarray | None]
#: Left, top, width and height in pixels, which need not be whole.
type Rectangle = tuple[float, ...]

_DEEPEST = 32  # levels of VRTs within VRTs; it ends a VRT that names itself
_REMEMBERED_FILES = 256  # so that memory does not grow with a mosaic


class _Source(NamedTuple):
    """A rectangle of a file, and the rectangle of the VRT that it fills."""

    path: str
    taken: Rectangle
    filled: Rectangle


class _File(NamedTuple):
    """A file behind a VRT, with the check that its pixels need, if any."""

    extent: Window
    band_count: int
    check: DeflateCheck | VrtCheck | None


class VrtCheck:
    """Refuses a window of a VRT if it comes from a damaged part of a local file.

    A file is looked at only once a window needs it. Where the VRT passes pixels on unchanged,
    they are held against the file's checksums without being decoded again.
    """

    def __init__(self, dataset: Any, depth: int) -> None:
        self._depth = depth
        bands_by_source = _placed_sources(dataset.name)
        self._sources = list(bands_by_source.items())
        self._filled = np.reshape([source.filled for source in bands_by_source], (-1, 4))
        # A warped VRT does not say which part of a file a window needs, so all of it is checked.
        self._unplaced = [] if self._sources else list(dataset.files[1:])
        self._files: dict[str, _File] = {}
        #: Whether a block's checksum covers all bands, so that reading all spares decoding twice.
        self.together: bool = False
        if self._sources and len(set(dataset.dtypes)) == 1:
            first, bands = self._sources[0]
            with _on_demand(first.path) as opened:
                file = self._examine(first.path, opened)
                same_bands = dataset.count == len(bands) == file.band_count
                self.together = same_bands and file.check is not None and file.check.together

    @classmethod
    def of(cls, dataset: Any, depth: int = 0) -> VrtCheck | None:
        """Make the check for a local VRT. Return None for any other raster."""
        if dataset.driver == "VRT" and os.path.isfile(dataset.name) and depth <= _DEEPEST:
            return cls(dataset, depth)
        return None

    def verify(self, window: Window, values: Values) -> None:
        """Check what lies behind a window, which GDAL has read without an error."""
        left, top, width, height = self._filled.T
        across = (left < window.right) & (left + width > window.left)
        down = (top < window.bottom) & (top + height > window.top)
        for at in np.flatnonzero(across & down):
            source, bands = self._sources[at]
            wanted = {theirs: values[ours] for ours, theirs in bands if ours in values}
            if wanted:
                self._verify_file(source.path, _Request(source, window, wanted))
        for path in self._unplaced:
            self._verify_file(path, None)
        self._unplaced = []

    def _verify_file(self, path: str, request: _Request | None) -> None:
        with _on_demand(path) as opened:
            file = self._examine(path, opened)
            if file.check is None:
                return
            values: Values = dict.fromkeys(range(1, file.band_count + 1))
            window = file.extent
            if request:
                window, values = request.in_file(file.extent)
            if isinstance(file.check, VrtCheck):
                file.check.verify(window, values)
            else:
                file.check.verify(opened, window, values)

    def _examine(self, path: str, opened: Callable[[], Any]) -> _File:
        file = self._files.get(path)
        if file is not None:
            return file
        file = _File(Window(0, 0, 0, 0), 0, None)
        if os.path.isfile(path):
            dataset = opened()
            check_envi(dataset)
            check = VrtCheck.of(dataset, self._depth + 1) or DeflateCheck.of(dataset, path)
            file = _File(Window(0, 0, *dataset.shape), dataset.count, check)
        if len(self._files) >= _REMEMBERED_FILES:
            self._files.clear()
        self._files[path] = file
        return file


class _Request(NamedTuple):
    """A window of a VRT, with its values under the band numbers of one source."""

    source: _Source
    window: Window
    values: Values

    def in_file(self, extent: Window) -> tuple[Window, Values]:
        """Find the window of the source's file, and its values unless they were resampled."""
        left, top, width, height = self.source.taken
        to_left, to_top, to_width, to_height = self.source.filled
        rows = [top + (y - to_top) * height / to_height for y in self.window.ranges[0]]
        columns = [left + (x - to_left) * width / to_width for x in self.window.ranges[1]]
        whole = _around(rows[0], columns[0], rows[1], columns[1])
        part = whole.clipped(_around(top, left, top + height, left + width)).clipped(extent)
        if whole.shape != self.window.shape or (width, height) != (to_width, to_height):
            return part, dict.fromkeys(self.values)
        return part, {
            band: None if plane is None else plane[part.within(whole)]
            for band, plane in self.values.items()
        }


@contextmanager
def _on_demand(path: str) -> Iterator[Callable[[], Any]]:
    """Yield a function that opens a raster the first time that it is called."""
    # What GDAL cannot open or read, it reports when the VRT needs it.
    with suppress(RasterioError), ExitStack() as cleanup:
        yield cache(lambda: cleanup.enter_context(rasterio.open(path, sharing=False)))


def _around(top: float, left: float, bottom: float, right: float) -> Window:
    return Window(math.floor(top), math.floor(left), math.ceil(bottom), math.ceil(right))


def _placed_sources(path: str) -> dict[_Source, list[tuple[int, int]]]:
    """List a VRT's sources, each with pairs of a band of the VRT and the file's band behind it."""
    folder = os.path.dirname(os.path.realpath(path) if os.path.islink(path) else path)
    sources: dict[_Source, list[tuple[int, int]]] = {}
    try:
        for ours, band in enumerate(xml.parse(path).findall("VRTRasterBand"), 1):
            for element in band:
                name = element.find("SourceFilename")
                theirs = element.findtext("SourceBand", "1").strip()
                if name is None or not element.tag.endswith("Source") or not theirs.isdigit():
                    continue
                file = name.text or ""
                flags = {key.lower(): value for key, value in name.attrib.items()}
                if flags.get("relativetovrt", "0") != "0":
                    file = os.path.join(folder, file)
                source = _Source(
                    file, _rectangle(element, "SrcRect"), _rectangle(element, "DstRect")
                )
                sources.setdefault(source, []).append((ours, int(theirs)))
    except xml.ParseError, LookupError, ValueError:  # GDAL's parser is more lenient
        return {}
    return sources


def _rectangle(source: xml.Element, tag: str) -> Rectangle:
    element = source.find(tag)
    if element is None:  # all of the file, pixel for pixel
        return 0, 0, 2**31, 2**31
    return tuple(float(element.attrib[key]) for key in ("xOff", "yOff", "xSize", "ySize"))
