"""`summary.csv` and `index.html`: every scene at a glance."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from landclass._util import wording
from landclass._util.paths import with_paths_from
from landclass.batch.results import SceneResult
from landclass.legend import Legend
from landclass.outputs.folders import not_ours
from landclass.outputs.in_use import FileInUse, require_closed
from landclass.outputs.staging import staged, writing
from landclass.outputs.tables import write_csv
from landclass.report.caveats import from_warnings, map_caveats
from landclass.report.index_page import Entry, write_index
lazy from landclass.batch.mosaic import MOSAIC
lazy from landclass.report.views import thumbnail

# Each file with what shows it to be ours
_MARKS = {
    "summary.csv": b"scene,status,validation,",
    "index.html": b'<meta name="generator" content="landclass">',
}
_EVERY = 5  # seconds
_PAUSE_PER_SCENE = 0.01  # seconds, since a write costs the more the longer the batch is


class Summary:
    """Kept up to date while the batch runs, so that it is of use after a kill too."""

    def __init__(
        self, directory: Path, scenes: Iterable[str], legend: Legend, report: bool, mosaic: bool
    ) -> None:
        self.directory, self.legend, self.report = directory, legend, report
        self.scenes = {name: Entry(name) for name in scenes}
        self.mosaic = Entry(MOSAIC) if mosaic else None
        #: The folders that hold no map of classes: `change` and `areas`.
        self.answers: list[Entry] = []
        self._due, self._behind = 0.0, False
        self._ours = []
        require_closed([directory / "summary.csv"])
        for name, mark in _MARKS.items():
            if (path := directory / name).exists():
                with writing(path), path.open("rb") as file:
                    if mark in file.read(300):
                        self._ours.append(name)
                    elif report or name == "summary.csv":
                        raise not_ours(path)
        require_closed(directory / name for name in self._ours)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._behind:
            self._write()

    def add(self, result: SceneResult) -> None:
        """Take in a result, and write the files if they are due."""
        self._behind = True
        if result.name in self.scenes:
            self.scenes[result.name] = self._map_entry(result)
        elif result.name == MOSAIC:
            self.mosaic = self._map_entry(result)
        else:
            self.answers.append(_answer_entry(result))
            return
        if time.monotonic() > self._due and not result.error:  # the error may be a full disk
            # A look at the summary must not stop a batch. Only the last write insists.
            with suppress(FileInUse):
                self._write()

    def _map_entry(self, result: SceneResult) -> Entry:
        if result.error:
            return Entry(result.name, "failed", result.error)
        picture = result.thumbnail
        if self.report and picture is None:
            picture = thumbnail(result.folder / "classes.tif", self.legend)
        return Entry(
            result.name,
            wording.status(result.record),
            record=result.record,
            accuracy=result.accuracy,
            caveats=map_caveats(result.record, result.accuracy),
            thumbnail=picture,
        )

    def _write(self) -> None:
        scenes = list(self.scenes.values())
        maps = [*scenes, self.mosaic] if self.mosaic else scenes
        with staged(self.directory, outdates=self._ours) as stage:
            write_csv(stage / "summary.csv", _rows(maps, self.legend))
            if self.report:
                self._write_index(stage / "index.html")
        pause = max(_EVERY, _PAUSE_PER_SCENE * len(scenes))
        self._due, self._behind = time.monotonic() + pause, False

    def _write_index(self, path: Path) -> None:
        """The page may be published, so its errors do not show where the project lies."""

        def shown(entry: Entry) -> Entry:
            if not entry.error:
                return entry
            return replace(entry, error=with_paths_from(self.directory, entry.error))

        scenes, answers = [*map(shown, self.scenes.values())], [*map(shown, self.answers)]
        write_index(path, scenes, self.mosaic and shown(self.mosaic), answers, self.legend)


def _answer_entry(result: SceneResult) -> Entry:
    if result.error:
        return Entry(result.name, "failed", result.error)
    caveats = from_warnings(result.record["warnings"])
    return Entry(result.name, "ok", record=result.record, caveats=caveats)


def _rows(maps: Sequence[Entry], legend: Legend) -> Iterator[list[Any]]:
    titles = ["scene", "status", "validation", "overall", "overall_low", "overall_high", "kappa"]
    titles.append("error")
    if any(entry.estimates for entry in maps):
        titles += [*_estimate_titles(name) for name in legend.names]
    titles += [f"{name} mapped ha" for name in (*legend.names, "unclassified")]
    titles += ["unmapped ha", "unmapped share", "unmapped cause", "serious warnings", "warnings"]
    yield titles
    for entry in maps:
        cells = {"scene": entry.name, "status": entry.status, "error": entry.error}
        if entry.record:
            cells |= _figures(entry, legend)
        yield [cells.get(title) for title in titles]


def _estimate_titles(name: str) -> list[str]:
    return [f"{name} estimated ha", f"{name} estimated ha low", f"{name} estimated ha high"]


def _figures(entry: Entry, legend: Legend) -> dict[str, Any]:
    """Give the cells of a finished map's row, by title."""
    gaps = wording.unmapped(entry.record)
    cells = {
        "validation": entry.validation,
        "unmapped ha": gaps["hectares"],
        "unmapped share": gaps["share"],
        "unmapped cause": wording.unmapped_causes(gaps),
        "serious warnings": sum(caveat.serious for caveat in entry.caveats),
        "warnings": " | ".join(caveat.text for caveat in entry.caveats),
    }
    for name, size in zip([*legend.names, "unclassified"], entry.record["mapped"]):
        cells[f"{name} mapped ha"] = size["hectares"]
    if entry.accuracy:
        overall, interval = entry.accuracy.headline
        cells |= {"overall": overall, "kappa": entry.accuracy.kappa}
        cells |= zip(["overall_low", "overall_high"], interval or ())
    if estimates := entry.estimates:
        for name, area, ends in zip(
            legend.names, estimates["area_ha"], estimates["area_ha_interval"]
        ):
            cells |= zip(_estimate_titles(name), [area, *(ends or ())])
    return cells
