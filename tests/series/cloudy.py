"""Synthetic cloudy series, and what plain NumPy makes of them."""

import datetime
import warnings

import numpy as np

from landclass.config import validate
from landclass.config.sources import SourceConfig
from landclass.engine.compute import Compute
from landclass.opening.sources import open_source
from tests.support import write_raster

BANDS = ["green", "red", "nir"]
MASK = {"band": "SCL", "drop": [3, 8, 9, 10]}
COMPUTE = Compute(workers=2)


def days_from(first, offsets):
    return [datetime.date.fromisoformat(first) + datetime.timedelta(int(day)) for day in offsets]


def write_date(folder, date, values, cloud=False, name="S2", **profile):
    scl = np.broadcast_to(np.where(cloud, 9, 4), values.shape[1:])
    stored = np.concatenate([np.where(cloud, 7000, values), scl[None]]).astype("uint16")
    folder.mkdir(exist_ok=True)
    return write_raster(folder / f"{name}_{date}.tif", stored, [*BANDS, "SCL"], nodata=0, **profile)


def write_series(folder, dates, shape=(37, 45), seed=0, cloud=0.4, **profile):
    """Write random dates, of which the first pixel is never clear. Return (date, band, y, x)."""
    rng = np.random.default_rng(seed)
    values = rng.integers(100, 5000, (len(dates), 3, *shape))
    clouds = rng.random((len(dates), *shape)) < cloud
    clouds[:, 0, 0] = True
    for date, own, own_cloud in zip(dates, values, clouds):
        write_date(folder, date, own, own_cloud, **profile)
    return np.where(clouds[:, None], np.nan, values)


def opened(folder, **keys):
    keys = {"series": str(folder / "*.tif"), "mask": MASK, **keys}
    return open_source(validate(SourceConfig, keys), "year", COMPUTE)


def quietly(function, *arguments, **keys):
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return function(*arguments, **keys)


def ndvi_of(cube):
    return (cube[:, 2] - cube[:, 1]) / (cube[:, 2] + cube[:, 1])


def composite_of(cube, method):
    """(date, band, y, x) to (band, y, x)."""
    if not len(cube):
        return np.full(cube.shape[1:], np.nan)
    if method in ("median", "mean"):
        return quietly(getattr(np, f"nan{method}"), cube, axis=0)
    if method == "medoid":
        cost = np.nansum(np.linalg.norm(cube[:, None] - cube[None], axis=2), axis=1)
    else:
        cost = -(cube[:, 0] if cube.shape[1] == 1 else ndvi_of(cube))
    cost = np.where(np.isnan(cube[:, 0]), np.inf, cost)
    least = cost.min(axis=0)
    first = (cost <= least + 1e-9 * np.abs(np.nan_to_num(least))).argmax(axis=0)
    return np.take_along_axis(cube, first[None, None], axis=0)[0]


def periods_of(cube, period, count, method):
    """Composite each period and fill the gaps, as (period x band, y, x)."""
    stack = np.array([composite_of(cube[period == n], method) for n in range(count)])
    for column in stack.reshape(count, -1).T:
        known = np.flatnonzero(~np.isnan(column))
        if len(known):
            column[:] = np.interp(np.arange(count), known, column[known])
    return stack.reshape(-1, *cube.shape[2:])
