"""Correcting each date of a series on its own, and holding their units against each other."""

import datetime
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from landclass._util.notes import Remark
from landclass.corrections import check_corrections
from landclass.corrections.base import Correction
from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning, listing
from landclass.grid import Window
from landclass.scenes.probe import probe_pixels, values_at
from landclass.scenes.scene import Scene
from landclass.series.dates import Tile
from landclass.series.scene import Series

#: Fits corrections to a scene, for some of its bands.
type Correct = Callable[[Scene, Sequence[Correction], Sequence[str]], Scene]

#: Reflectance and indices stay below this, and stored numbers reach many times as high.
_LARGEST_FRACTION, _LEAST_STORED = 2, 20
_SAME_UNITS = (
    "List each kind as an entry of the series, with 'corrections' that lead to the same units, "
    "such as 'toa' or 'scale', or leave one kind out."
)


def shared_value[Value](values: Iterable[Value]) -> Value | None:
    """Give the value that all have, or None if they differ."""
    first, *others = values
    return first if all(other == first for other in others) else None


def merged_notes(by_date: Sequence[tuple[datetime.date, Sequence[str]]]) -> list[str]:
    """Give each of the dates' notes once, after the days that it is about unless that is all."""
    days: dict[str, list[datetime.date]] = {}
    for date, notes in by_date:
        for note in dict.fromkeys(notes):
            days.setdefault(note, []).append(date)
    return [
        note if len(own) == len(by_date) else type(note)(f"{listing(own, 3)}: {note}")
        for note, own in days.items()
    ]


def check_dates(series: Series, shared: Sequence[Correction]) -> None:
    """Refuse corrections that cannot suit one of the dates, without reading pixels."""
    for tile in series.tiles:
        with concerning(tile.title):
            check_corrections(tile.scene, _due(tile, shared))


def _due(tile: Tile, shared: Sequence[Correction]) -> Sequence[Correction]:
    return shared if tile.corrections is None else tile.corrections


def corrected_series(
    series: Series,
    shared: Sequence[Correction],
    bands: Sequence[str],
    correct: Correct,
    compute: Compute,
) -> Series:
    """Fit each date's corrections, and give the series that is ready to compute `bands`."""
    inputs = series.summaries(bands).inputs
    tiles, fitted = [], list(series.info.fitted)
    notes: list[tuple[datetime.date, Sequence[str]]] = []
    for tile in series.tiles:
        before, steps = tile.scene, _due(tile, shared)
        own = [tile.names[band] for band in dict.fromkeys([*inputs, *series.date_spectral])]
        with concerning(tile.title):
            try:
                after = correct(before, steps, own)
            except InputError:
                if _has_clear_pixel(before, own, compute):
                    raise
                notes.append((tile.date, [Remark("Left out, since it has no clear pixel.")]))
                continue
        notes.append((tile.date, after.info.notes[len(before.info.notes) :]))
        for record in after.info.fitted[len(before.info.fitted) :]:
            fitted.append({"member": str(tile.date), **record})
        tiles.append(replace(tile, scene=after, corrections=None))
    with concerning(f"series '{series.info.name}'"):
        if not tiles:
            raise InputError("no date has a clear pixel. Check 'nodata' and the masks.")
        _require_same_units(tiles, series.date_spectral, compute)
    infos = [tile.scene.info for tile in tiles]
    sources = [*info.sources for info in (series.info, *infos)]
    info = series.info.but(
        *merged_notes(notes),
        units=shared_value(info.units for info in infos),
        fitted=tuple(fitted),
        sources=tuple(dict.fromkeys(sources)),
    )
    return series.remade(tiles, info, bands)


def _has_clear_pixel(scene: Scene, bands: Sequence[str], compute: Compute) -> bool:
    task = partial(_any_clear, scene, bands)
    return any(compute.map(task, scene.windows(compute, bands), "Looking for clear pixels"))


def _any_clear(scene: Scene, bands: Sequence[str], window: Window) -> bool:
    strips = scene.read_strips(window, bands)
    return any(np.isfinite(values).all(axis=0).any() for _, values in strips)


def _require_same_units(tiles: Sequence[Tile], spectral: Sequence[str], compute: Compute) -> None:
    """Refuse dates that state different units, or of which only some have been scaled."""
    stated = {tile.scene.info.units: tile for tile in tiles if tile.scene.info.units}
    if len(stated) > 1:
        kinds = [f"{tile.title} holds {units}" for units, tile in stated.items()]
        raise InputError(f"mixes units: {', and '.join(kinds)}. {_SAME_UNITS}")
    infos = [tile.scene.info for tile in tiles]
    if all(info.units for info in infos):
        return
    storage = {(info.dtype, bool(info.scaling), len(info.fitted)) for info in infos}
    if len(storage) == 1 and np.dtype(infos[0].dtype).kind != "f":
        return
    # Plain rasters do not say what they hold, so their values have to.
    levels = [(level, tile) for tile in tiles if (level := _level(tile, spectral, compute))]
    if not levels:
        return
    low, dim = min(levels, key=lambda pair: pair[0])
    high, bright = max(levels, key=lambda pair: pair[0])
    if low < _LARGEST_FRACTION and high > _LEAST_STORED * _LARGEST_FRACTION:
        raise InputError(
            f"mixes units: the values of {dim.title} reach about {low:.2g}, and those of "
            f"{bright.title} about {high:.0f}. {_SAME_UNITS}"
        )


def _level(tile: Tile, spectral: Sequence[str], compute: Compute) -> float | None:
    """Measure how high a date's values reach, on as few blocks as show any."""
    bands = [tile.names[band] for band in spectral]
    for across in 1, 3:
        rows, columns = probe_pixels(tile.scene.grid.shape, across, 1 << 12)
        with concerning(tile.title):
            values = np.abs(values_at(tile.scene, rows, columns, compute, bands))
        values = values[values > 0]
        if values.size:
            return float(np.percentile(values, 99))
    return None
