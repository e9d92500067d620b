"""Files whose bands are the dates of one variable, as R and Earth Engine often save a series."""

import datetime

from landclass.config.sources import DateConfig
from landclass.errors import InputError, plural
from landclass.opening.dates import date_in_name
from landclass.scenes.files import RasterFile


def split_by_timeline(entry: DateConfig, names: list[str] | None) -> list[DateConfig]:
    """Make an entry for each band of an entry with a `timeline`. `names` are the series' bands."""
    if entry.timeline is None:
        return [entry]
    paths = entry.files or {(entry.bands or names or ["b1"])[0]: str(entry.path)}
    timelines = [_timeline(RasterFile(path), entry) for path in paths.values()]
    if any(timeline != timelines[0] for timeline in timelines):
        raise InputError(
            "the files of a 'timeline' name different days. Save them with the same days in the "
            "same order."
        )
    scenes = []
    for number, day in enumerate(timelines[0], 1):
        files = {band: f"vrt://{path}?bands={number}" for band, path in paths.items()}
        changes = {"path": None, "files": files, "bands": None, "date": day, "timeline": None}
        scenes.append(entry.model_copy(update=changes))
    return scenes


def _timeline(file: RasterFile, entry: DateConfig) -> list[datetime.date]:
    if isinstance(entry.timeline, list):
        if len(entry.timeline) != len(file.dtypes):
            raise InputError(
                f"{file.name}: has {plural(len(file.dtypes), 'band')}, but 'timeline' lists "
                f"{plural(len(entry.timeline), 'day')}. Give one day for each band."
            )
        return entry.timeline
    days = []
    for number, name in enumerate(file.descriptions, 1):
        day = date_in_name(name or "")
        if day is None:
            raise InputError(
                f"{file.name}: band {number} is not named for a day. "
                "List the days, as in 'timeline: [2017-03-01, 2017-03-17]'."
            )
        days.append(day)
    return days
