"""The dates and accuracies of maps: as the user gives them, or as their own files state them."""

import datetime
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from landclass.accuracy.assessment import Assessment
from landclass.errors import InputError, plural
from landclass.maps.class_map import ClassMap
from landclass.outputs.folders import intact_record
from landclass.scenes.files import RasterFile

#: A year, or a day.
DateLike = int | str | datetime.date

# TIFFTAG_DATETIME is not among them: it says when the file was made.
_DATE_TAGS = "acquisition_date", "time_coverage_start"
_DAYS_A_YEAR = 365.25


class MapDate(NamedTuple):
    """When a map holds: as text, and in years. A bare year stands for its middle."""

    text: str
    years: float


def map_dates(
    maps: Sequence[ClassMap], titles: Sequence[str], given: Sequence[DateLike] | None
) -> list[MapDate] | None:
    """Find the date of every map, or None unless all are known. A file's name never counts."""
    if given is None:
        stated = [_stated_date(class_map) for class_map in maps]
        dates = [date for date in stated if date is not None]
        if len(set(dates)) < len(maps):
            return None
    else:
        _require_one_each("dates", given, maps)
        dates = [_read_date(date) for date in given]
    for (before, first), (after, second) in pairwise(zip(dates, titles)):
        if after.years <= before.years:
            raise InputError(
                f"{second} ({after.text}) is not later than {first} ({before.text}). Give the maps "
                "from the earliest to the latest, or correct their dates with --dates."
            )
    return dates


def map_accuracies(
    maps: Sequence[ClassMap], given: Sequence[float | str] | None
) -> list[float | None]:
    """Find each map's overall accuracy, as a share, or None where it is not known."""
    if given is None:
        return [_recorded_accuracy(class_map) for class_map in maps]
    _require_one_each("accuracy", given, maps)
    return [_read_share(value) for value in given]


def _require_one_each(option: str, given: Sequence[object], maps: Sequence[ClassMap]) -> None:
    if len(given) != len(maps):
        raise InputError(
            f"{option}: has {plural(len(given), 'value')} for {len(maps)} maps. Give one for each."
        )


def _read_date(given: DateLike) -> MapDate:
    text = str(given).strip()
    if re.fullmatch(r"\d{4}", text):
        return MapDate(text, int(text) + 0.5)
    try:
        day = datetime.datetime.fromisoformat(text).date()
    except ValueError:
        raise InputError(f"dates: '{text}' is no date. Write 2020, or 2020-06-30.") from None
    days_since_2000 = (day - datetime.date(2000, 1, 1)).days
    return MapDate(day.isoformat(), 2000 + days_since_2000 / _DAYS_A_YEAR)


def _stated_date(class_map: ClassMap) -> MapDate | None:
    if class_map.path is None:
        return None
    tags = {name.lower(): text for name, text in RasterFile(class_map.path).tags.items()}
    for name in _DATE_TAGS:
        if name in tags:
            with suppress(InputError):
                return _read_date(tags[name])
    return None


def _read_share(given: float | str) -> float:
    text = str(given).strip()
    with suppress(ValueError):
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if 0 < share <= 1:
            return share
    raise InputError(f"accuracy: '{text}' is not a share above 0 and up to 1. Write 0.85, or 85%.")


def _recorded_accuracy(class_map: ClassMap) -> float | None:
    """Read the accuracy of a map that still lies, unchanged, in the folder of its run."""
    if class_map.path is None:
        return None
    path = Path(class_map.path)
    record = intact_record(path.parent)
    if record is None or not {path.name, "accuracy.json"} <= record["files"].keys():
        return None
    overall, _ = Assessment(json.loads(path.with_name("accuracy.json").read_bytes())).headline
    return overall
