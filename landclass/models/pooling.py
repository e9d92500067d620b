"""Joining the samples of several scenes, so that the same ground counts once."""

from collections.abc import Sequence

import numpy as np
import shapely

from landclass.models.samples import Samples
from landclass.models.table import Table
from landclass.truth.units import linked, neighbouring_patches


def pooled(every: Sequence[Samples]) -> tuple[Table, np.ndarray]:
    """Join the tables of some scenes. Also returns each row's patch, numbered across them all."""
    if len(every) == 1:
        return every[0].table, every[0].pixels.patch
    place, patch = _shared_places(every), _shared_patches(every)
    unit = _shared_units(every, place, patch)
    return Table.joined([own.table for own in every], unit, place), patch


def _shared_places(every: Sequence[Samples]) -> np.ndarray:
    """Give each pooled pixel's row and column on the first scene's grid, extended over all."""
    grid, places = every[0].placement, []
    for number, own in enumerate(every):
        if own.placement.crs is None or grid.crs is None:  # taken to lie apart from all others
            places.append(own.table.place + (number << 21))
        else:
            columns, rows = grid.pixels_under(own.placement, own.pixels.column, own.pixels.row)
            places.append(np.column_stack([rows, columns]))
    return np.vstack(places)


def _shared_patches(every: Sequence[Samples]) -> np.ndarray:
    """Give each pooled pixel's patch. A polygon is one, in however many scenes or files it is."""
    numbers: dict[tuple[bytes, int], int] = {}
    parts: dict[int, np.ndarray] = {}
    patches = []
    for own in every:
        if id(own.truth) not in parts:
            parts[id(own.truth)] = shapely.get_parts(own.truth.shapes)
        present, first, patch = np.unique(own.pixels.patch, return_index=True, return_inverse=True)
        outlines = shapely.to_wkb(shapely.normalize(parts[id(own.truth)][present]))
        keys = zip(outlines, own.pixels.label[first])
        patches.append(np.array([numbers.setdefault(key, len(numbers)) for key in keys])[patch])
    return np.concatenate(patches)


def _shared_units(every: Sequence[Samples], place: np.ndarray, patch: np.ndarray) -> np.ndarray:
    """Give each pooled pixel's unit: patches are joined within each scene, and across scenes."""
    label = np.concatenate([own.pixels.label for own in every])
    first, second = neighbouring_patches(place[:, 0], place[:, 1], label, patch)
    ends = np.cumsum([len(own.pixels) for own in every])
    leaders = []  # for each pixel, the first patch of its unit in its own scene
    for own, patches in zip(every, np.split(patch, ends)):
        _, start, unit = np.unique(own.pixels.unit, return_index=True, return_inverse=True)
        leaders.append(patches[start][unit])
    return linked(np.r_[first, patch], np.r_[second, *leaders], patch.max() + 1)[patch]
