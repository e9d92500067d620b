"""Training patches whose label looks wrong: by their pixels, or by the file's other fields."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from landclass.checks import Finding
from landclass.checks.places import Row, in_system
from landclass.checks.shortlist import shortlisted
from landclass.classifiers.covariance import Moments, moments
from landclass.errors import plural
from landclass.legend import MAX_CLASSES, as_label, label_key
from landclass.truth.reading import Truth

_MOST_FINDINGS = 8
_MOST_FEATURES = 16
_SHRINKAGE = 0.1
# How much likelier another class must be for the mean pixel, in units of squared distance
_CLEAR_LEAD = 4.0
_MOST_DISAGREEING = 0.2  # of the rows; with more, a field is no copy of the label


def mislabelled(
    values: np.ndarray,
    labels: np.ndarray,
    patches: np.ndarray,
    locate: Callable[[int], Row],
    names: Sequence[str],
    noun: str,
) -> list[Finding]:
    """Report patches that are unlike the rest of their class and like another, clearest first.

    Each is set aside before the next is sought, since it distorts the class that it is in.

    Parameters
    ----------
    values : ndarray of shape (samples, features)
        The training samples.
    labels, patches : ndarray of shape (samples,)
        Each sample's class position, and the number of its patch.
    locate : callable
        It finds the row of the truth file that a patch's number stands for.
    names : sequence of str
        The classes' names.
    noun : str
        What the text calls a patch.
    """
    judged = shortlisted(values, labels, patches)
    if not judged.all():
        values, labels, patches = values[judged], labels[judged], patches[judged]
    present, first, patch = np.unique(patches, return_index=True, return_inverse=True)
    own = labels[first]
    shapes = moments(_condensed(values), patch)
    kept = np.ones(len(own), bool)
    findings = []
    for _ in range(_MOST_FINDINGS):
        lead, other = _leads(shapes, own, kept, len(names))
        worst = int(lead.argmax())
        if lead[worst] < _CLEAR_LEAD:
            break
        kept[worst] = False
        row = locate(present[worst])
        text = (
            f"The {noun} with {row.name} is labelled '{names[own[worst]]}' but looks like "
            f"'{names[other[worst]]}', so check it on the image and relabel or remove it. It is "
            f"in {row.place.file}, at {row.place.text}{in_system(row.place)}."
        )
        findings.append(Finding("mislabelled", text, (row.id,), (row.place,)))
    return findings


def _condensed(values: np.ndarray) -> np.ndarray:
    """Standardise the samples, and project them onto their leading principal axes."""
    standard = (values - values.mean(axis=0)) / values.std(axis=0)
    return standard @ np.linalg.eigh(standard.T @ standard)[1][:, -_MOST_FEATURES:]


def _leads(
    shapes: Moments, own: np.ndarray, kept: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each patch, how far the likeliest other class leads its own, and that class."""
    counts, means = shapes.counts, shapes.means
    within = shapes.covariances * ((counts - 1) / counts)[:, None, None]
    # Count, sum and sum of products in one matrix, so that a patch is taken out by subtraction.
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
        """Return the mean cost of each patch's pixels, and the squared distance of its mean."""
        weight = np.maximum(_SHRINKAGE, len(pooled) / (len(pooled) + pixels))[..., None, None]
        shrunk = (1 - weight) * spreads + weight * pooled
        inverse = np.linalg.inv(shrunk)
        gaps = means - centres
        squares = np.sum((inverse @ gaps[..., None])[..., 0] * gaps, axis=1)
        scatter = np.sum(inverse * within, axis=(1, 2))
        _, log_determinant = np.linalg.slogdet(shrunk)
        return squares + scatter + log_determinant, squares

    pixels = np.bincount(own, kept * counts, classes)
    others, squares = np.array([*map(costs, centres, spreads, pixels)]).transpose(1, 0, 2)
    every = np.arange(len(own))
    others[own, every] = np.inf
    others[members == 0] = np.inf
    # The own class is fitted without the patch itself.
    own_centres, own_spreads = gaussians(totals[own] - sums)
    at_home, own_distance = costs(own_centres, own_spreads, pixels[own] - kept * counts)
    other = others.argmin(axis=0)
    # A patch that is an outlier to every class is a new kind of ground, not a wrong label.
    lead = (at_home - others[other, every]) / np.maximum(squares[other, every] / len(pooled), 1)
    suspect = kept & (members[own] > 1) & (own_distance > len(pooled))
    return np.where(suspect, lead, -np.inf), other


def disagreeing_fields(truth: Truth, locate: Callable[[int], Row]) -> list[Finding]:
    """Report fields that repeat the label, as a code or a name, on all but a few rows.

    `locate` finds a row by its position in the truth.
    """
    key_of = cache(lambda text: label_key(as_label(text)))  # slow, and labels repeat
    keys = list(map(cache(label_key), truth.labels))
    findings = []
    for field in truth.table.columns.drop(truth.field):
        column = truth.table[field]
        filled = column.notna().to_numpy()
        texts = list(map(str, column.tolist()))
        if len(set(texts)) > max(len(texts) / 2, MAX_CLASSES):  # ids or measurements
            continue
        pairs = list(zip(keys, map(key_of, texts)))
        usual: dict[str, str] = {}
        counts = Counter(pair for pair, known in zip(pairs, filled) if known)
        for (key, value), _ in counts.most_common():
            usual.setdefault(key, value)
        values = set(usual.values())
        odd = filled & np.array([usual.get(key) != value for key, value in pairs])
        # A row with a value of its own is a finer class, not a slip.
        slips = odd & np.array([value in values for _, value in pairs])
        one_to_one = len(values) == len(usual) > 1
        if one_to_one and slips.any() and odd.sum() <= _MOST_DISAGREEING * filled.sum():
            rows = [locate(row) for row in np.flatnonzero(slips)[:_MOST_FINDINGS]]
            text = (
                f"The fields '{truth.field}' and '{field}' disagree on "
                f"{plural(int(slips.sum()), 'row')}, so check which of the two is right there: "
                f"{_listed(rows, int(slips.sum()))}."
            )
            ids, places = tuple(truth.table.index[slips]), tuple(row.place for row in rows)
            findings.append(Finding("fields", text, ids, places))
    return findings


def _listed(rows: Sequence[Row], count: int) -> str:
    """Name the first `rows` of `count`, each with its file and coordinates."""
    names = [
        f"{row.name} in {row.place.file}, at {row.place.text}{in_system(row.place)}" for row in rows
    ]
    if count > len(rows):
        names.append(f"and {count - len(rows):,} more")
    return "; ".join(names)
