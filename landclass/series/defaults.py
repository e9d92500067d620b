"""What is made of a series whose config gives neither `composite` nor `every`."""

import datetime
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from landclass._util.notes import Remark
from landclass.scenes.scene import find_band
from landclass.series.season import Composite, Every

_MOST_PERIODS = 6
_LEAST_DATES_A_PERIOD = 2


class Choice(NamedTuple):
    """The periods and their composite, and the features that follow the periods' bands."""

    every: Every | None
    composite: Composite
    #: Entries of `features`, as a config has them.
    features: list[Any]
    remark: Remark


def choose(dates: Sequence[datetime.date], bands: Sequence[str]) -> Choice:
    """Choose periods and temporal features for a series of these days and spectral bands."""
    days = (max(dates) - min(dates)).days + 1
    periods = max(min(len(dates) // _LEAST_DATES_A_PERIOD, _MOST_PERIODS), 1)
    every = Every(count=math.ceil(days / periods), unit="days")
    has_ndvi = find_band("ndvi", bands) or (find_band("red", bands) and find_band("nir", bands))
    of = "ndvi" if has_ndvi else bands[0]
    features = [{"statistic": ["p10", "median", "p90"], "of": of}, {"harmonics": 2, "of": of}]
    remark = Remark(
        f"The series is taken as medians every {every}, with percentiles and two harmonics of "
        f"{of}. To choose otherwise, set 'composite', 'every' or 'features'."
    )
    return Choice(every, "median", features, remark)
