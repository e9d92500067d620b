"""Training features whose label looks wrong: by their pixels, or by the file's other fields."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from landclass.checks import Finding
from landclass.classifiers.covariance import Moments, moments
from landclass.errors import listing
from landclass.legend import as_label, label_key
from landclass.truth.reading import Truth

_MOST = 8
_MOST_FEATURES = 16
_SHRINKAGE = 0.1
# How much likelier another class must be for the mean pixel, in units of squared distance
_CLEAR_LEAD = 4.0


def mislabelled(
    values: np.ndarray,
    labels: np.ndarray,
    features: np.ndarray,
    ids: np.ndarray,
    names: Sequence[str],
    noun: str,
) -> list[Finding]:
    """Features that are unlike the rest of their class and like another; the plainest first.

    Each is set aside before the next is sought, since it distorts the class that it is in.
    """
    present, first, feature = np.unique(features, return_index=True, return_inverse=True)
    named = ids[present]
    own, shapes = labels[first], moments(_condensed(values), feature)
    kept, findings = np.ones(len(own), bool), []
    for _ in range(_MOST):
        lead, other = _leads(shapes, own, kept, len(names))
        worst = int(lead.argmax())
        if lead[worst] < _CLEAR_LEAD:
            break
        kept[worst] = False
        text = (
            f"The {noun} with feature id {named[worst]} is labelled '{names[own[worst]]}' but "
            f"looks like '{names[other[worst]]}', so check it on the image and relabel or remove "
            "it."
        )
        findings.append(Finding("mislabelled", text, (named[worst],)))
    return findings


def _condensed(values: np.ndarray) -> np.ndarray:
    """Standardised, on the leading principal axes."""
    standard = (values - values.mean(axis=0)) / values.std(axis=0)
    return standard @ np.linalg.eigh(standard.T @ standard)[1][:, -_MOST_FEATURES:]


def _leads(
    shapes: Moments, own: np.ndarray, kept: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each feature, the likeliest other class and its lead over the rest of the own class."""
    counts, means = shapes.counts, shapes.means
    within = shapes.covariances * ((counts - 1) / counts)[:, None, None]
    # Count, sum and sum of products in one matrix, so that a feature is taken out by subtraction.
    padded = np.c_[np.ones(len(means)), means]
    sums = padded[:, :, None] * padded[:, None] + np.pad(within, ((0, 0), (1, 0), (1, 0)))
    sums *= (kept * np.sqrt(counts))[:, None, None]  # no large polygon stands for its class alone
    totals = np.array([sums[own == at].sum(axis=0) for at in range(classes)])

    def gaussians(totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scaled = totals / np.maximum(totals[:, :1, :1], 1e-9)
        centres = scaled[:, 0, 1:]
        return centres, scaled[:, 1:, 1:] - centres[:, :, None] * centres[:, None]

    centres, spreads = gaussians(totals)
    members = np.bincount(own, kept, classes)
    pooled = np.average(spreads, 0, members) + 1e-6 * np.eye(means.shape[1])

    def costs(
        centres: np.ndarray, spreads: np.ndarray, pixels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean cost of a feature's pixels, and the squared distance of its mean."""
        weight = np.maximum(_SHRINKAGE, len(pooled) / (len(pooled) + pixels))[..., None, None]
        shrunk = (1 - weight) * spreads + weight * pooled
        inverse, gaps = np.linalg.inv(shrunk), means - centres
        squares = np.sum((inverse @ gaps[..., None])[..., 0] * gaps, axis=1)
        return squares + np.sum(inverse * within, axis=(1, 2)) + np.linalg.slogdet(shrunk)[
            1
        ], squares

    pixels = np.bincount(own, kept * counts, classes)
    others, squares = np.array([*map(costs, centres, spreads, pixels)]).transpose(1, 0, 2)
    every = np.arange(len(own))
    others[own, every], others[members == 0] = np.inf, np.inf
    at_home, strangeness = costs(*gaussians(totals[own] - sums), pixels[own] - kept * counts)
    other = others.argmin(axis=0)
    # A feature that is strange to every class is a new kind of ground, not a wrong label.
    lead = (at_home - others[other, every]) / np.maximum(squares[other, every] / len(pooled), 1)
    suspect = kept & (members[own] > 1) & (strangeness > len(pooled))
    return np.where(suspect, lead, -np.inf), other


def disagreeing_fields(truth: Truth) -> list[Finding]:
    """Fields that repeat the label, as a code or a name, on all but a few rows."""
    keys, findings = list(map(label_key, truth.labels)), []
    for field in truth.table.columns.drop(truth.field):
        column = truth.table[field]
        filled = column.notna().to_numpy()
        pairs = list(zip(keys, (label_key(as_label(value)) for value in column.tolist())))
        usual: dict[str, str] = {}
        for (key, value), _ in Counter(p for p, known in zip(pairs, filled) if known).most_common():
            usual.setdefault(key, value)
        values = set(usual.values())
        odd = filled & np.array([usual.get(key) != value for key, value in pairs])
        # A row with a value of its own is a finer class, not a slip.
        slips = odd & np.array([value in values for _, value in pairs])
        if len(values) == len(usual) > 1 and slips.any() and odd.sum() <= 0.2 * filled.sum():
            ids = tuple(truth.table.index[slips])
            text = (
                f"The fields '{truth.field}' and '{field}' disagree on feature id "
                f"{listing(ids, 8)}, so check which of the two is right there."
            )
            findings.append(Finding("fields", text, ids))
    return findings
