"""From the samples of one scene or many to a model, and to the folds that test it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from landclass._util.json_values import to_json
from landclass._util.memory import release_freed_memory
from landclass._util.notes import Remark
from landclass.classifiers import Auto
from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning, listing, plural
from landclass.features import Feature, pixel_planes
from landclass.legend import Legend
from landclass.models.learner import FittedFold, Learner
from landclass.models.mismatch import MismatchTest
from landclass.models.model import Model
from landclass.models.pooling import pooled
from landclass.models.predictor import Predictor
from landclass.models.samples import Samples, ignore_advice, loss_notes
from landclass.models.table import Table
from landclass.opening.sources import Recipe
from landclass.spatial import Spatial
from landclass.truth.footprint import Footprint, Ground
lazy from landclass.models.auto import AutoLearner, a_few_of

_MANY_VALUES = 1 << 20
_JUDGED_PLANES_OF_A_SERIES = 8


def make_learner(
    legend: Legend,
    features: Sequence[Feature],
    method: Any,
    spatial: Spatial,
    compute: Compute,
    series: bool = False,
) -> Learner:
    """Choose the way of learning that a config's `classifier` asks for."""
    if isinstance(method, Auto):
        return AutoLearner(legend, features, method, spatial, compute, series)
    return Learner(legend, features, method, spatial, compute)


@dataclass(eq=False)
class Training:
    """A model, with the samples that it was learned from."""

    model: Model
    learner: Learner
    #: By the name of their scene.
    samples: Mapping[str, Samples]
    #: The samples of all scenes, and each one's patch.
    table: Table
    patch: np.ndarray
    _folds: list[FittedFold] | None = None

    @property
    def grounds(self) -> list[Ground]:
        """The pixels that were trained on, scene by scene."""
        return [(own.pixels, own.placement) for own in self.samples.values()]

    @property
    def spectra(self) -> Table:
        """The table with only the planes that the checks of training data judge."""
        return self.table.only(_judged_planes(self.learner, list(self.samples.values())))

    def fit_folds(self, name: str) -> list[FittedFold]:
        """Give the folds as they test one scene's samples. They are fitted once for all scenes."""
        if self._folds is None:
            halo = max(own.halo for own in self.samples.values())
            self._folds = self.learner.fit_folds(self.table, halo + self.learner.reach)
        sizes = [len(own.pixels) for own in self.samples.values()]
        at = list(self.samples).index(name)
        start, end = sum(sizes[:at]), sum(sizes[: at + 1])
        return [
            FittedFold(rows[(rows >= start) & (rows < end)] - start, predictor)
            for rows, predictor in self._folds
        ]


def train(samples: Mapping[str, Samples], learner: Learner, recipe: Recipe) -> Training:
    """Fit a model to the samples of some scenes, which are given by name."""
    every, legend = list(samples.values()), learner.legend
    _require_same_periods(samples)
    table, patch = pooled(every)
    if table.values.size > _MANY_VALUES:
        release_freed_memory()  # or what reading has freed adds to the fit's peak
    with concerning(every[0].truth.name):
        predictor = learner.fit_model(table, max(own.halo for own in every))

    first_of_unit = np.unique(table.unit, return_index=True)[1]
    summary: dict[str, Any] = {
        "pixels": np.bincount(table.label, minlength=len(legend)).tolist(),
        "polygons": np.bincount(table.label[first_of_unit], minlength=len(legend)).tolist(),
        "dropped": to_json(_losses(every)),
    }
    probes = np.vstack([own.probe for own in every])
    origins = [*own.origins for own in every]
    planes = pixel_planes(learner.features)
    names = _judged_planes(learner, every)
    judged = None if names == planes else [planes.index(name) for name in names]
    mismatch_test = MismatchTest.learn(
        table.only(names).values, table.label, probes, origins, judged
    )
    model = Model(
        legend=legend,
        trained=predictor.classifier.classes_.tolist(),
        recipe=recipe,
        predictor=predictor,
        mismatch_test=mismatch_test,
        training=summary,
        notes=[*_sample_notes(every, legend, summary["pixels"]), *_fit_notes(predictor)],
        footprint=Footprint.of([(own.drawn, own.placement) for own in every]),
    )
    return Training(model, learner, samples, table, patch)


def _judged_planes(learner: Learner, every: Sequence[Samples]) -> list[str]:
    """Name the planes in which Gaussian classes stand in for the classifier.

    In all the planes of a series, a few polygons would resemble nothing but themselves.
    """
    planes, season = pixel_planes(learner.features), every[0].season
    if season is None or season.every is None:
        return planes
    return a_few_of(planes, _JUDGED_PLANES_OF_A_SERIES)


def _require_same_periods(samples: Mapping[str, Samples]) -> None:
    """Refuse to pool series in which ``t1``, ``t2`` and so on are other parts of the year."""
    periods = {
        name: f"{season.composite}s every {season.every} from {season.month:02}-{season.day:02}"
        for name, own in samples.items()
        if (season := own.season) and season.every
    }
    if len(set(periods.values())) > 1:
        described = (f"'{name}' has {own}" for name, own in periods.items())
        raise InputError(
            f"one model needs the same periods in every series, but {listing(described)}. Give "
            "them the same 'every' and 'composite', and 'dates' that start on the same day."
        )


def require_every_class(every: Sequence[Samples], legend: Legend) -> None:
    """Refuse a class that has no usable pixel in any scene of a pool."""
    truths = {id(own.truth): own.truth for own in every}.values()
    labelled = legend.positions({*truth.labels for truth in truths})
    empty = np.setdiff1d(labelled, np.concatenate([own.pixels.label for own in every]))
    if len(empty):
        raise InputError(
            f"{every[0].truth.name}: no scene has a usable pixel of "
            f"{listing(legend.names[at] for at in empty)}. {ignore_advice(legend, empty)}"
        )


def _losses(every: Sequence[Samples]) -> dict[str, np.ndarray]:
    """Count the labelled pixels of each class that were left out, by cause."""
    lost: dict[str, np.ndarray] = {}
    for own in every:
        for cause, counts in own.pixels.lost.items():
            lost[cause] = lost.get(cause, 0) + counts
    if len(every) > 1:
        del lost["outside"]  # what lies beyond one scene of a pool is another's
    return lost


def _sample_notes(every: Sequence[Samples], legend: Legend, pixels: Sequence[int]) -> list[str]:
    notes = list(dict.fromkeys(note for own in every for note in (*own.truth.notes, *own.notes)))
    if len(every) == 1:
        notes += loss_notes("training", every[0].pixels, legend.names)
    else:
        notes.append(Remark(f"Trained on {plural(sum(pixels), 'pixel')} from {len(every)} scenes."))
        notes += _unused_notes(every)
    unseen = [name for name, count in zip(legend.names, pixels) if not count]
    if unseen:
        notes.append(
            f"There are no training pixels of {listing(unseen)} here, so the map cannot show that."
        )
    return notes


def _unused_notes(every: Sequence[Samples]) -> list[str]:
    """Count the features of which no scene of a pool has a usable pixel."""
    unused = {id(own.truth): np.ones(len(own.truth.labels), bool) for own in every}
    for own in every:
        unused[id(own.truth)][own.pixels.feature] = False
    count = sum(int(features.sum()) for features in unused.values())
    if not count:
        return []
    return [f"Left out {plural(count, 'training feature')} with no usable pixel in any scene."]


def _fit_notes(predictor: Predictor) -> list[str]:
    notes, selection = list(predictor.classifier.notes_), predictor.selection
    if selection is None:
        return notes
    chosen = selection["chosen"]
    done = (
        f"'auto' blended trees, networks and Gaussian models. Those that see the context at "
        f"{' and '.join(f'{sigma:g}' for sigma in chosen['context'])} pixels have "
        f"{chosen['context_share']:.0%} of the weight. "
    )
    if selection["series"] and chosen["context_share"]:
        done = "'auto' blended trees and a linear discriminant, which see the context. "
    elif selection["series"]:
        done = (
            "'auto' blended trees and a linear discriminant. They see no context, since "
            "neighbouring pixels are hardly alike here. "
        )
    if not selection["calibrated_on"]:
        return [done + "No polygon could be held out, so its confidence is not calibrated.", *notes]
    held_out = plural(selection["calibrated_on"], "held-out polygon")
    return [Remark(f"{done}Its confidence is calibrated on {held_out} or points."), *notes]
