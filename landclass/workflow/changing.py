"""Comparing finished maps of several dates, as `landclass change` does."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from landclass import __version__
from landclass._util import wording
from landclass._util.json_values import to_json
from landclass._util.notes import Remark
from landclass.engine.compute import Compute
from landclass.errors import InputError, listing, redact
from landclass.grid import Grid
from landclass.legend import Legend, label_key
from landclass.maps.change import figures as change_figures
from landclass.maps.change.classes import match_classes
from landclass.maps.change.crossing import CHANGED, UNCHANGED, Crossing, Member, write_change_map
from landclass.maps.change.ground import common_grid, left_out, require_comparable, shares_pixels
from landclass.maps.change.metadata import DateLike, MapDate, map_accuracies, map_dates
from landclass.maps.change.transitions import Groups, plan_transitions
from landclass.maps.class_map import ClassMap
from landclass.outputs.destinations import map_files, require_free
from landclass.outputs.overwriting import REPORT, Kind
from landclass.outputs.staging import staged, write_json
from landclass.outputs.tables import write_csv
from landclass.report.change_report import ground_size, write_change_report

_FIGURES = Kind("record of change", (".json",), (rb'^\{\s*"format": \d+,', rb'"balance": '))
_TABLE = Kind("table of transitions", (".csv",), (rb"^from_code,from,to_code,to,pixels,hectares,",))
# `assess` writes a report.html too, which must not be lost to this one.
_REPORT = Kind("change report", REPORT.extensions, (*REPORT.marks, rb"<title>Change from "))
_FILE_EXTENSIONS = ".tif", ".tiff", ".csv", ".json", ".html"
#: To leave out more than this share of a map calls for attention.
_NOTABLE_SHARE = 0.01


def require_change_free(folder: Path, inputs: Iterable[str], force: bool) -> None:
    """Refuse unless all that `compare_maps` writes may go into `folder`."""
    if not folder.is_dir() and (folder.exists() or folder.suffix.lower() in _FILE_EXTENSIONS):
        raise InputError(
            f"{folder}: names a file, but the results go into a folder. "
            "Give a folder's name, such as change."
        )
    files = map_files(folder / "change.tif")
    files[folder / "change.json"] = _FIGURES
    files[folder / "transitions.csv"] = _TABLE
    files[folder / "report.html"] = _REPORT
    require_free(files, inputs, force)


def compare_maps(
    maps: Sequence[ClassMap],
    folder: Path,
    compute: Compute,
    *,
    titles: Sequence[str] | None = None,
    groups: Groups = (),
    where: ClassMap | None = None,
    dates: Sequence[DateLike] | None = None,
    accuracy: Sequence[float | str] | None = None,
    under_index: bool = False,
    inherited: Sequence[str] = (),
) -> dict[str, Any]:
    """Write the change between maps into a folder that `require_change_free` has passed.

    `titles` are what the results call the maps, by default their files' names. `under_index` and
    `inherited` go to the report. The other keywords are those of `landclass.change`.

    Returns
    -------
    dict
        The content of `change.json`.
    """
    if len(maps) < 2:
        raise InputError(
            "change needs two maps or more. Give them from the earliest to the latest."
        )
    titles = list(titles or _titles(maps))
    known_dates = map_dates(maps, titles, dates)
    accuracies = map_accuracies(maps, accuracy)
    shared = match_classes([class_map.legend for class_map in maps], titles)
    transitions = plan_transitions(shared.legend, groups)
    grid = common_grid(maps, titles)
    members = [Member(*parts, grid) for parts in zip(maps, titles, shared.positions)]
    mask = None if where is None else _mask_of(where, grid, titles[0])
    rasters = [*maps, *filter(None, [where])]

    with staged(folder, [*raster.info.sources for raster in rasters]) as stage:
        crossing = write_change_map(members, mask, transitions, stage / "change.tif", compute)
        totals, legend = crossing.overall, shared.legend
        compared = totals.sum(axis=(1, 2))
        entries = [
            {
                "name": titles[at],
                "date": known_dates[at].text if known_dates else None,
                "accuracy": accuracies[at],
                "resampled": not shares_pixels(maps[at].grid, grid),
                "left_out": left_out(maps[at], grid, compared, crossing.unshared[at], compute),
            }
            for at in range(len(maps))
        ]
        figures = {
            "format": 1,
            "landclass": __version__,
            "maps": entries,
            "classes": legend.to_dict()["classes"],
            "compared": change_figures.size_figures(compared, totals),
            **change_figures.period_figures(totals, legend, _years(known_dates, 0, -1)),
            "mapped": change_figures.mapped_figures(totals, transitions),
            "groups": [transitions.classes[code].name for code in transitions.groups],
            "steps": [
                change_figures.period_figures(step, legend, _years(known_dates, at, at + 1))
                for at, step in enumerate(crossing.steps)
            ],
        }
        figures |= _false_change(figures, crossing, mask, accuracies)
        figures = to_json(figures)
        figures["notes"] = [*shared.notes, *transitions.notes, *_notes(figures, where)]
        write_json(stage / "change.json", figures)
        write_csv(stage / "transitions.csv", change_figures.transition_rows(figures, transitions))
        change_map = ClassMap.open(stage / "change.tif", compute)
        ends = [_in_shared_colours(members[at], shared.positions[at], legend) for at in (0, -1)]
        write_change_report(
            stage / "report.html",
            figures,
            crossing,
            change_map,
            ends,
            legend,
            compute,
            under_index,
            inherited,
        )
    return figures


def _in_shared_colours(member: Member, positions: Sequence[int], shared: Legend) -> ClassMap:
    """Give a map on the common grid, whose own codes have the shared names and colours."""
    own = member.class_map.legend
    classes = [replace(shared.classes[at], code=item.code) for item, at in zip(own, positions)]
    return ClassMap(member.scene, replace(own, classes=tuple(classes)))


def _titles(maps: Sequence[ClassMap]) -> list[str]:
    """Call each map by its file's name, with its folder if the names alone are alike."""
    paths = [Path(redact(item.path or f"map {at}")) for at, item in enumerate(maps, start=1)]
    titles = [path.name for path in paths]
    if len(set(titles)) < len(titles):
        titles = [Path(*path.parts[-2:]).as_posix() for path in paths]
    uses = Counter(titles)
    return [title if uses[title] == 1 else f"{title} ({at})" for at, title in enumerate(titles, 1)]


def _mask_of(where: ClassMap, grid: Grid, first_title: str) -> Member:
    """Take a map of spectral change, as `detect` writes it."""
    title = Path(redact(where.path or "where")).name
    meanings = {"unchanged": UNCHANGED, "changed": CHANGED, "1": UNCHANGED, "2": CHANGED}
    keys = [label_key(name) for name in where.legend.names]
    if not meanings.keys() >= set(keys):
        raise InputError(
            f"{title}: has the classes {listing(where.legend.names, 5)}, but --where takes 1 for "
            "unchanged and 2 for changed. Make it with `landclass detect`, or name its classes "
            "unchanged and changed with `landclass recode`."
        )
    require_comparable(where.grid, title, grid, first_title)
    return Member(where, title, [meanings[key] for key in keys], grid)


def _years(dates: Sequence[MapDate] | None, first: int, last: int) -> float | None:
    return dates[last].years - dates[first].years if dates else None


def _false_change(
    figures: dict[str, Any],
    crossing: Crossing,
    mask: Member | None,
    accuracies: Sequence[float | None],
) -> dict[str, Any]:
    """Say how much difference the mask set aside, and how much the maps' errors could explain."""
    rejected = change_figures.size_figures(crossing.rejected, crossing.overall)
    first, last = accuracies[0], accuracies[-1]
    explained = None
    if first is not None and last is not None:
        differing = figures["changed"]["share"] + rejected["share"]
        explained = change_figures.explained_by_error(first, last, differing)
    return {
        "where": None if mask is None else {"name": mask.title, "rejected": rejected},
        "explained_by_error": explained,
    }


def _notes(figures: dict[str, Any], where: ClassMap | None) -> list[str]:
    notes: list[str] = []
    others = "another map" if where is None else f"another map or {figures['where']['name']}"
    for entry in figures["maps"]:
        name, gap = entry["name"], entry["left_out"]
        if entry["resampled"]:
            notes.append(
                f"{name} lies on another grid, so each pixel took the class under its centre. "
                "Some of the change along the edges of patches comes from that alone."
            )
        if gap["pixels"]:
            note = (
                f"{wording.small_percent(gap['share'])} of the classified ground of {name} "
                f"({ground_size(gap)}) is left out, since {others} has no class there."
            )
            notes.append(note if gap["share"] > _NOTABLE_SHARE else Remark(note))
    if where is not None and where.legend.names == ["1"]:
        notes.append(
            f"{figures['where']['name']} holds only 1, which means unchanged, so no change is left."
        )
    if figures["years"] is None:
        notes.append(Remark("The maps state no dates. For yearly rates, give --dates 2000,2020."))
    return notes
