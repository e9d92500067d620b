"""Users' own corrections, which get and return xarray pieces."""

import json
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field
lazy import xarray as xr

from landclass._util.settings import Whole
from landclass.corrections.base import Correction
from landclass.corrections.loading import UserFunction
from landclass.engine.compute import Compute
from landclass.errors import InputError
from landclass.grid import Window
from landclass.scenes.probe import spread_windows
from landclass.scenes.scene import Reader, Scene, SceneInfo, Stage
lazy from landclass.scenes.arrays import coordinates, to_array

MAX_HALO = 256


@dataclass(kw_only=True, eq=False)
class Hook(Correction):
    """A correction that calls the user's functions.

    Parameters
    ----------
    step : UserFunction
        It takes a (band, y, x) float32 DataArray with NaN for nodata, and returns one like it.
    measure : UserFunction, optional
        It takes the whole lazy scene once, and returns a dict of further arguments for `step`.
    halo : int
        How far `step` reads around a pixel, in pixels.
    arguments : dict
        Keywords for whichever of the two functions accepts them.

    Examples
    --------
    >>> def brighten(piece, by):
    ...     return piece + by
    >>> Hook.from_spec({"hook": brighten, "by": 0.02}, Path()).arguments
    {'by': 0.02}
    """

    name = "hook"
    mixes_bands = True
    step: UserFunction
    measure: UserFunction | None = None
    halo: Annotated[Whole, Field(ge=0, le=MAX_HALO)] = 0
    arguments: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_spec(cls, spec: Mapping[str, Any], folder: Path | None) -> Hook:
        """Make a hook from its config entry. With no `folder` it is only named, and cannot run."""
        arguments = dict(spec)
        target = arguments.pop("hook")
        fit_target = arguments.pop("fit", None)
        halo = arguments.pop("halo", 0)
        values = list(arguments.values())
        step = UserFunction(target, folder, values)
        measure = None if fit_target is None else UserFunction(fit_target, folder, values)
        return cls(step=step, measure=measure, halo=halo, arguments=arguments)

    def spec(self) -> dict[str, Any]:
        entry: dict[str, Any] = {"hook": self.step.name}
        if self.measure:
            entry["fit"] = self.measure.name
        if self.halo:
            entry["halo"] = self.halo
        return entry | _as_json(self.arguments, self.step.name)

    @property
    def functions(self) -> list[UserFunction]:
        """The local step and, if there is one, the fit."""
        return [function for function in (self.step, self.measure) if function]

    def files(self) -> list[str]:
        """List the hook's code, the user's modules that it imports, and the files that it names."""
        files = []
        for function in self.functions:
            files += [*function.code_files(), *function.data_files()]
        return files

    def check(self, scene: Scene) -> None:
        accepted = [function.accepted(self.arguments) for function in self.functions]
        for key in self.arguments:
            if not any(key in options for options in accepted):
                raise InputError(
                    f"hook {self.step.name} has no option '{key}'. Remove or correct it."
                )

    def fit(self, scene: Scene, compute: Compute) -> dict[str, Any]:
        if self.measure is None:
            return {}
        with compute.for_arrays():
            fitted = _call(self.measure, to_array(scene, compute, floats=True), self.arguments)
            if not isinstance(fitted, Mapping):
                raise InputError(
                    f"hook {self.measure.name} returned a {type(fitted).__name__}. Return a dict."
                )
            return {
                key: value.compute() if hasattr(value, "compute") else value
                for key, value in fitted.items()
            }

    def record(self, fitted: Mapping[str, Any]) -> dict[str, Any]:
        return _as_json(fitted, (self.measure or self.step).name)

    def apply(self, scene: Scene, fitted: Mapping[str, Any], info: SceneInfo) -> Scene:
        hooked = Hooked(scene, self, {**self.arguments, **fitted}, info)
        _require_local(hooked)
        return hooked


class Hooked(Stage):
    """A scene whose windows pass through a hook. Nodata stays nodata, whatever it returns."""

    def __init__(self, source: Scene, hook: Hook, options: dict[str, Any], info: SceneInfo) -> None:
        super().__init__(source, info, hook.halo)
        self.hook, self.options = hook, options
        self.value_bytes = source.value_bytes + 8

    def inputs(self, bands: Sequence[str]) -> Sequence[str]:
        return self.source.inputs(self.bands)

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        # Once a window rather than once a strip: each xarray operation has a fixed cost.
        outer = window.padded(self.hook.halo, self.grid.window)
        values = self._corrected(outer)
        chosen = [self.bands.index(band) for band in bands]
        return lambda part: np.ascontiguousarray(values[(chosen, *part.within(outer))])

    def _corrected(self, window: Window) -> np.ndarray:
        values = self.source.read_float32(window)
        invalid = np.isnan(values)
        coords = {"band": list(self.bands), **coordinates(self.grid, window)}
        piece = xr.DataArray(values, coords, tuple(coords))
        result = _call(self.hook.step, piece.copy(deep=False), self.options)
        name = self.hook.step.name
        if not isinstance(result, xr.DataArray):
            raise InputError(f"hook {name} returned a {type(result).__name__}. Return a DataArray.")
        axes = [axis for axis in ("y", "x") if axis in result.coords]
        same_place = all(np.array_equal(result[axis], piece[axis]) for axis in axes)
        if dict(result.sizes) != dict(piece.sizes) or not same_place:
            raise InputError(
                f"hook {name} changed the grid or the bands, from {dict(piece.sizes)} to "
                f"{dict(result.sizes)}. Return the same bands and pixels that it was given."
            )
        if "band" in result.coords and result["band"].values.tolist() != coords["band"]:
            if set(result["band"].values) != set(self.bands):
                raise InputError(f"hook {name} renamed the bands. Keep their names.")
            result = result.sel(band=list(self.bands))
        values = np.require(result.transpose(*coords).values, np.float32, "W")
        invalid |= np.isinf(values)
        if invalid.any():
            values = np.where(invalid, np.float32(np.nan), values)
        return values


def _call(function: UserFunction, array: Any, options: Mapping[str, Any]) -> Any:
    target: Callable[..., Any] = function.load()
    try:
        return target(array, **function.accepted(options))
    except InputError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        line = f" at line {frames[0].lineno}" if frames else ""
        raise InputError(
            f"hook {function.name} failed{line}: {type(error).__name__}: {error}. "
            "Correct the function or its options."
        ) from error


def _require_local(scene: Hooked) -> None:
    """Run the hook on the most varied of a few windows, whole and in uneven parts."""
    candidates = spread_windows(scene.grid.window, across=3, side=96)
    window = max(candidates, key=lambda part: len(np.unique(scene.source.read(part))))
    whole = scene.read(window)
    scale = np.nan_to_num(np.abs(whole)).max(axis=(1, 2), keepdims=True)
    height, width = (max(size * 2 // 5, 1) for size in window.shape)
    for part in window.tiles(height, width):
        expected = whole[(slice(None), *part.within(window))]
        close = np.isclose(scene.read(part), expected, rtol=1e-5, atol=1e-6 * scale, equal_nan=True)
        if not close.all():
            raise InputError(
                f"hook {scene.hook.step.name} is not local: it gives different results for a "
                "window whole and split, so the map would depend on the chunks. Measure "
                "scene-wide values in a 'fit' function, or set 'halo' to how far it reads."
            )


def _json_value(value: Any) -> Any:
    if isinstance(value, Path):
        return str(value)
    return np.asarray(value.tolist() if hasattr(value, "tolist") else value.values).tolist()


def _as_json(values: Mapping[str, Any], owner: str) -> dict[str, Any]:
    try:
        text = json.dumps(values, default=_json_value)
    except AttributeError, TypeError:
        raise InputError(
            f"hook {owner}: its values cannot be recorded. Use numbers, text, lists or arrays."
        ) from None
    return dict(json.loads(text, parse_constant=lambda _: None))
