"""One model from many scenes, and the part of its training that each of them needs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from rasterio.crs import CRS

from landclass.batch.dispatch import Dispatcher
from landclass.batch.grounds import Grounds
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
from landclass.report.findings import judge_training
from landclass.truth.reading import Truth

_MOST_DRAWN = 5000  # samples of a class, for the pictures of a report


class FoldsNeeded(Exception):
    """A worker's scene turns out to need cross-validation, for which it was sent no folds."""


class Learned(NamedTuple):
    """What training a pool has given."""

    #: What all scenes' parts have in common.
    common: SceneTraining
    #: The folds, or why they cannot be fitted, which only the scenes that need them are to hear.
    folds: list[FittedFold] | InputError | None
    #: All of the training, if that was asked for. Its size grows with the batch.
    whole: Training | None


def train_pool(sampled: Mapping[str, Sampled], compute: Compute) -> Training:
    """Fit one model to the samples of all scenes."""
    if not sampled:
        raise InputError(
            "no scene of the batch has a usable training pixel. Check 'training' and its 'crs'."
        )
    first = next(iter(sampled.values()))
    samples = _with_placed_truth(sampled)
    require_every_class(list(samples.values()), first.learner.legend)
    return train(samples, replace(first.learner, compute=compute), first.recipe)


def learn(
    sampled: Mapping[str, Sampled],
    reported: Iterable[CRS | None],
    compute: Compute,
    *,
    with_folds: bool,
    keep_whole: bool,
) -> Learned:
    """Do all that needs the samples of every scene.

    `reported` holds the coordinate systems of the maps that get a report.
    """
    whole = train_pool(sampled, compute)
    judged = {crs: judge_training(whole, crs) for crs in reported}
    drawn = _evenly(whole.table.label) if judged else np.zeros(0, int)
    common = SceneTraining(
        model=whole.model,
        learner=replace(whole.learner),  # without the folds that it may remember
        samples={},
        table=_rows_of(whole.table, drawn),
        patch=whole.patch[drawn],
        drawn_spectra=_rows_of(whole.spectra, drawn),
        judged=judged,
    )
    return Learned(common, _fit_folds(whole) if with_folds else None, whole if keep_whole else None)


class Pool:
    """Trains the scenes of `sampled` as one, and gives each of `entries` the part that it needs.

    Parameters
    ----------
    reported
        As for `learn`.
    with_folds
        Whether some scene is known to need cross-validation.
    """

    def __init__(
        self,
        sampled: Mapping[str, Sampled],
        entries: Sequence[SceneConfig],
        reported: Iterable[CRS | None],
        with_folds: bool,
        dispatcher: Dispatcher,
    ) -> None:
        self._dispatcher = dispatcher
        self._learn = partial(learn, sampled, reported)
        has_objects = any(entry.objects for entry in entries)
        keep_whole = has_objects or not dispatcher.has_cluster
        job = partial(self._learn, with_folds=with_folds, keep_whole=keep_whole)
        common, folds, self._whole = dispatcher.on_cluster(job)
        self._common = common
        tables = common.table, common.spectra, common.patch
        dispatcher.share([common.model, common.learner, common.judged, *tables])
        if has_objects:
            dispatcher.share([self._whole])
        self._keep_folds(folds)

        self._own = {name: own.samples for name, own in sampled.items()}
        ends = np.cumsum([len(own.pixels) for own in self._own.values()]).tolist()
        self._spans = dict(zip(self._own, zip([0, *ends], ends)))
        self._grounds = None
        if any(entry.test for entry in entries):
            halo = max(own.halo for own in self._own.values())
            reach = halo + common.learner.reach + max(map(_further_reach, entries))
            self._grounds = Grounds([(s.pixels, s.placement) for s in self._own.values()], reach)

    def fit_folds(self) -> None:
        """Fit the folds, unless that was done."""
        if self._folds is not None:
            return
        if self._whole:
            self._keep_folds(_fit_folds(self._whole))
        else:
            job = partial(self._learn, with_folds=True, keep_whole=False)
            self._keep_folds(self._dispatcher.on_cluster(job).folds)

    def part_for(self, entry: SceneConfig, grid: Grid, travels: bool) -> Training:
        """Give what one scene needs. If that `travels`, it holds only the folds fitted so far."""
        if entry.objects:  # its folds keep objects whole, and so are fitted anew from all samples
            assert self._whole is not None
            return self._whole
        part = replace(self._common)
        if entry.test and self._grounds:
            part.nearby = self._grounds.near(Placement(grid))
        own = self._own.get(entry.name)
        if own is None:
            return part
        pixels, table = own.pixels, replace(own.table, surroundings=None)
        if not travels:
            part.own_folds = partial(self._folds_of, entry.name)
        elif isinstance(self._folds, list):
            part.own_folds = self._folds_of(entry.name).copy
        else:  # without folds, it has no use for its samples either
            part.own_folds = _ask_for_folds
            pixels, table = pixels.only(np.zeros(0, int)), _rows_of(table, np.zeros(0, int))
        slim = replace(own, pixels=pixels, drawn=pixels, table=table, probe=own.probe[:0])
        part.samples = {entry.name: slim}
        return part

    def _keep_folds(self, folds: list[FittedFold] | InputError | None) -> None:
        self._folds = folds
        if isinstance(folds, list):
            self._dispatcher.share([fold.predictor for fold in folds])

    def _folds_of(self, name: str) -> list[FittedFold]:
        self.fit_folds()
        if not isinstance(self._folds, list):
            raise InputError(str(self._folds))
        start, end = self._spans[name]
        return [
            FittedFold(rows[slice(*rows.searchsorted([start, end]))] - start, predictor)
            for rows, predictor in self._folds
        ]


def _fit_folds(whole: Training) -> list[FittedFold] | InputError:
    halo = max(own.halo for own in whole.samples.values())
    try:
        return whole.learner.fit_folds(whole.table, halo + whole.learner.reach)
    except InputError as error:
        return error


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
