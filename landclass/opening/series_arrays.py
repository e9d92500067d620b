"""A series that is given as an array with a time axis, as odc-stac and stackstac make them."""

import datetime
from collections.abc import Iterator

import numpy as np
import rioxarray  # noqa: F401  (adds the .rio accessor)
import xarray as xr

from landclass.errors import InputError

#: The attributes by which stackstac places its arrays.
_PLACING_ATTRS = "crs", "transform", "spec"


def time_slices(series: xr.DataArray | xr.Dataset) -> Iterator[tuple[datetime.date, xr.DataArray]]:
    """Give each time's day and its lazy (band, y, x) array."""
    if "time" not in series.dims:
        raise InputError(
            f"the array's dimensions are {tuple(series.dims)}, and none is 'time'. "
            "Rename the one that holds the dates."
        )
    times = series["time"].values
    try:
        days = np.array([str(time)[:10] for time in times], "datetime64[D]")
    except ValueError:
        days = np.array(["NaT"], "datetime64[D]")
    if times.dtype.kind in "iuf" or np.isnat(days).any():
        raise InputError(
            "the array's 'time' does not hold a date for every scene. Give it those with "
            "array.assign_coords(time=pandas.to_datetime([...]))."
        )
    for number, day in enumerate(days.tolist()):
        piece = series.isel(time=number, drop=True)
        if isinstance(piece, xr.Dataset):
            piece = _as_bands(piece)
        elif piece.ndim == 2:
            piece = piece.expand_dims(band=[str(piece.name or "b1")])
        yield day, piece


def _as_bands(dataset: xr.Dataset) -> xr.DataArray:
    """Join a Dataset's variables as bands, with NaN for each one's nodata."""
    # A variable without pixels, such as the coordinate system, is no band.
    dataset = dataset.set_coords([name for name in dataset.data_vars if dataset[name].ndim < 2])
    variables = list(dataset.data_vars.values())
    attrs = {key: dataset.attrs[key] for key in _PLACING_ATTRS if key in dataset.attrs}
    attrs["scales"] = [variable.attrs.get("scale_factor", 1) for variable in variables]
    attrs["offsets"] = [variable.attrs.get("add_offset", 0) for variable in variables]
    bands = xr.Variable("band", list(dataset.data_vars))
    layers = [variable.where(variable != variable.rio.nodata) for variable in variables]
    return xr.concat(layers, bands, combine_attrs="drop").assign_attrs(attrs)
