"""One model from many scenes, and the part of its training that each of them needs."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import shapely
from rasterio.crs import CRS

from landclass.batch.jobs import Sampled
from landclass.config.schema import SceneConfig
from landclass.engine.compute import Compute
from landclass.errors import InputError
from landclass.geometry.placement import Placement
from landclass.grid import Grid
from landclass.models.learner import FittedFold
from landclass.models.samples import Samples
from landclass.models.scene_training import SceneTraining
from landclass.models.table import Table
from landclass.models.training import Training, require_every_class, train
from landclass.report.findings import _of_training
from landclass.truth.footprint import Ground
from landclass.truth.reading import Truth
from landclass.truth.shape_index import ShapeIndex

_MOST_DRAWN = 5000  # samples of a class, for the pictures of a report
_SLACK_PIXELS = 2


class FoldsNeeded(Exception):
    """A worker's scene turns out to need cross-validation, for which it was sent no folds."""


class Pool:
    """A model from all scenes' samples.

    Attributes
    ----------
    training
        The whole of it, whose size grows with the batch.
    """

    def __init__(self, sampled: Mapping[str, Sampled], compute: Compute) -> None:
        if not sampled:
            raise InputError(
                "no scene of the batch has a usable training pixel. Check 'training' and its 'crs'."
            )
        first = next(iter(sampled.values()))
        learner = replace(first.learner, compute=compute)
        samples = _with_placed_truth(sampled)
        require_every_class(list(samples.values()), learner.legend)
        self.training = train(samples, learner, first.recipe)

        self._own = {name: own.samples for name, own in sampled.items()}
        ends = np.cumsum([len(own.pixels) for own in samples.values()]).tolist()
        self._spans = dict(zip(samples, zip([0, *ends], ends)))
        self._halo = max(own.halo for own in samples.values())
        self._common: SceneTraining | None = None
        self._grounds: _Grounds | None = None
        self._folds: list[FittedFold] | InputError | None = None

    def common_parts(self, entries: list[SceneConfig], reported: Iterable[CRS | None]) -> list[Any]:
        """Work out what these scenes' parts have in common, and list it for sharing.

        `reported` holds the coordinate systems of the maps that get a report.
        """
        whole = self.training
        judged = {crs: _of_training(whole, crs) for crs in reported}
        drawn = _evenly(whole.table.label) if judged else np.zeros(0, int)
        tables = _rows_of(whole.table, drawn), _rows_of(whole.spectra, drawn)
        learner = replace(whole.learner)  # without the folds that it may remember
        self._common = SceneTraining(
            whole.model, learner, {}, tables[0], whole.patch[drawn], None, tables[1], judged
        )
        parts = [whole.model, learner, *tables, self._common.patch, judged]
        if any(entry.test for entry in entries):
            reach = self._halo + whole.learner.reach + max(map(_further_reach, entries))
            self._grounds = _Grounds(whole.grounds, reach)
        if any(entry.objects for entry in entries):
            parts.append(whole)
        return parts

    def fit_folds(self) -> list[Any]:
        """Fit the folds, unless that was done. Returns the new predictors, for sharing."""
        if self._folds is not None:
            return []
        whole = self.training
        try:
            self._folds = whole.learner.fit_folds(whole.table, self._halo + whole.learner.reach)
        except InputError as error:  # which only the scenes that need the folds are to hear of
            self._folds = error
            return []
        return [fold.predictor for fold in self._folds]

    def part_for(self, entry: SceneConfig, grid: Grid, travels: bool) -> Training:
        """Give what one scene needs. If that `travels`, it holds only the folds fitted so far."""
        assert self._common is not None
        if entry.objects:  # its folds keep objects whole, and so are fitted anew from all samples
            return self.training
        part = replace(self._common)
        if entry.test and self._grounds:
            part.nearby = self._grounds.near(Placement(grid))
        if own := self._own.get(entry.name):
            table = replace(own.table, surroundings=None)
            slim = replace(own, table=table, probe=own.probe[:0], drawn=own.pixels)
            part.samples = {entry.name: slim}
            if not travels:
                part.own_folds = partial(self._folds_of, entry.name)
            elif isinstance(self._folds, list):
                part.own_folds = self._folds_of(entry.name).copy
            else:
                part.own_folds = _ask_for_folds
        return part

    def _folds_of(self, name: str) -> list[FittedFold]:
        self.fit_folds()
        if not isinstance(self._folds, list):
            raise InputError(str(self._folds))
        start, end = self._spans[name]
        return [
            FittedFold(rows[slice(*rows.searchsorted([start, end]))] - start, predictor)
            for rows, predictor in self._folds
        ]


def unit_mismatches(sampled: Mapping[str, Sampled]) -> dict[str, str]:
    """Say of each scene that holds other units than an earlier one why it cannot join the pool."""
    first: dict[int, tuple[str, str]] = {}  # by member of a stack: its units, and their scene
    errors = {}
    for name, own in sampled.items():
        origins = enumerate(own.samples.origins)
        stated = {member: origin["units"] for member, origin in origins if origin["units"]}
        for member, units in stated.items():
            theirs, other = first.get(member, (units, name))
            if units != theirs:
                errors[name] = (
                    f"it holds {units}, but scene '{other}' holds {theirs}, so the two cannot "
                    "train one model. Add the corrections 'toa' and 'dos1'."
                )
        if name not in errors:
            first = {member: (units, name) for member, units in stated.items()} | first
    return errors


def _with_placed_truth(sampled: Mapping[str, Sampled]) -> dict[str, Samples]:
    """Give the samples of each truth one copy of it, as it was placed on their scenes."""
    placed: dict[Truth, Truth] = {}
    samples = {}
    for name, own in sampled.items():
        truth = own.samples.truth
        if truth not in placed:
            placed[truth] = replace(truth, crs=own.crs, notes=own.notes)
        samples[name] = replace(own.samples, truth=placed[truth])
    return samples


def _ask_for_folds() -> list[FittedFold]:
    raise FoldsNeeded


def _further_reach(entry: SceneConfig) -> float:
    """Count the pixels by which a scene's own settings may widen the gap to its test data."""
    steps = list(entry.corrections or ())
    for member in entry.members().values():
        steps += member.corrections or ()
    buffer = entry.test.buffer if entry.test else None
    return sum(getattr(step, "halo", 0) for step in steps) + (buffer or 0)


def _evenly(labels: np.ndarray) -> np.ndarray:
    """Choose rows from all over a table: of each class all, or `_MOST_DRAWN`."""
    chosen = []
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        count = min(len(rows), _MOST_DRAWN)
        chosen.append(rows[np.arange(count) * len(rows) // count])
    return np.sort(np.concatenate(chosen))


def _rows_of(table: Table, rows: np.ndarray) -> Table:
    columns = table.values, table.label, table.part, table.unit, table.place
    return Table(table.planes, *(column[rows] for column in columns))


class _Grounds:
    """The training pixels of a pool's scenes, by where they lie. `reach` is in their pixels."""

    def __init__(self, grounds: list[Ground], reach: float) -> None:
        by_crs: dict[Any, dict[Any, Ground]] = defaultdict(dict)
        self._anywhere = []
        for pixels, placement in grounds:
            if placement.control:  # a fit says nothing far from its points
                self._anywhere.append((pixels, placement))
                continue
            # The years of one place often have the very same ground.
            content = np.array([pixels.row, pixels.column, pixels.label, pixels.patch, pixels.step])
            key = placement.grid, hashlib.sha256(content).digest()
            by_crs[placement.crs].setdefault(key, (pixels, placement))
        self._groups = []
        for crs, group in by_crs.items():
            members = list(group.values())
            outlines = np.array([_outline(ground, reach) for ground in members])
            self._groups.append((crs, members, ShapeIndex(outlines)))

    def near(self, placement: Placement) -> list[Ground]:
        """List the grounds that may be within reach of a map."""
        found = list(self._anywhere)
        for crs, members, index in self._groups:
            found += [members[at] for at in index.near(placement, crs)]
        return found


def _outline(ground: Ground, reach: float) -> shapely.Geometry:
    """Draw a rectangle on the map that holds some pixels and all within their reach."""
    pixels, placement = ground
    margin = reach + pixels.step.max() + _SLACK_PIXELS
    columns = pixels.column.min() - margin, pixels.column.max() + margin
    rows = pixels.row.min() - margin, pixels.row.max() + margin
    x, y = placement.to_map(*np.meshgrid(columns, rows))
    return shapely.box(x.min(), y.min(), x.max(), y.max())
