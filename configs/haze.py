"""An example hook: take a low percentile of each band as its haze, and subtract it."""

import xarray as xr


def measure(scene: xr.DataArray, percentile: float = 1) -> dict:
    """Runs once, on the lazy scene. The result joins the options of `subtract`."""
    step = max(scene.sizes["y"], scene.sizes["x"]) // 1000 + 1  # keeps memory small
    sample = scene[:, ::step, ::step].compute()
    return {"haze": sample.quantile(percentile / 100, dim=("y", "x")).values.tolist()}


def subtract(piece: xr.DataArray, haze: list[float]) -> xr.DataArray:
    """Runs on each piece of the scene, with NaN where pixels are invalid."""
    return piece - xr.DataArray(haze, dims="band").astype("float32")
