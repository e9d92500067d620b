"""The figures of an assessment, with the features that hold the most errors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from rasterio.crs import CRS

from landclass.accuracy.assessment import measure
from landclass.geometry.placement import Placement
from landclass.legend import MapClass
from landclass.truth.pixels import LabelledPixels
from landclass.truth.reading import Truth

_MOST_ERRORS = 300
_NEARLY_ALL = 0.9  # a few of any scattered points touch


def accuracy_figures(
    truth: Truth,
    pixels: LabelledPixels,
    mapped: np.ndarray,
    classes: Sequence[MapClass],
    placement: Placement,
    crs: CRS | None = None,
    untested: Sequence[int] = (),
    inflation: float = 1,
) -> dict[str, Any]:
    """Measure mapped positions against labelled pixels, and locate the worst errors in `crs`."""
    wrong, names = mapped != pixels.label, [*(item.name for item in classes), "unclassified"]
    sizes, misses = np.bincount(pixels.feature), np.bincount(pixels.feature[wrong])
    worst = np.argsort(-misses, kind="stable")[: min(_MOST_ERRORS, np.count_nonzero(misses))]
    listed = np.flatnonzero(wrong & np.isin(pixels.feature, worst))
    errors = []
    for feature in worst:
        own = listed[pixels.feature[listed] == feature]
        middle = own[len(own) // 2 :][:1]
        x, y = placement.to_map(pixels.column[middle] + 0.5, pixels.row[middle] + 0.5, crs)
        errors.append(
            {
                "feature": str(truth.table.index[feature]),
                "reference": names[pixels.label[own[0]]],
                "mapped": names[np.bincount(mapped[own]).argmax()],
                "wrong": len(own),
                "pixels": sizes[feature],
                "x": x.item(),
                "y": y.item(),
            }
        )
    figures = measure(
        classes,
        mapped,
        pixels.label,
        pixels.unit,
        untested,
        weight=pixels.weight,
        inflation=inflation,
    )
    if not truth.is_point.all():
        return figures | {"unit": "polygon", "errors": errors, "kappa_variance": None}
    unit = "point" if figures["units"] >= _NEARLY_ALL * len(pixels) else "cluster"
    return figures | {"unit": unit, "errors": errors}
