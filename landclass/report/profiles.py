"""Pictures of each class's profile through the year."""

import datetime
import re
from collections.abc import Mapping, Sequence

import numpy as np

from landclass.report.line_charts import MOST_LINES, Lines, line_chart
from landclass.report.spectra import Groups
from landclass.scenes.scene import find_band

_MOST_PROFILES = 4
_MOST_LARGE_PROFILES = 2  # with a plot for each class

#: For each class, the (samples, periods) values of one band.
type Courses = list[np.ndarray]


def profiles(
    groups: Groups, features: Sequence[str], starts: Sequence[datetime.date]
) -> list[tuple[str, bytes]]:
    """Draw the classes through the periods, in NDVI and in the bands that separate them best.

    `starts` has the first day of each period. Returns each band's name with its PNG, or nothing
    if the features hold no band in two periods.
    """
    columns = _columns_by_band(features)
    courses = {
        band: [values[:, list(own.values())] for _, values in groups]
        for band, own in columns.items()
    }
    ranked = sorted(courses, key=lambda band: -_separation(courses[band]))
    ndvi, nir, red = (find_band(name, ranked) for name in ("ndvi", "nir", "red"))
    if not ndvi and nir and red and columns[nir].keys() == columns[red].keys():
        ndvi = "ndvi"
        columns[ndvi] = columns[nir]
        with np.errstate(divide="ignore", invalid="ignore"):
            courses[ndvi] = [
                np.nan_to_num((high - low) / (high + low), posinf=0, neginf=0)
                for high, low in zip(courses[nir], courses[red])
            ]
    most = _MOST_PROFILES if len(groups) <= MOST_LINES else _MOST_LARGE_PROFILES
    shown = list(dict.fromkeys([ndvi, *ranked] if ndvi else ranked))[:most]
    return [
        (band, _draw(groups, courses[band], band, [starts[at] for at in columns[band]]))
        for band in shown
    ]


def _columns_by_band(features: Sequence[str]) -> dict[str, Mapping[int, int]]:
    """Find, for each band that is in several periods, its column by the period's position."""
    found: dict[str, dict[int, int]] = {}
    for column, name in enumerate(features):
        if match := re.fullmatch(r"t(\d+)\.(\w+)", name):
            found.setdefault(match[2], {})[int(match[1]) - 1] = column
    return {band: dict(sorted(own.items())) for band, own in found.items() if len(own) > 1}


def _separation(courses: Courses) -> float:
    """Measure the variance between the classes as a share of all variance."""
    between = np.var([own.mean(axis=0) for own in courses], axis=0).sum()
    within = np.mean([own.var(axis=0) for own in courses], axis=0).sum()
    return float(between / (between + within)) if between else 0.0


def _draw(groups: Groups, courses: Courses, band: str, days: Sequence[datetime.date]) -> bytes:
    quartiles = np.array([np.percentile(values, (25, 50, 75), axis=0) for values in courses])
    low, median, high = quartiles.swapaxes(0, 1)
    classes = [item for item, _ in groups]
    x = np.array([day.toordinal() for day in days])
    steps = [f"{day.day} {day:%b %Y}" for day in days]
    title = f"Median of {band}"
    return line_chart(Lines(classes, x, steps, low, median, high, title, "the middle half"))
