"""Choosing the pixels whose labels would teach a model most.

Candidates are drawn from all over a scene. Those that the model is least sure of, and those that
resemble no class, are each clustered, and every cluster gives its most typical place. So no two
places ask the same question, and none is a freak.
"""

import math
import warnings
from dataclasses import dataclass

import numpy as np
import shapely
lazy from sklearn.cluster import KMeans
lazy from sklearn.exceptions import ConvergenceWarning
lazy from threadpoolctl import threadpool_limits

from landclass.classifiers.base import spreads
from landclass.engine.compute import Compute
from landclass.features import FeatureScene, pixel_planes
from landclass.grid import Points, Shape
from landclass.models.model import Model
from landclass.scenes.probe import values_at
from landclass.truth.suggested import UNCERTAIN, UNLIKE

#: The least distance between two places, and from any truth, in pixels.
GAP = 3

_MOST_CANDIDATES, _LEAST_CANDIDATES = 20_000, 4_000
_MOST_VALUES = 2**23
_SQUARE, _CENTRE = 9, 4  # a candidate is read with its eight neighbours
# A pixel lies on an edge if its square varies so many times more than its class's lower quartile.
_ROUGHEST, _CALM = 6, 0.25
_SURE = 0.999  # a lead that leaves no doubt
_LEAST_SURE = 0.15  # the share of the candidates that counts as uncertain
_CHOICE = 10  # candidates for each place, at least
_MOST_UNLIKE = 0.25  # of the places
_SPACING = 0.2  # of the distance between places that would be spread evenly


@dataclass(frozen=True)
class Candidates:
    """Pixels that could be suggested. Every array has one entry or row for each."""

    #: (candidates, 2) columns and rows of their centres.
    places: np.ndarray
    #: Their standardised features.
    values: np.ndarray
    #: The lead of the likeliest class over the next, from 0 to 1, and the positions of those two.
    margin: np.ndarray
    rivals: np.ndarray
    is_unlike: np.ndarray
    #: The valid ground that they stand for, in pixels.
    ground: float


def find_candidates(
    features: FeatureScene,
    model: Model,
    truth: np.ndarray,
    reach: float,
    seed: int,
    compute: Compute,
) -> Candidates | None:
    """Judge random pixels that lie on no edge, and over `reach` pixels from the shapes of `truth`.

    `truth` is in columns and rows. Gives None if there is no such pixel.
    """
    shape, planes = features.grid.shape, len(features.bands)
    size = np.clip(_MOST_VALUES // (_SQUARE * planes), _LEAST_CANDIDATES, _MOST_CANDIDATES)
    rows, columns = _draw(shape, int(size), seed)
    if not len(rows):
        return None
    squares = _read_squares(features, rows, columns, compute)
    places = np.column_stack([columns, rows]) + 0.5
    usable = np.isfinite(squares).all(axis=(1, 2))
    ground = usable.mean() * shape[0] * shape[1]
    near, _ = shapely.STRtree(truth).query(shapely.points(places), "dwithin", reach)
    usable[near] = False
    if not usable.any():
        return None
    squares, places = squares[usable], places[usable]

    own = squares[..., [features.bands.index(name) for name in pixel_planes(features.asked)]]
    standard = own / spreads(own[:, _CENTRE], standardise=True)
    outliers = model.mismatch_test.outliers(own.reshape(-1, own.shape[2])).reshape(-1, _SQUARE)
    probabilities = _probabilities(model, squares[:, _CENTRE], own[:, _CENTRE])
    ranked = np.argsort(-probabilities, axis=1, kind="stable")[:, :2]
    first, second = np.take_along_axis(probabilities, ranked, axis=1).T
    is_unlike = outliers.sum(axis=1) == _SQUARE  # a lone outlier is noise, and no kind of ground
    inner = _off_edges(standard, np.where(is_unlike, -1, ranked[:, 0]))
    return Candidates(
        places=places[inner],
        values=standard[inner, _CENTRE].astype(float),
        margin=(first - second)[inner],
        rivals=model.positions[ranked[inner]],
        is_unlike=is_unlike[inner],
        ground=ground,
    )


def _off_edges(squares: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Tell which (pixels, 9, planes) squares are not much rougher than is usual for their kind.

    One limit for all would take a whole town for an edge, beside a calm sea.
    """
    roughness = squares.var(axis=1).sum(axis=1)
    inner = np.zeros(len(squares), bool)
    for kind in np.unique(kinds):
        own = kinds == kind
        inner[own] = roughness[own] <= _ROUGHEST * np.quantile(roughness[own], _CALM)
    return inner


def _by_doubt(candidates: Candidates) -> np.ndarray:
    """Order the candidates from the least sure, with a rare class getting more than its share."""
    turn = np.empty(len(candidates.margin))
    likeliest = candidates.rivals[:, 0]
    for position in np.unique(likeliest):
        own = np.flatnonzero(likeliest == position)
        own = own[np.argsort(candidates.margin[own], kind="stable")]
        turn[own] = np.arange(len(own)) / math.sqrt(len(own))
    # A class that is never in doubt needs no turn.
    return np.lexsort((turn, candidates.margin > _SURE))


def _draw(shape: Shape, size: int, seed: int) -> Points:
    """Draw distinct pixels at random, of those that have eight neighbours."""
    height, width = max(shape[0] - 2, 0), max(shape[1] - 2, 0)
    drawn = np.random.default_rng(seed).choice(height * width, min(size, height * width), False)
    rows, columns = np.divmod(drawn, max(width, 1))
    return rows + 1, columns + 1


def _read_squares(
    features: FeatureScene, rows: np.ndarray, columns: np.ndarray, compute: Compute
) -> np.ndarray:
    """Read (pixels, 9, planes) values: each pixel amid its neighbours."""
    down, across = np.indices((3, 3)).reshape(2, -1) - 1
    all_rows, all_columns = (rows[:, None] + down).ravel(), (columns[:, None] + across).ravel()
    return values_at(features, all_rows, all_columns, compute).reshape(len(rows), _SQUARE, -1)


def _probabilities(model: Model, planes: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Give (pixels, classes) probabilities. Plain Gaussians stand in for a method without any."""
    if model.classifier.has_probabilities:
        return model.predictor.score(planes.T, probabilities=True).probabilities.T
    test = model.mismatch_test
    return test.gaussians.predict_proba(own if test.judged is None else own[:, test.judged])


def choose_places(candidates: Candidates, count: int, seed: int) -> dict[int, str]:
    """Choose up to `count` candidates that are diverse and apart, each with its reason."""
    spacing = max(GAP, _SPACING * math.sqrt(candidates.ground / count))
    is_free = np.ones(len(candidates.places), bool)
    chosen: dict[int, str] = {}

    def take_first_free(wishes: np.ndarray, reason: str) -> None:
        free = wishes[is_free[wishes]]
        if len(free):
            chosen[int(free[0])] = reason
            gaps = np.linalg.norm(candidates.places - candidates.places[free[0]], axis=1)
            is_free[gaps < spacing] = False

    # The root gives a small unknown cover a place, and keeps a large one from taking them all.
    unlike = np.flatnonzero(candidates.is_unlike)
    share = min(math.sqrt(candidates.is_unlike.mean()), _MOST_UNLIKE)
    for group in _groups(candidates.values, unlike, math.ceil(share * count), seed):
        take_first_free(group, UNLIKE)

    by_doubt = _by_doubt(candidates)
    uncertain = by_doubt[: max(round(_LEAST_SURE * len(by_doubt)), _CHOICE * count)]
    for group in _groups(candidates.values, uncertain, count - len(chosen), seed):
        take_first_free(group, UNCERTAIN)
    for _ in range(count - len(chosen)):  # some groups lay wholly beside earlier places
        take_first_free(by_doubt, UNCERTAIN)
    return chosen


def _groups(values: np.ndarray, members: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
    """Cluster some rows of `values`: the largest group first, and in each the most typical row."""
    count = min(count, len(members))
    if not count:
        return []
    # On one thread, sums run in one order. Equal pixels may well leave some groups empty.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        fitted = KMeans(count, n_init=1, max_iter=30, random_state=seed).fit(values[members])
    distances = np.linalg.norm(values[members] - fitted.cluster_centers_[fitted.labels_], axis=1)
    order = np.argsort(distances, kind="stable")
    groups = [members[order][fitted.labels_[order] == at] for at in range(count)]
    return sorted(groups, key=len, reverse=True)
