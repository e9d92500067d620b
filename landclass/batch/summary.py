"""`summary.csv` and `index.html`: every scene at a glance."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from landclass._util import wording
from landclass.batch.results import SceneResult
from landclass.legend import Legend
from landclass.outputs.folders import not_ours
from landclass.outputs.in_use import FileInUse, require_closed
from landclass.outputs.staging import staged, writing
from landclass.outputs.tables import write_csv

# Each file with what shows it to be ours
_MARKS = {
    "summary.csv": b"scene,status,validation,",
    "index.html": b'<meta name="generator" content="landclass">',
}
_EVERY = 5  # seconds


class Summary:
    """Kept up to date while the batch runs, so that it is of use after a kill too."""

    def __init__(self, directory: Path, names: Sequence[str], legend: Legend, report: bool) -> None:
        self.directory, self.legend, self.report = directory, legend, report
        self.results: dict[str, SceneResult | None] = dict.fromkeys(names)
        #: The folders that hold no scene's map: `change` and `areas`.
        self.answers: list[SceneResult] = []
        self.thumbnails: dict[str, bytes] = {}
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
        self._behind = True
        if result.name not in self.results:
            self.answers.append(result)
            return
        self.results[result.name] = result
        if self.report and not result.error:
            from landclass.report.views import thumbnail

            self.thumbnails[result.name] = thumbnail(result.folder / "classes.tif", self.legend)
        if time.monotonic() > self._due and not result.error:  # the error may be a full disk
            # A look at the summary must not stop a batch. Only the last write insists.
            with suppress(FileInUse):
                self._write()

    def _write(self) -> None:
        with staged(self.directory, outdates=self._ours) as stage:
            write_csv(stage / "summary.csv", self._rows())
            if self.report:
                from landclass.report.pages import write_page

                write_page(
                    stage / "index.html",
                    "index.html",
                    results=self.results,
                    answers=self.answers,
                    legend=self.legend,
                    thumbnails=self.thumbnails,
                )
        self._due, self._behind = time.monotonic() + _EVERY, False

    def _rows(self) -> Iterator[list[Any]]:
        areas = [f"{name} mapped ha" for name in (*self.legend.names, "unclassified")]
        gap_titles = ["unmapped ha", "unmapped share", "unmapped cause"]
        yield [
            "scene",
            "status",
            "validation",
            "overall",
            "overall_low",
            "overall_high",
            "kappa",
            "error",
            *areas,
            *gap_titles,
        ]
        for name, result in self.results.items():
            figures: list[Any] = [None] * 5
            if result is None or result.error:
                yield [
                    name,
                    "failed" if result else "waiting",
                    *figures,
                    result and result.error,
                    *[None] * (len(areas) + len(gap_titles)),
                ]
                continue
            if accuracy := result.accuracy:
                overall, interval = accuracy.headline
                how = "area_weighted" if "estimates" in accuracy else accuracy.validation
                figures = [how, overall, *(interval or (None, None)), accuracy.kappa]
            gaps = wording.unmapped(result.record)
            yield [
                name,
                wording.status(result.record),
                *figures,
                None,
                *(entry["hectares"] for entry in result.record["mapped"][:-1]),
                gaps["hectares"],
                gaps["share"],
                wording.unmapped_causes(gaps),
            ]
