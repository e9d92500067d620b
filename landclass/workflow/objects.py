"""The steps that the `objects` key adds: deciding each object, and writing `objects.gpkg`."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from landclass._util.notes import Remark
from landclass.engine.compute import Compute
from landclass.errors import InputError, listing, plural
from landclass.maps.classifying import Classified
from landclass.models.learner import FittedFold
from landclass.objects.base import Decision
from landclass.objects.holding_out import fit_object_folds, sample_objects
from landclass.objects.learning import Learned, decide_by_features
from landclass.objects.numbering import Renumbered
from landclass.objects.object_map import ObjectMap
from landclass.objects.parcel_table import check_columns, class_columns, write_parcels
from landclass.objects.parcels import Parcels, ParcelScene
from landclass.objects.segments import Segments
from landclass.objects.voting import vote
from landclass.workflow import steps


@dataclass(eq=False)
class Decided:
    """A scene's objects with their classes. Folds are fitted only when something asks for them."""

    fitted: steps.Fitted
    objects: ParcelScene | Renumbered
    decision: Decision
    #: What `decide: features` learned, or None for a vote.
    learned: Learned | None
    compute: Compute

    def paint(self, pixel_map: Classified) -> ObjectMap:
        """Give the map in which every object has its class."""
        return ObjectMap(pixel_map, self.objects, self.decision.shares)

    @cached_property
    def under_samples(self) -> np.ndarray:
        """The object under each row of the training table, or 0."""
        training = self.fitted.training
        if training is None:
            return np.zeros(0, np.int64)
        name = self.fitted.prepared.opened.scene.info.name
        return sample_objects(training, name, self.objects, self.compute)

    @cached_property
    def trained(self) -> np.ndarray:
        """Whether each object number holds a training pixel."""
        trained = np.zeros(self.objects.count + 1, bool)
        trained[self.under_samples] = True
        trained[0] = False
        return trained

    @cached_property
    def folds(self) -> list[FittedFold]:
        """The pixel model's folds over the whole training table. They keep each object whole."""
        assert self.fitted.training is not None
        return fit_object_folds(self.fitted.training, self.under_samples, self.compute)

    @cached_property
    def fold_votes(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each fold, the sorted numbers of the objects that it tests, and their shares."""
        features, classes = self.fitted.prepared.features, len(self.fitted.model.legend)
        votes = []
        for rows, predictor in self.folds:
            wanted = np.zeros(self.objects.count + 1, bool)
            wanted[self.under_samples[rows]] = True
            voted = vote(features, self.objects, predictor, wanted, classes, self.compute)
            votes.append((np.flatnonzero(wanted), voted.shares[wanted]))
        return votes

    @cached_property
    def held_out(self) -> np.ndarray:
        """The shares of each object by a model that never saw it, or NaN if there is none."""
        if self.learned:
            assert self.decision.held_out is not None
            return self.decision.held_out
        shares = self.decision.shares.copy()
        if self.trained.any():
            shares[self.trained] = np.nan
            for numbers, fold_shares in self.fold_votes:
                shares[numbers] = fold_shares
        return shares


def decide(fitted: steps.Fitted, compute: Compute) -> Decided:
    """Find a scene's parcels or segments, and give each its class shares."""
    opened, features, model = fitted.prepared.opened, fitted.prepared.features, fitted.model
    config = opened.method.objects
    assert config is not None
    objects: ParcelScene | Renumbered
    if opened.parcels:
        objects = ParcelScene(opened.parcels.placed, features, opened.parcels.sources)
    else:
        assert config.segments is not None
        objects = Renumbered(Segments(features.source, config.segments, compute), compute)

    if config.decide == "vote":
        every = np.ones(objects.count + 1, bool)
        decision = vote(features, objects, model.predictor, every, len(model.legend), compute)
        return Decided(fitted, objects, decision, None, compute)

    name = opened.scene.info.name
    if fitted.training is None or name not in fitted.training.samples:
        raise InputError(steps.NO_OBJECTS_TO_LEARN)
    samples, classifier = fitted.training.samples[name], opened.method.classifier
    learned = decide_by_features(
        objects, objects.count, features, samples, model.legend, classifier, True, compute
    )
    return Decided(fitted, objects, learned.decision, learned, compute)


def deliver(decided: Decided, folder: Path) -> tuple[dict[str, Any], list[str]]:
    """Write `objects.gpkg` if the objects are parcels. Return their summary, and notes."""
    parcels = decided.fitted.prepared.opened.parcels
    notes = list(decided.learned.notes) if decided.learned else []
    if parcels is None:
        count = decided.objects.count
        notes.append(Remark(f"The map gives one class to each of {plural(count, 'segment')}."))
        return {"kind": "segment", "count": count}, notes

    pixel_map = steps.classify(decided.fitted)
    columns = class_columns(parcels, pixel_map, decided.objects, decided.decision, decided.compute)
    statuses = _counts(columns["status"])
    summary = {"kind": "parcel", "count": decided.objects.count, "status": statuses}
    rows = f"objects.gpkg has {plural(decided.objects.count, 'parcel')}: {_in_words(statuses)}."
    notes += [*parcels.notes, Remark(rows) if "decided" in statuses else rows]
    if parcels.declared:
        model = decided.fitted.model
        columns |= check_columns(parcels, model.legend, model.trained, decided.held_out[1:])
        verdicts = _counts(columns["verdict"])
        summary |= {"declared": parcels.declared, "verdicts": verdicts}
        notes += _check_notes(decided, parcels, verdicts)
    if renamed := write_parcels(parcels, columns, folder / "objects.gpkg"):
        changes = listing(f"'{old}' is '{new}'" for old, new in renamed.items())
        notes.append(Remark(f"In objects.gpkg, the parcels' own {changes}."))
    return summary, notes


def _check_notes(decided: Decided, parcels: Parcels, verdicts: dict[str, int]) -> list[str]:
    checked = f"The class declared in '{parcels.declared}', by verdict: {_in_words(verdicts)}."
    if set(verdicts) == {"unchecked"}:
        names = listing(decided.fitted.model.legend.names, 8)
        return [f"{checked} Set 'declared' to a field that holds the map's classes ({names})."]
    notes: list[str] = [Remark(checked)]
    if decided.fitted.training is None:
        notes.append(
            "A saved model cannot hold a parcel out. If it was trained on these parcels, check "
            "them with 'training' in place of 'model'."
        )
    return notes


def _counts(values: np.ndarray) -> dict[str, int]:
    return dict(Counter(values.tolist()).most_common())


def _in_words(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())
