"""Geometric correction of any raster on its own."""

from pathlib import Path
from typing import Any

import numpy as np

from landclass import __version__
from landclass.config.schema import GridConfig
from landclass.config.sources import GcpsConfig
from landclass.engine.compute import Compute
from landclass.errors import InputError
from landclass.geometry.placement import Placement
from landclass.geometry.warp import Resampling, Warp
from landclass.grid import Shape, Window
from landclass.maps.delivery import output_grid
from landclass.maps.planes import Piece, Planes, write_planes
from landclass.opening.rasters import fit_control
from landclass.outputs.destinations import rectified_files, require_free
from landclass.outputs.geotiff import Layout
from landclass.outputs.overwriting import RECTIFIED_TAG
from landclass.outputs.staging import staged, write_json
from landclass.scenes.files import RasterFile
from landclass.scenes.raster import Layer, RasterScene
from landclass.scenes.scene import SceneInfo

_NAME = "raster"


class _Rectified(Planes):
    """In the raster's own type. If that has no nodata value to spare, a mask marks the gaps."""

    def __init__(self, file: RasterFile, warp: Warp) -> None:
        layers = {str(n): Layer(file, n, nodata) for n, nodata in enumerate(file.nodata)}
        self.scene, self.warp = RasterScene(layers, SceneInfo(file.name, ())), warp
        dtype, nodata = np.dtype(self.scene.info.dtype), self.scene.info.fill
        nodata = np.nan if nodata is None and dtype.kind == "f" else nodata
        with file.handle() as dataset:
            palette = dataset.colormap(1) if file.roles[0].name == "palette" else None
        if palette and warp.resampling != "nearest":
            raise InputError(
                f"{file.name}: holds classes, which cannot be interpolated. Use nearest resampling."
            )
        kept = {"scales": file.scales, "offsets": file.offsets} | (
            {} if palette else {"colorinterp": file.roles}
        )
        tags = file.tags | {RECTIFIED_TAG: __version__}
        self.layout = Layout(
            [text or "" for text in file.descriptions], dtype, nodata, palette, tags, kept
        )
        super().__init__(warp.target, {_NAME: self.layout})

    def window_shape(self, compute: Compute) -> Shape:
        return compute.window_shape(self.grid.shape, (512, 512), 2 * self.pixel_bytes, ragged=True)

    def compute(self, window: Window) -> Piece:
        layout, count = self.layout, len(self.layout.bands)
        fill = layout.nodata or 0
        out = np.full((count + (layout.nodata is None), *window.shape), fill, layout.dtype)
        for part, needed, move in self.warp.plans(window):
            here = out[:, *part.within(window)]
            if self.warp.resampling == "nearest" and self.scene.as_stored:
                here[:count] = move(self.scene.read_stored(needed), fill)
                here[count:] = move(np.ones((len(out) - count, *needed.shape), np.uint8), 0)
                continue
            values = move(self.scene.read(needed), np.nan)
            for plane, target in zip(values, here):
                _store(plane, target, layout.nodata)
            if layout.nodata is None:
                here[count] = ~np.isnan(values).any(axis=0)
        return {_NAME: out}


def _store(values: np.ndarray, out: np.ndarray, nodata: float | None) -> None:
    """Round and clip to `out`'s type; no valid pixel may become the nodata value."""
    if out.dtype.kind != "f":
        limits = np.iinfo(out.dtype)
        np.rint(values, out=values).clip(limits.min, limits.max, out=values)
        if nodata is not None:
            values[values == nodata] = nodata + (1 if nodata < limits.max else -1)
    np.copyto(out, values, "unsafe", ~np.isnan(values))


def rectify(
    raster: str,
    gcps: GcpsConfig,
    path: Path,
    grid: GridConfig,
    resampling: Resampling,
    report: bool,
    compute: Compute,
    force: bool = False,
) -> dict[str, Any]:
    """Write the raster north-up and, with `report`, its residuals beside it. Returns those."""
    file = RasterFile(raster)
    control = fit_control(gcps, file)
    placement = Placement(file.grid, control)
    planes = _Rectified(file, Warp(placement, Placement(output_grid(placement, grid)), resampling))
    inputs = [*file.files, *filter(None, [gcps.path, grid.like])]
    require_free(rectified_files(path, report), inputs, force)
    residuals = control.report() | {"notes": control.notes}
    with staged(path.parent, inputs) as stage:
        write_planes(planes, {_NAME: stage / path.name}, compute)
        if report:
            from landclass.report.residuals import residual_picture

            write_json(
                stage / f"{path.stem}_residuals.json", residuals | {"landclass": __version__}
            )
            (stage / f"{path.stem}_residuals.png").write_bytes(
                residual_picture(residuals, file.grid.shape)
            )
    return residuals
