"""The pixels that a land-cover product labels, and how a label raster gives way to test data."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
lazy from scipy.spatial import KDTree

from landclass.errors import NoPixels
from landclass.geometry.placement import Placement
from landclass.truth.pixels import LabelledPixels, label_pixels
from landclass.truth.rasters import block_name, thinned
from landclass.truth.reading import Truth

_AROUND = [(down, across) for down in (-1, 0, 1) for across in (-1, 0, 1) if down or across]


def product_pixels(truth: Truth, labels: np.ndarray, classes: int, erode: float) -> LabelledPixels:
    """Sample the truth's product on its scene. The parameters are those of `label_pixels`."""
    product = truth.product
    assert product is not None
    nodes = thinned(product.lattice())
    blocks, member = product.blocks_of(nodes)
    feature = truth.table.index.get_indexer([block_name(*block) for block in blocks])[member]
    wanted = feature >= 0  # not ignored
    nodes, feature = nodes.only(wanted), feature[wanted]
    pixels = LabelledPixels(
        row=nodes.row,
        column=nodes.column,
        label=labels[feature],
        feature=feature,
        patch=feature,
        unit=feature,
        step=nodes.step,
        classes=classes,
        lost={"outside": np.zeros(classes, int)},
    )
    if not erode:
        return pixels
    inner = np.ones(len(pixels), bool)
    for down, across in _AROUND:
        inner &= nodes.code == product.codes_at(
            nodes.row + erode * down, nodes.column + erode * across
        )
    return pixels.only(inner, "eroded")


def near_tests(
    pixels: LabelledPixels, tests: Sequence[Truth], placement: Placement, reach: float
) -> np.ndarray:
    """Tell which training pixels lie on test data or within `reach` pixels of it."""
    near = np.zeros(len(pixels), bool)
    places = np.column_stack([pixels.row, pixels.column])
    for test in tests:
        with suppress(NoPixels):  # it lies on another scene
            tested = label_pixels(test, np.zeros(len(test.labels), int), 1, placement)
            if not len(tested):
                continue
            # A thinned pixel stands for the ground up to the next one.
            margins = reach + (pixels.step - 1) + (tested.step.max() - 1)
            tree = KDTree(np.column_stack([tested.row, tested.column]), balanced_tree=False)
            gaps, _ = tree.query(places, p=np.inf, distance_upper_bound=margins.max(initial=0) + 1)
            near |= gaps <= margins
    return near
