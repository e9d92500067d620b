"""Samples laid out for the kernel that finds the nearest ones."""

import math

import numpy as np

from landclass.classifiers import neighbours_kernel as kernel
from landclass.classifiers.lanes import aligned
from landclass.classifiers.neighbours_kernel import Rule, Scratch, Tree
from landclass.classifiers.simd import WIDTH

_ROUNDING = float(np.finfo(np.float32).eps) / 2
_TRIAL_PIXELS = 64
#: If a pixel scans more than this share of the leaves, a table of all distances is faster.
_MOST_SCANNED = 0.4
_FEWEST_TABLE_FEATURES = 12
_TABLE_VALUES = 1 << 22


class SampleIndex:
    """Finds the vote of a pixel's `k` nearest samples, in float32.

    The samples are turned to their principal axes. That keeps all distances, and lets boxes fit
    correlated bands closely.

    Parameters
    ----------
    X : (samples, features) float64
    labels : (samples,)
        Each sample's class, from 0 to ``classes - 1``.
    first_wins_ties
        Whether a tied vote goes to the first class. Otherwise it is left in doubt.
    """

    def __init__(
        self, X: np.ndarray, labels: np.ndarray, classes: int, k: int, first_wins_ties: bool
    ) -> None:
        count, features = X.shape
        self.k, self._classes = k, classes
        self._centre = X.mean(axis=0)
        centred = X - self._centre
        radius = np.abs(centred).max() or 1
        centred /= radius
        self._axes = np.linalg.eigh(centred.T @ centred).eigenvectors / radius
        turned = self._turned(X)
        order = _in_leaves(turned, np.arange(count))
        turned = turned[order]
        self._tree = _tree_of(turned)
        self._samples = None

        # Each share is three times the error of one distance, since two are compared. Rounding a
        # pixel z moves a squared distance d² by 4 u |z| d at most, which is below u (32 d² + z²/8).
        shares = 3 * _ROUNDING * np.array([features + 40, 1 / 8], np.float32)
        self._rule = Rule(labels[order].astype(np.uint16), first_wins_ties, *shares)
        if features >= _FEWEST_TABLE_FEATURES and self._scanned_share(turned) > _MOST_SCANNED:
            self._samples = _for_products(turned)
            # A product's error is a share of (|z| + |sample|)², which is below 5 (d² + z²).
            share = np.float32(3 * _ROUNDING * 5 * (features + 6))
            self._rule = self._rule._replace(distance_share=share, length_share=share)

    def vote(self, X: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Give the class of each of (n, features) float64 pixels, or `UNSURE`.

        The (classes, n) float32 `probabilities` are filled too, unless they are empty.
        """
        pixels, scratch = self._turned(X), self._scratch()
        winners = np.empty(len(pixels), np.uint16)
        if self._samples is None:
            kernel.vote_by_tree(pixels, self._tree, self._rule, scratch, winners, probabilities)
            return winners
        step = max(_TABLE_VALUES // self._samples.shape[1], 64)
        table = np.empty((min(step, len(pixels)), self._samples.shape[1]), np.float32)
        for start in range(0, len(pixels), step):
            part = slice(start, start + step)
            own, shares = pixels[part], probabilities[:, part].copy()
            with np.errstate(over="ignore", invalid="ignore"):  # such a pixel is left in doubt
                terms = np.c_[own, np.ones_like(own[:, 0]), np.sum(own * own, axis=1)]
                np.matmul(terms, self._samples, out=table[: len(own)])
            kernel.vote_by_table(own, table, self._rule, scratch, winners[part], shares)
            probabilities[:, part] = shares
        return winners

    def _turned(self, X: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            return ((X - self._centre) @ self._axes).astype(np.float32, order="C")

    def _scratch(self) -> Scratch:
        samples = len(self._rule.labels)
        return Scratch(
            nearest=np.empty(self.k, np.float32),
            squares=np.empty(samples, np.float32),
            candidates=np.empty(samples, np.uint32),
            lanes=aligned(np.zeros(WIDTH)),
            branch_gaps=aligned(np.zeros(len(self._tree.branch_boxes) * WIDTH)),
            votes=np.empty((2, self._classes), np.int32),
        )

    def _scanned_share(self, samples: np.ndarray) -> float:
        """Try the tree on some of the samples, and give the share of leaves that each scans."""
        pixels = samples[:: math.ceil(len(samples) / _TRIAL_PIXELS)].copy()
        results = np.empty(len(pixels), np.uint16), np.empty((0, len(pixels)), np.float32)
        # One neighbour more, since each finds itself
        scratch = self._scratch()._replace(nearest=np.empty(self.k + 1, np.float32))
        scanned = kernel.vote_by_tree(pixels, self._tree, self._rule, scratch, *results)
        return scanned / (len(pixels) * len(self._tree.leaves))


def _in_leaves(samples: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Order some rows as a k-d tree does, with every cut between whole leaves or branches."""
    if len(rows) <= WIDTH:
        return rows
    spread = samples[rows[:: math.ceil(len(rows) / 1000)]].var(axis=0)
    unit = WIDTH**2 if len(rows) > WIDTH**2 else WIDTH
    cut = math.ceil(len(rows) / unit) // 2 * unit
    rows = rows[np.argpartition(samples[rows, spread.argmax()], cut)]
    return np.concatenate([_in_leaves(samples, rows[:cut]), _in_leaves(samples, rows[cut:])])


def _tree_of(samples: np.ndarray) -> Tree:
    """Lay out (samples, features) that are in the order of the leaves."""

    def boxes(size: int) -> np.ndarray:
        starts = np.arange(0, len(samples), size)
        ends = np.minimum.reduceat(samples, starts), np.maximum.reduceat(samples, starts)
        return _in_packs(np.stack(ends, axis=-1))

    return Tree(_in_packs(samples), boxes(WIDTH), boxes(WIDTH**2))


def _in_packs(rows: np.ndarray) -> np.ndarray:
    """Turn (n, ...) into (packs, ..., WIDTH), with infinity in the lanes that are left over."""
    padding = np.full((-len(rows) % WIDTH, *rows.shape[1:]), np.inf, np.float32)
    packs = np.concatenate([rows, padding]).reshape(-1, WIDTH, *rows.shape[1:])
    return aligned(np.moveaxis(packs, 1, -1))


def _for_products(samples: np.ndarray) -> np.ndarray:
    """Make the matrix that turns a row of (pixel, 1, |pixel|²) into its squared distances."""
    lengths = np.sum(samples.astype(np.float64) ** 2, axis=1)
    matrix = np.vstack([-2 * samples.T, lengths, np.ones(len(samples))], dtype=np.float32)
    padding = np.zeros((len(matrix), -len(samples) % WIDTH), np.float32)
    padding[-2] = 2 * kernel.FAR
    return np.hstack([matrix, padding])
