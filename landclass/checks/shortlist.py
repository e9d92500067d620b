"""Of very many patches, the few that are worth judging one by one."""

import numpy as np

from landclass.classifiers import MaximumLikelihood
from landclass.classifiers.base import thinned

MOST_PATCHES = 10_000
_FEWEST_OF_A_CLASS = 50
_SUSPECTS = 32


def shortlisted(values: np.ndarray, labels: np.ndarray, patches: np.ndarray) -> np.ndarray:
    """Choose the samples of the patches most like another class, and of a random share of all.

    The share stands for the classes. The arguments are those of `mislabelled`, and the result is
    a (samples,) bool array.
    """
    sizes = np.bincount(patches)
    present = np.flatnonzero(sizes)
    if len(present) <= MOST_PATCHES:
        return np.ones(len(patches), bool)
    own = np.zeros(len(sizes), int)
    own[patches] = labels
    own = own[present]
    most = np.maximum(np.bincount(own) * MOST_PATCHES // len(own), _FEWEST_OF_A_CLASS)
    chosen = np.zeros(len(sizes), bool)
    chosen[present[thinned(own, most, seed=0)]] = True
    gaussians = MaximumLikelihood().fit(values[chosen[patches]], labels[chosen[patches]])

    means = np.empty((values.shape[1], len(present)), np.float32)
    for feature, column in enumerate(values.T):
        means[feature] = np.bincount(patches, column)[present] / sizes[present]
    scores = gaussians.score_pixels(means, distance=True)
    strays = np.flatnonzero(scores.winner != own)
    leads = np.empty(len(strays))
    for start in range(0, len(strays), MOST_PATCHES):
        some = strays[start : start + MOST_PATCHES]
        at_home = gaussians.distance_to(means[:, some], own[some]) ** 2
        away = scores.distance[some] ** 2
        leads[start : start + MOST_PATCHES] = (at_home - away) / np.maximum(away / len(means), 1)
    chosen[present[strays[np.argsort(-leads, kind="stable")[:_SUSPECTS]]]] = True
    return chosen[patches]
