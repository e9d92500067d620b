"""What is made of a series whose config gives neither `composite` nor `every`."""

import datetime
import itertools
import math
import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple

from landclass._util.notes import Remark
from landclass.errors import listing, plural
from landclass.scenes.scene import find_band
from landclass.series.season import Composite, Every

#: Periods times bands. Each plane costs time and memory at every pixel.
_MOST_PLANES = 150
_LEAST_PERIODS, _MOST_PERIODS = 4, 36
_SHORTEST_PERIOD = 5  # days
#: Up to so many bands are all summarised. Of more, NDVI stands for them.
_FEW_BANDS = 3
_PERCENTILES = "p10", "p25", "median", "p75", "p90"
_MOST_HARMONICS, _DATES_A_HARMONIC, _LEAST_DAYS_FOR_HARMONICS = 3, 6, 240


class Choice(NamedTuple):
    """The periods and their composite, and the features that follow the periods' bands."""

    every: Every | None
    composite: Composite
    #: Entries of `features`, as a config has them.
    features: list[Any]
    remark: Remark


def choose(dates: Sequence[datetime.date], bands: Sequence[str], summarise: bool = True) -> Choice:
    """Choose periods and temporal features for a series of these days and spectral bands.

    Without `summarise`, as when a config lists its own features, only the periods are chosen.

    Examples
    --------
    >>> import datetime
    >>> dates = [datetime.date(2021, 1, 1) + datetime.timedelta(16 * n) for n in range(23)]
    >>> str(choose(dates, ["ndvi", "evi"]).every)
    '16 days'
    """
    days = sorted(set(dates))
    span = (days[-1] - days[0]).days + 1
    every = _period(days, span, len(bands))

    summarised = list(bands)
    if len(bands) > _FEW_BANDS:
        has_ndvi = find_band("ndvi", bands) or (find_band("red", bands) and find_band("nir", bands))
        summarised = ["ndvi"] if has_ndvi else summarised[:: math.ceil(len(bands) / _FEW_BANDS)]
    features: list[Any] = []
    words = []
    if summarise and len(days) >= len(_PERCENTILES):
        features.append({"statistic": list(_PERCENTILES), "of": summarised})
        words.append("percentiles")
    harmonics = min(len(days) // _DATES_A_HARMONIC, _MOST_HARMONICS)
    if summarise and harmonics and span >= _LEAST_DAYS_FOR_HARMONICS:
        features.append({"harmonics": harmonics, "of": summarised})
        words.append(plural(harmonics, "harmonic"))

    summaries = f", with {' and '.join(words)} of {listing(summarised)}" if words else ""
    remark = Remark(
        f"The series is taken as medians every {every}{summaries}. To choose otherwise, set "
        "'composite', 'every' or 'features'."
    )
    return Choice(every, "median", features, remark)


def _period(days: Sequence[datetime.date], span: int, bands: int) -> Every:
    """Find the shortest multiple of the dates' usual gap that does not give too many planes."""
    gaps = [(later - earlier).days for earlier, later in itertools.pairwise(days)]
    cadence = statistics.median_low(gaps) if gaps else 1
    most = min(max(_MOST_PLANES // bands, _LEAST_PERIODS), _MOST_PERIODS)
    steps = math.ceil(max(span / most, _SHORTEST_PERIOD) / cadence)
    if len({day.day for day in days}) == 1 and 28 <= cadence <= 31:
        return Every(count=steps, unit="months")
    return Every(count=steps * cadence, unit="days")
