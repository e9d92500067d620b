"""The mask that a first config proposes for a series."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from landclass.engine.compute import Compute
from landclass.scenes.probe import probe
from landclass.scenes.scene import Scene

_CLOUD_NAME = re.compile(r"(?i)(^|[^a-z])(clouds?(mask)?|cld|clm)([^a-z]|$)")
_RULES = {"scl": {"drop": [0, 1, 3, 8, 9, 10]}, "qa_pixel": {"bits": [0, 1, 2, 3, 4]}}


def cloud_mask(dates: Sequence[Scene], compute: Compute) -> dict[str, Any] | None:
    """Find the mask for some dates of a series, if they have a band that plainly marks clouds.

    That is a band of a known layout, or one named for clouds that holds only 0 and 1. One date
    alone cannot tell, since it may be all cloud.
    """
    for band in dates[0].bands:
        if not all(band in date.bands for date in dates):
            continue
        if band.lower() in _RULES:
            return {"band": band, **_RULES[band.lower()]}
        if _CLOUD_NAME.search(band):
            values = np.concatenate([probe(date, [band], compute) for date in dates])
            if np.isin(values[~np.isnan(values)], (0, 1)).all():
                return {"band": band, "drop": [1]}
    return None
