"""A raster on its way to a file: tiles that come in any order, and wait in a temporary file."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from landclass._util.scratch import ScratchFile
from landclass.engine.compute import Compute
from landclass.grid import Grid, Shape, Window
from landclass.outputs.cog import write_cog
from landclass.outputs.layout import Layout
from landclass.outputs.tiles import Cuttings, Place, Tile, Tiler


class _KeptScrap(NamedTuple):
    window: Window
    offset: int


class Draft:
    """Gathers a raster, from one thread at a time.

    `add` what `tiler` cuts from each window, and then `publish` and `close`. The workers do the
    cutting, so a window of whole tiles is compressed where it was computed.

    Parameters
    ----------
    path : Path
        Where the raster goes, in a folder that nobody else sees yet.
    grid : Grid
        Its size and place.
    layout, piece, overviews
        As for `Tiler`.
    """

    def __init__(
        self, path: Path, grid: Grid, layout: Layout, piece: Shape, overviews: bool = True
    ) -> None:
        self.tiler = Tiler(grid.shape, layout, piece, overviews)
        self._path, self._grid = path, grid
        self._file = ScratchFile(path.parent)
        self._offsets: dict[Place, int] = {}
        self._sizes: dict[Place, int] = {}
        #: For each level, the scraps of each panel.
        self._scraps = [defaultdict[Window, list[_KeptScrap]](list) for _ in self.tiler.levels]

    def add(self, cuttings: Cuttings) -> None:
        """Keep the tiles and scraps of one window."""
        for cutting in cuttings:
            if isinstance(cutting, Tile):
                self._offsets[cutting.place] = self._file.append(cutting.content)
                self._sizes[cutting.place] = len(cutting.content)
            else:
                kept = _KeptScrap(cutting.window, self._file.append(cutting.values.data))
                self._scraps[cutting.level][cutting.panel].append(kept)

    def publish(self, cores: int, layout: Layout | None = None) -> None:
        """Write the Cloud-Optimized GeoTIFF. A last `layout` may have other tags and colours."""
        threads = Compute(cores, progress=False)
        for level, by_panel in enumerate(self._scraps):  # each level leaves scraps for the next
            if by_panel:
                join = partial(self._join, level)
                threads.each(join, list(by_panel), lambda _, cut: self.add(cut), "Compressing")
        layout = layout or self.tiler.layout
        write_cog(self._path, self._grid, layout, self.tiler, self._sizes, self._read_tile)

    def close(self) -> None:
        """Delete the temporary file."""
        self._file.close()

    def _join(self, level: int, panel: Window) -> Cuttings:
        """Put a panel together from its scraps, and cut it."""
        layout = self.tiler.layout
        values = np.empty((layout.planes, *panel.shape), layout.dtype)
        scraps = self._scraps[level][panel]
        assert sum(scrap.window.size for scrap in scraps) == panel.size
        for window, offset in scraps:
            part = np.empty((layout.planes, *window.shape), layout.dtype)
            self._file.read_into(part.data, offset)
            values[:, *window.within(panel)] = part
        return self.tiler.cut(panel, values, level)

    def _read_tile(self, place: Place) -> bytearray:
        content = bytearray(self._sizes[place])
        self._file.read_into(content, self._offsets[place])
        return content
