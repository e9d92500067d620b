"""The page that shows every map of a batch at a glance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from landclass._util import wording
from landclass.accuracy.assessment import Assessment
from landclass.errors import plural
from landclass.legend import Legend
from landclass.report.caveats import Caveat
lazy from landclass.report.pages import write_page
lazy from landclass.report.tables import Cell, Name, Row, Table, amount


@dataclass(frozen=True)
class Entry:
    """One folder of a batch, as the index and `summary.csv` show it.

    Attributes
    ----------
    status : str
        ``ok``, ``partial``, ``failed`` or ``waiting``.
    record : mapping
        Its `run.json`, which is empty unless it is done.
    thumbnail : bytes, optional
        Its map as a small PNG.
    """

    name: str
    status: str = "waiting"
    error: str | None = None
    record: Mapping[str, Any] = field(default_factory=dict)
    accuracy: Assessment | None = None
    caveats: Sequence[Caveat] = ()
    thumbnail: bytes | None = None

    @property
    def is_doubtful(self) -> bool:
        """Whether it has a serious warning."""
        return any(caveat.serious for caveat in self.caveats)

    @property
    def status_in_words(self) -> str:
        """The status, which is never a bare "ok" beside a serious warning."""
        if self.record.get("lacking"):
            return f"partial: lacks {plural(len(self.record['lacking']), 'scene')}"
        if self.status == "partial":
            return "partial: mostly unmapped"
        if self.is_doubtful:
            return plural(sum(caveat.serious for caveat in self.caveats), "warning")
        return self.status

    @property
    def title(self) -> str:
        """Its name in a table of areas, which says so if those fall short."""
        return f"{self.name} (partial)" if self.status == "partial" else self.name

    @property
    def validation(self) -> str | None:
        """How its accuracy was measured, if it was."""
        if not self.accuracy:
            return None
        return "area_weighted" if "estimates" in self.accuracy else str(self.accuracy.validation)

    @property
    def estimates(self) -> Mapping[str, Any] | None:
        """Its area-weighted figures, if it has any."""
        return self.accuracy.estimates if self.accuracy and self.accuracy.is_weighted else None

    @property
    def files(self) -> list[str]:
        """The files in its folder that are worth a link."""
        names = self.record.get("files", ())
        return [name for name in names if not name.endswith(("run.json", ".qml", ".xml"))]


def write_index(
    path: Path,
    scenes: Sequence[Entry],
    mosaic: Entry | None,
    answers: Sequence[Entry],
    legend: Legend,
) -> None:
    """Write the index. `answers` are the folders that hold no map of classes: change and areas."""
    maps = [*scenes, mosaic] if mosaic else scenes
    done = [entry for entry in maps if entry.record]
    classes = [Name(item.name, item.colour) for item in legend]
    write_page(
        path,
        "index.html",
        progress=f"{sum(bool(entry.record) for entry in scenes)} of "
        f"{plural(len(scenes), 'scene')} done.",
        troubles=_troubles(scenes, mosaic, answers),
        scenes=scenes,
        mosaic=mosaic,
        answers=answers,
        estimated=_estimated_areas(done, classes),
        mapped=_mapped_areas(done, classes),
    )


def _troubles(
    scenes: Sequence[Entry], mosaic: Entry | None, answers: Sequence[Entry]
) -> dict[str, list[Entry]]:
    """Group the folders that need a look, under the words that say why."""
    failed = [entry for entry in scenes if entry.error]
    partial = [entry for entry in scenes if entry.status == "partial"]
    doubtful = [entry for entry in scenes if entry.status == "ok" and entry.is_doubtful]
    joined = [mosaic, *answers] if mosaic else answers
    groups = {
        f"{len(failed)} failed": failed,
        f"{len(partial)} mostly unmapped": partial,
        f"{len(doubtful)} with warnings": doubtful,
        "Also failed": [entry for entry in joined if entry.error],
        "Also incomplete or in doubt": [entry for entry in joined if entry.is_doubtful],
    }
    return {words: entries for words, entries in groups.items() if entries}


def _estimated_areas(done: Sequence[Entry], classes: Sequence[Name]) -> Table:
    rows = []
    for entry in done:
        if entry.estimates is None:
            continue
        # Labels that only the test has come after the legend's.
        areas = entry.estimates["area_ha"][: len(classes)]
        intervals = entry.estimates["area_ha_interval"][: len(classes)]
        rows.append(Row(Name(entry.title), [Cell(amount(area, 1)) for area in areas]))
        ends = [Cell(wording.between(interval)) for interval in intervals]
        rows.append(Row(Name(f"{entry.name}, 95% interval"), ends, "soft"))
    return Table("Map", classes, rows)


def _mapped_areas(done: Sequence[Entry], classes: Sequence[Name]) -> Table:
    rows = []
    for entry in done:
        sizes = [*entry.record["mapped"][: len(classes)], wording.unmapped(entry.record)]
        rows.append(Row(Name(entry.title), [Cell(amount(size["hectares"], 1)) for size in sizes]))
    return Table("Map", [*classes, Name("Unmapped")], rows)
