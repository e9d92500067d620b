"""The day on which a scene was acquired, from its metadata or else from its name."""

import datetime
import re
from collections.abc import Sequence

from landclass._util.paths import is_remote
from landclass.errors import InputError, listing
from landclass.scenes.downloads import open_download
from landclass.scenes.files import RasterFile

_REMEDY = "State it, as in 'series: [{path: FILE, date: 2017-03-01}, ...]', or rename the file."
#: Tags that state the acquisition. TIFFTAG_DATETIME is not one: it tells when a file was written.
_ACQUISITION_TAGS = (
    "acquisitiondatetime",
    "acquisitiondate",
    "acquisitiontime",
    "dateacquired",
    "sensingtime",
    "sensingdate",
    "productstarttime",
    "rangebeginningdate",
    "timecoveragestart",
)
#: These names hold the day of processing too, or run the day into other numbers.
_PRODUCT_NAMES = (
    r"L[COTEM]0\d_(?:L[12][A-Z]{2}_\d{6}|[A-Z]{2}_\d{6})_(\d{8})_\d{8}",  # Landsat collections
    r"L[COTEM]\d{7}(\d{7})[A-Z]{3}\d\d",  # Landsat before them
    r"S2[A-D]_MSIL\w\w_(\d{8})T\d{6}",
    r"S2[A-D]_OPER_\w+_V(\d{8})T\d{6}",
    r"\.A(\d{7})\.",  # MODIS and VIIRS
)
_YEAR = r"(?<!\d)(?:19[6-9]\d|20\d\d)"
_DATES = re.compile(
    rf"{_YEAR}([-_./])\d\d\1\d\d(?!\d)"  # 2017-03-01
    rf"|{_YEAR}\d{{4}}(?=(?:\d{{4}}|\d{{6}})?(?!\d))"  # 20170301, perhaps with a time
    rf"|{_YEAR}[-_./]?\d{{3}}(?!\d)"  # 2017060
)
_YEAR_LAST = re.compile(rf"(?<!\d)\d\d?([-_.])\d\d?\1{_YEAR}(?!\d)")


def acquisition_date(paths: Sequence[str], shared_folder: str = "") -> datetime.date:
    """Find the day of one scene, which is a product, a raster, or a file for each band.

    Parameters
    ----------
    paths
        The scene's path, or those of its bands.
    shared_folder
        The folder that all scenes of the series lie under. Its name dates none of them.
    """
    stated = _date_in_metadata(paths[0])
    if stated:
        return stated
    days = {date_in_path(path, shared_folder) for path in paths}
    found = sorted(day for day in days if day)
    if len(found) > 1:
        raise InputError(
            f"{paths[0]}: the files of its bands are named for different days "
            f"({listing(found, 3)}). Give each day an entry of its own, or state the 'date'."
        )
    if not found:
        raise InputError(
            f"{paths[0]}: has no date in its metadata or its name. {_REMEDY} "
            "If its bands are dates, give the entry a 'timeline'."
        )
    return found[0]


def _date_in_metadata(path: str) -> datetime.date | None:
    product = open_download(path)
    if product is not None:
        return product.info.date
    file = RasterFile(path)
    with file.handle() as dataset:
        tags = file.tags | dataset.tags(ns="IMAGERY") | dataset.tags(ns="ENVI")
    by_key = {re.sub(r".*#|[^a-z]", "", key.lower()): text for key, text in tags.items()}
    for key in _ACQUISITION_TAGS:
        days = _dates_in(by_key.get(key, "").replace(":", "-"))
        if days:
            return days[0]
    return None


def date_in_path(path: str, shared_folder: str = "") -> datetime.date | None:
    """Read the day from a file's name, or else from the nearest folder that has one.

    Examples
    --------
    >>> print(date_in_path("2017/03/01/red.tif"))
    2017-03-01
    """
    own = path.removeprefix(shared_folder)
    if is_remote(path):
        own = own.split("?")[0]
    *folders, name = re.split(r"[/\\]", own.rstrip("/\\"))
    for text in (name, *reversed(folders), "/".join(folders)):
        try:
            day = date_in_name(text)
        except InputError as error:
            raise InputError(f"{path}: {error} {_REMEDY}") from None
        if day:
            return day
    return None


def date_in_name(name: str) -> datetime.date | None:
    """Read the day from a name, or give None. A name that could mean two days is refused.

    Examples
    --------
    >>> print(date_in_name("LC08_L2SP_016035_20200503_20200820_02_T1.tar"))
    2020-05-03
    >>> print(date_in_name("ndvi_2017060.tif"))
    2017-03-01
    """
    for pattern in _PRODUCT_NAMES:
        if match := re.search(pattern, name):
            return _as_date(match[1])
    days = _dates_in(name)
    if len(days) > 1:
        raise InputError(f"its date is ambiguous, since the name holds {listing(days)}.")
    if days:
        return days[0]
    if match := _YEAR_LAST.search(name):
        raise InputError(
            f"its date is ambiguous, since {match[0]} may have the day or the month first."
        )
    return None


def _dates_in(text: str) -> list[datetime.date]:
    days = (_as_date(re.sub(r"\D", "", match[0])) for match in _DATES.finditer(text))
    return list(dict.fromkeys(day for day in days if day))


def _as_date(digits: str) -> datetime.date | None:
    """Read YYYYMMDD or YYYYDDD, or give None if the calendar has no such day."""
    layout = "%Y%m%d" if len(digits) == len("YYYYMMDD") else "%Y%j"
    try:
        day = datetime.datetime.strptime(digits, layout).date()
    except ValueError:
        return None
    return day if day.strftime(layout) == digits else None  # day 366 of a common year rolls over


def shared_folder(paths: Sequence[str]) -> str:
    """Give the folder that all of several paths lie under, with its last slash."""
    if len(set(paths)) < 2:
        return ""
    folder = re.sub(r"[^/\\]*$", "", paths[0])
    while not all(path.startswith(folder) for path in paths):
        folder = re.sub(r"[^/\\]*[/\\]$", "", folder)
    return folder
