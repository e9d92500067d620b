"""A raster on its way to a file: tiles that come in any order, and wait in a temporary file."""

import math
from collections import defaultdict, deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from landclass._util.scratch import ScratchFile
from landclass.grid import Grid, Window
from landclass.outputs.cog import write_cog
from landclass.outputs.layout import Layout
from landclass.outputs.tiles import Cuttings, Place, Scrap, Tile, Tiler

#: Scraps wait in memory if a whole row of tiles takes no more than this, and else in the file.
_MOST_HELD_ROW_BYTES = 16 << 20


@dataclass
class _Scraps:
    """The scraps of one panel so far: each one's values, or their offset in the file."""

    by_window: dict[Window, np.ndarray | int] = field(default_factory=dict)
    pixels: int = 0


class Draft:
    """Gathers a raster, from one thread at a time.

    `add` what `tiler` cuts from each window, and then `publish` and `close`. The workers do the
    cutting, so a window of whole tiles is compressed where it was computed. A panel that comes in
    scraps is compressed once it is full, on one of `cores` threads.

    The raster goes to `path`, in a folder that nobody else sees yet, and lies on `grid`.
    """

    def __init__(self, path: Path, grid: Grid, tiler: Tiler, cores: int) -> None:
        self.tiler = tiler
        self._path, self._grid = path, grid
        self._file = ScratchFile(path.parent)
        self._offsets: dict[Place, int] = {}
        self._sizes: dict[Place, int] = {}
        self._scraps: dict[tuple[int, Window], _Scraps] = defaultdict(_Scraps)
        row_bytes = tiler.side * grid.shape[1] * tiler.layout.pixel_bytes
        self._holds_scraps = row_bytes <= _MOST_HELD_ROW_BYTES
        self._threads = ThreadPoolExecutor(cores)
        self._joining: deque[Future[Cuttings]] = deque()
        # Long, thin windows fill a whole row of panels at once.
        self._most_joining = math.ceil(grid.shape[1] / tiler.panel[1]) + cores

    def add(self, cuttings: Cuttings) -> None:
        """Keep the tiles and scraps of one window."""
        self._keep(cuttings)
        while self._joining and (
            self._joining[0].done() or len(self._joining) > self._most_joining
        ):
            self._keep(self._joining.popleft().result())

    def publish(self, layout: Layout | None = None) -> None:
        """Write the Cloud-Optimized GeoTIFF. A last `layout` may have other tags and colours."""
        while self._joining:
            self._keep(self._joining.popleft().result())
        layout = layout or self.tiler.layout
        write_cog(self._path, self._grid, layout, self.tiler, self._sizes, self._read_tile)

    def close(self) -> None:
        """Stop compressing, and delete the temporary file."""
        self._threads.shutdown(cancel_futures=True)
        self._file.close()

    def _keep(self, cuttings: Cuttings) -> None:
        for cutting in cuttings:
            if isinstance(cutting, Tile):
                self._offsets[cutting.place] = self._file.append(cutting.content)
                self._sizes[cutting.place] = len(cutting.content)
            else:
                self._keep_scrap(cutting)

    def _keep_scrap(self, scrap: Scrap) -> None:
        level, panel, window, values = scrap
        scraps = self._scraps[level, panel]
        scraps.by_window[window] = values if self._holds_scraps else self._file.append(values.data)
        scraps.pixels += window.size
        if scraps.pixels == panel.size:
            del self._scraps[level, panel]
            self._joining.append(self._threads.submit(self._join, level, panel, scraps))

    def _join(self, level: int, panel: Window, scraps: _Scraps) -> Cuttings:
        """Put a panel together from its scraps, and cut it."""
        layout = self.tiler.layout
        values = np.empty((layout.planes, *panel.shape), layout.dtype)
        for window, kept in scraps.by_window.items():
            part = kept
            if isinstance(kept, int):
                part = np.empty((layout.planes, *window.shape), layout.dtype)
                self._file.read_into(part.data, kept)
            values[:, *window.within(panel)] = part
        return self.tiler.cut(panel, values, level)

    def _read_tile(self, place: Place) -> bytearray:
        content = bytearray(self._sizes[place])
        self._file.read_into(content, self._offsets[place])
        return content
