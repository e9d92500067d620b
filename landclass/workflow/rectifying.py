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
from landclass.geometry.warp import Resampling
from landclass.maps.delivery import output_grid
from landclass.opening.rasters import fit_control
from landclass.outputs.destinations import rectified_files, require_free
from landclass.outputs.layout import Layout
from landclass.outputs.overwriting import RECTIFIED_TAG
from landclass.outputs.staging import staged, write_json
from landclass.outputs.writer import write_scene
from landclass.scenes.files import RasterFile
from landclass.scenes.raster import Layer, RasterScene
from landclass.scenes.scene import SceneInfo
from landclass.scenes.stages import Resampled
lazy from landclass.report.residuals import residual_picture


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
    layers = {str(n): Layer(file, n, nodata) for n, nodata in enumerate(file.nodata)}
    stored = RasterScene(layers, SceneInfo(file.name, ())).at(placement)
    layout = _same_layout(file, stored.info)
    if layout.palette and resampling != "nearest":
        raise InputError(
            f"{file.name}: holds classes, which cannot be interpolated. Use nearest resampling."
        )
    rectified = Resampled(stored, output_grid(placement, grid), resampling)
    rectified.aligned = False  # large windows, so that few of the file's blocks are decoded twice

    inputs = [*file.files, *filter(None, [gcps.path, grid.like])]
    require_free(rectified_files(path, report), inputs, force)
    residuals = control.report() | {"notes": control.notes}
    with staged(path.parent, inputs) as stage:
        write_scene(rectified, {stage / path.name: layout}, compute)
        if report:
            name = f"{path.stem}_residuals"
            write_json(stage / f"{name}.json", residuals | {"landclass": __version__})
            (stage / f"{name}.png").write_bytes(residual_picture(residuals, file.grid.shape))
    return residuals


def _same_layout(file: RasterFile, info: SceneInfo) -> Layout:
    """Keep the raster's own type. If that has no nodata value to spare, a mask marks the gaps."""
    dtype, nodata = np.dtype(info.dtype), info.fill
    if nodata is None and dtype.kind == "f":
        nodata = np.nan
    properties: dict[str, Any] = {"scales": file.scales, "offsets": file.offsets}
    palette = None
    if file.roles[0].name == "palette":
        with file.handle() as dataset:
            palette = dataset.colormap(1)
    else:
        properties["colorinterp"] = file.roles
    titles = [text or "" for text in file.descriptions]
    tags = {**file.tags, RECTIFIED_TAG: __version__}
    return Layout(titles, dtype, nodata, palette, tags, properties)
