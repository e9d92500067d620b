"""`method: auto`: choosing a Gaussian model and its smoothing on held-out training polygons."""

import itertools
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from landclass.classifiers import Auto, MaximumLikelihood
from landclass.classifiers.base import thinned
from landclass.classifiers.priors import prior_shares
from landclass.engine.compute import Compute
from landclass.features import outputs_of
from landclass.models.folds import ALWAYS_TRAINED, assign_folds
from landclass.models.learner import Learner
from landclass.models.predictor import Predictor
from landclass.models.table import RADIUS, Surroundings, Table
from landclass.spatial import Spatial

# Each from the simplest on
MODELS = tuple(itertools.product((1, 2, 4, 8), (None, 0.2, 0.5)))  # subclasses and shrinkage
PRIORS: Any = "equal", "root", "samples"
SIGMAS = 0.0, 1.0, 2.0, 3.0
_MOST_WORK = 300_000  # subclasses x classes x features², past two subclasses
_PIXELS_A_CLASS = 1500
_RECALL_WEIGHT = 0.2
_NOISE = 0.5  # standard errors of a gain
_LEAST_GAIN = 0.001
_KEPT_RECALL = 0.5  # of what the textbook rule finds of a class


class Choice(NamedTuple):
    subclasses: int
    shrinkage: float | None
    priors: Any
    smooth: float


class AutoLearner(Learner):
    """Learns by first choosing a Gaussian model and its smoothing on held-out polygons."""

    needs_surroundings = True

    @property
    def reach(self) -> int:
        if self.spatial.smooth is None:
            return self.spatial.window_reach + RADIUS
        return self.spatial.window_reach

    def _fit(self, table: Table, rows: np.ndarray) -> Predictor:
        plain = Learner(self.legend, self.features, self.classifier, self.spatial, self.compute)
        chosen, record = select(plain, self.classifier, table, rows)
        return replace(chosen.fit(table, rows), selection=record)


def select(
    learner: Learner, auto: Auto, table: Table, rows: np.ndarray
) -> tuple[Learner, dict[str, Any]]:
    """The learner to fit to `rows`, and a record of the choice. No other row's label is seen."""
    near, fixed = table.surroundings, learner.spatial.smooth
    assert near is not None
    fold = np.full(len(table.label), ALWAYS_TRAINED)
    fold[rows] = assign_folds(table.label[rows], table.unit[rows], seed=auto.seed)
    # A class of one polygon is tried on its own pixels, only to see that it is not wiped out.
    targets = np.flatnonzero(np.isin(near.rows, rows))
    targets = targets[np.argsort(fold[near.rows[targets]], kind="stable")]
    choosing = bool((fold[near.rows] != ALWAYS_TRAINED).any())
    sigmas = SIGMAS if fixed is None else (fixed,)
    work = len(np.unique(table.part[rows])) * len(outputs_of(learner.features)) ** 2
    models = [model for model in MODELS if model[0] <= max(_MOST_WORK // work, 2)]
    choices = [
        Choice(*model, *rest) for model in models for rest in itertools.product(PRIORS, sigmas)
    ]
    best, scores = 0, None
    if choosing:
        held = fold[near.rows[targets]].clip(0)
        folds = [
            (rows[fold[rows] != number], targets[held == number]) for number in np.unique(held)
        ]
        local = Compute(learner.compute.workers, progress=learner.compute.progress)
        right = np.hstack(
            local.map(
                partial(_try_all, learner, table, models, sigmas, auto.seed),
                folds,
                "Choosing a model",
            )
        )
        tested = near.rows[targets]
        best, scores = _pick(
            choices, right, table.label[tested], table.unit[tested], near.weights[targets]
        )
    settings = choices[best]._asdict()
    record = {
        "chosen": dict(settings),
        "candidates": len(choices) * choosing,
        # Optimistic, since the choice was made on them: they are no accuracy figures.
        "selection_scores": scores,
    }
    spatial = replace(learner.spatial, smooth=settings.pop("smooth"))
    return replace(
        learner, classifier=MaximumLikelihood(**settings, reject=auto.reject), spatial=spatial
    ), record


def _try_all(
    learner: Learner,
    table: Table,
    models: list[Any],
    sigmas: tuple[float, ...],
    seed: int,
    fold: tuple[np.ndarray, np.ndarray],
) -> np.ndarray:
    """(choices, targets): whether each choice, fitted to the fold, gets each target right."""
    (rows, targets), near = fold, table.surroundings
    assert near is not None
    counts = np.bincount(table.part[rows])
    counts = counts[counts > 0]
    few = rows[thinned(table.part[rows], np.full(len(learner.legend.parts), _PIXELS_A_CLASS), seed)]
    planes, smoothing = _smoothing(near, targets, sigmas)
    truth, grown = table.label[near.rows[targets]], {}  # type: ignore[var-annotated]
    right = {}
    for subclasses, shrinkage in models[::-1]:
        candidate = MaximumLikelihood(subclasses=subclasses, shrinkage=shrinkage)
        candidate.grown = grown
        predictor = replace(learner, classifier=candidate).fit(table, few)
        whole, classes = predictor.classifier.whole_, predictor.classifier.classes_
        # Fitted with equal priors; other priors only rescale the probabilities.
        equal = np.ascontiguousarray(predictor.score(planes, True).probabilities.T) + np.float32(
            1e-20
        )
        for priors in PRIORS:
            scale = (
                np.bincount(whole, prior_shares(priors, counts, ())) / np.bincount(whole)
            ).astype(np.float32)
            smoothed = smoothing @ (equal / (equal @ scale)[:, None]) * scale
            right[subclasses, shrinkage, priors] = (
                classes[smoothed.argmax(axis=1)].reshape(len(sigmas), -1) == truth
            )
    return np.vstack([right[*model, priors] for model in models for priors in PRIORS])


def _smoothing(
    near: Surroundings, targets: np.ndarray, sigmas: tuple[float, ...]
) -> tuple[np.ndarray, Any]:
    """The (planes, pixels) around the targets, and the (sigmas x targets, pixels) weights."""
    squares = near.squares[targets]
    used = np.zeros(len(near.values), bool)
    used[squares[squares >= 0]] = True
    columns, blocks = (used.cumsum() - 1)[squares], []
    for sigma in sigmas:
        line = np.pad(Spatial(smooth=sigma).weights, RADIUS)
        line = line[len(line) // 2 - RADIUS :][: 2 * RADIUS + 1]
        weights = np.outer(line, line).ravel() * (squares >= 0)
        at = weights.nonzero()
        blocks.append(csr_array((weights[at], (at[0], columns[at])), (len(targets), used.sum())))
    return np.ascontiguousarray(near.values[used].T), vstack(blocks, "csr")


def _pick(
    choices: list[Choice],
    right: np.ndarray,
    label: np.ndarray,
    unit: np.ndarray,
    weights: np.ndarray,
) -> tuple[int, dict[str, float]]:
    """The simplest choice whose score is within noise of the best that spares every class."""
    _, first, unit = np.unique(unit, return_index=True, return_inverse=True)
    owner = np.unique(label[first], return_inverse=True)[1]
    sizes = np.bincount(unit, weights)
    shares = right @ csr_array((weights / sizes[unit], (np.arange(len(unit)), unit)))  # by unit

    within_class = sizes / np.bincount(owner, sizes)[owner]
    recall = shares @ csr_array((within_class, (np.arange(len(owner)), owner)))
    worth = (
        1 - _RECALL_WEIGHT
    ) * sizes / sizes.sum() + _RECALL_WEIGHT * within_class / recall.shape[1]
    worth *= np.bincount(owner)[owner] > 1
    worth /= worth.sum() or 1
    scores = shares @ worth
    sparing = (recall >= _KEPT_RECALL * recall[0] * (recall[0] >= 0.2)).all(axis=1)
    top = int(np.where(sparing, scores, -1).argmax())
    gaps = shares[top] - shares
    noise = np.sqrt((gaps - (gaps @ worth)[:, None]) ** 2 @ worth**2)
    close = np.flatnonzero(
        sparing & (scores[top] - scores <= np.maximum(_NOISE * noise, _LEAST_GAIN))
    )
    best = int(min(close, key=lambda at: (_complexity(choices[at]), -scores[at])))
    return best, {"chosen": scores[best], "best": scores[top], "textbook": scores[0]}


def _complexity(choice: Choice) -> tuple[int, bool]:
    """Shrinkage and priors add no parameters, and cost no time."""
    return choice.subclasses, choice.smooth > 0
