"""What a series is made of: one entry for each scene, with its day. No pixel is read."""

import datetime
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from landclass._util.notes import Remark
from landclass.config.patterns import is_pattern, matching
from landclass.config.sources import DateConfig, MaskConfig, MemberConfig, SourceConfig
from landclass.errors import InputError, concerning, listing, plural
from landclass.opening.dates import acquisition_date, shared_folder
from landclass.opening.timelines import split_by_timeline
from landclass.scenes.downloads.items import ItemInMemory, items_at
from landclass.scenes.scene import SceneInfo
lazy from landclass.opening.search import find_items
lazy from landclass.opening.series_arrays import time_slices

#: Gives the shapes to search over, in longitude and latitude.
type Area = Callable[[], Any]

#: Each date takes these from the series, unless it has its own. The `aoi` is the whole series'.
_SHARED_KEYS = MemberConfig.model_fields.keys() - {"path", "files", "mask", "aoi", "corrections"}


@dataclass(frozen=True)
class Listed:
    """One scene of a series. Tiles of the same day are listed apart.

    Attributes
    ----------
    entry
        Where its pixels are, with the series' shared keys and masks filled in.
    array
        Its (band, y, x) DataArray, if the series is an array. `entry.path` is then only a name.
    date
        The day of acquisition.
    name
        What messages call it.
    """

    entry: MemberConfig
    array: Any
    date: datetime.date | None
    name: str


class Listing(list[Listed]):
    """A series' scenes in the order of their dates, with `notes` on those that were left out."""

    notes: tuple[str, ...] = ()


def list_dates(source: SourceConfig, area: Area | None = None) -> Listing:
    """List the scenes of a series that lie within its `dates`, each with its day.

    A catalogue is searched over the source's `aoi`, or else over `area`.
    """
    assert source.series is not None
    notes: list[str] = []
    with concerning("series"):
        if source.series.array is not None:
            scenes = _array_scenes(source.series.array)
        elif source.series.catalog:
            found = source.series.found or find_items(source, area)
            notes += found.notes
            scenes = _dated([DateConfig(path=item) for item in found.items])
        else:
            entries = expanded(source.series.scenes or ())
            scenes = _dated([*split_by_timeline(e, source.bands) for e in entries])
        kept = _within(scenes, source.dates)
        if len(kept) < len(scenes):
            notes.append(
                Remark(f"Left out {len(scenes) - len(kept)} of {len(scenes)} scenes by 'dates'.")
            )
        kept.sort(key=lambda scene: (scene.date, scene.name))
        masks = _masks_by_scene(source.mask, kept)
        result = Listing(_completed(scene, source, own) for scene, own in zip(kept, masks))
    result.notes = tuple(notes)
    return result


def date_of(listed: Listed, info: SceneInfo) -> datetime.date:
    """Give the day of a listed scene, whose opened `info` serves if the listing has none."""
    day = listed.date or info.date
    if day is None:
        raise InputError(f"{listed.name}: has no date. State its 'date' in the series.")
    return day


def expanded(entries: Iterable[DateConfig]) -> list[DateConfig]:
    """Put an entry for each scene in place of patterns and collections of items."""
    scenes = []
    for entry in entries:
        if entry.files:
            scenes += _band_files_by_day(entry)
            continue
        path = str(entry.path)
        for match in files_matching(path):
            paths: Sequence[str] = items_at(match) or (match,)
            scenes += [entry.model_copy(update={"path": own}) for own in paths]
    return scenes


def files_matching(path: str) -> list[str]:
    """List the files that a pattern matches. Any other path stands for itself."""
    if not is_pattern(path):
        return [path]
    found = matching(path)
    if not found:
        raise InputError(f"no file matches '{path}'. Check the pattern.")
    return found


def _band_files_by_day(entry: DateConfig) -> list[DateConfig]:
    """Pair up the files that each band's pattern matches, by their days and then their order."""
    patterns = entry.files or {}
    if not any(map(is_pattern, patterns.values())):
        return [entry]
    by_band = {band: _files_by_day(pattern) for band, pattern in patterns.items()}
    scenes = []
    for day in sorted(set().union(*by_band.values())):
        files = {band: by_day.get(day, []) for band, by_day in by_band.items()}
        if len({len(paths) for paths in files.values()}) > 1:
            counts = [f"{plural(len(paths), 'file')} of {band}" for band, paths in files.items()]
            raise InputError(
                f"{day} has {listing(counts)}. Add the missing files, or move that day's away."
            )
        for paths in zip(*files.values()):
            changes = {"files": dict(zip(files, paths)), "date": entry.date or day}
            scenes.append(entry.model_copy(update=changes))
    return scenes


def _files_by_day(pattern: str) -> dict[datetime.date, list[str]]:
    paths = files_matching(pattern)
    folder = shared_folder(paths)
    by_day: dict[datetime.date, list[str]] = {}
    for path in paths:
        by_day.setdefault(acquisition_date([path], folder), []).append(path)
    return by_day


def _paths(entry: MemberConfig) -> list[str]:
    return list(entry.files.values()) if entry.files else [str(entry.path)]


def _dated(entries: Sequence[DateConfig]) -> list[Listed]:
    folder = shared_folder([_paths(entry)[0] for entry in entries])
    scenes, seen = [], set()
    for entry in entries:
        paths = _paths(entry)
        if isinstance(paths[0], ItemInMemory):
            name, stated = paths[0].item.get("id", "item"), paths[0].date
        else:
            name, stated = paths[0].removeprefix(folder or os.path.dirname(paths[0]) + os.sep), None
        day = entry.date or stated or acquisition_date(paths, folder)
        if (day, *paths) in seen:
            raise InputError(f"lists {name} twice, which would count it double. Remove one.")
        seen.add((day, *paths))
        scenes.append(Listed(entry, None, day, name))
    return scenes


def _array_scenes(array: Any) -> list[Listed]:
    scenes = []
    for number, (day, piece) in enumerate(time_slices(array)):
        name = f"time {number} ({day})"
        scenes.append(Listed(MemberConfig(path=f"array://{day}"), piece, day, name))
    return scenes


def _within(
    scenes: list[Listed], dates: tuple[datetime.date, datetime.date] | None
) -> list[Listed]:
    if not scenes:
        raise InputError("holds no scenes. Give it at least one.")
    if dates is None:
        return list(scenes)
    first, last = dates
    kept = [scene for scene in scenes if scene.date and first <= scene.date <= last]
    if not kept:
        days = sorted(scene.date for scene in scenes if scene.date)
        raise InputError(
            f"none of its {plural(len(scenes), 'scene')}, from {days[0]} to {days[-1]}, lies "
            f"between {first} and {last}. Change 'dates'."
        )
    return kept


def _masks_by_scene(
    masks: Sequence[MaskConfig], scenes: Sequence[Listed]
) -> list[list[MaskConfig]]:
    """Give each scene the series' masks. Of a pattern's files, it gets those of its own day."""
    by_scene: list[list[MaskConfig]] = [[] for _ in scenes]
    for mask in masks:
        if not mask.path or not is_pattern(mask.path):
            for own in by_scene:
                own.append(mask)
            continue
        by_day = _files_by_day(mask.path)
        for scene, own in zip(scenes, by_scene):
            same_day = [other for other in scenes if other.date == scene.date]
            paths = by_day.get(scene.date, []) if scene.date else []
            if len(paths) not in (1, len(same_day)):
                raise InputError(
                    f"{scene.date} has {plural(len(same_day), 'scene')}, but the mask "
                    f"'{mask.path}' matches {plural(len(paths), 'file')} of that day. "
                    "Give each scene one mask file."
                )
            tile = [other is scene for other in same_day].index(True) if len(paths) > 1 else 0
            own.append(mask.model_copy(update={"path": paths[tile]}))
    return by_scene


def _completed(scene: Listed, source: SourceConfig, masks: Sequence[MaskConfig]) -> Listed:
    """Fill in the keys that a scene takes from its series."""
    entry = scene.entry
    shared = {key: getattr(source, key) for key in _SHARED_KEYS if getattr(entry, key) is None}
    if entry.files:  # they name the bands already
        shared.pop("bands", None)
    entry = entry.model_copy(update={**shared, "mask": [*entry.mask, *masks]})
    return Listed(entry, scene.array, scene.date, scene.name)
