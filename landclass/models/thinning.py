"""Fewer samples, for a method whose features are expensive and that learns from a few thousand."""

from dataclasses import replace

import numpy as np

from landclass.classifiers.base import thinned
from landclass.errors import plural
from landclass.truth.pixels import LabelledPixels, lattice_steps

MOST_SAMPLES = 250_000
_FEWEST_OF_A_CLASS = 2000  # patches
_LEAST_ON_A_LATTICE = 16  # pixels a patch: a lattice might miss a smaller one


def fewer(pixels: LabelledPixels) -> tuple[LabelledPixels, tuple[str, ...]]:
    """Keep about `MOST_SAMPLES` pixels. Also returns any note that their `step` does not give.

    Large patches are read on a coarser lattice. Of very many small ones, each class keeps a share.
    """
    if len(pixels) <= MOST_SAMPLES:
        return pixels, ()
    _, first, patch, sizes = np.unique(
        pixels.patch, return_index=True, return_inverse=True, return_counts=True
    )
    if len(sizes) * _LEAST_ON_A_LATTICE <= MOST_SAMPLES:
        step = pixels.step * lattice_steps(sizes, MOST_SAMPLES)[patch]
        on_lattice = (pixels.row % step == 0) & (pixels.column % step == 0)
        return replace(pixels, step=step).only(on_lattice), ()

    labels = pixels.label[first]
    most = np.maximum(np.bincount(labels) * MOST_SAMPLES // len(pixels), _FEWEST_OF_A_CLASS)
    is_kept = np.zeros(len(sizes), bool)
    is_kept[thinned(labels, most, seed=0)] = True
    kept = pixels.only(is_kept[patch])
    if len(kept) == len(pixels):
        return pixels, ()
    note = (
        f"'auto' was trained and cross-validated on {len(kept):,} of "
        f"{plural(len(pixels), 'training pixel')}: a random share of each class."
    )
    return kept, (note,)
