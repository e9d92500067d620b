"""A run's folders: one run at a time, whole results only, and hands off other people's files."""

import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from landclass.errors import InputError, LandclassError
from landclass.outputs.staging import RECORD, SIDECARS, read_record, require_not_inputs, writing
from landclass.scratch import Workroom, clear_leftovers

_COMPLETE = ".landclass-complete"
_OBSOLETE = ".obsolete"
_RESULTS = [
    "classes.tif",
    "classes.tif.aux.xml",
    "classes.qml",
    "confidence.tif",
    "probabilities.tif",
    "distance.tif",
    "map.png",
    "report.html",
    "accuracy.json",
    "error_matrix.csv",
    "area_matrix.csv",
    "model.json",
    "run.json",
]


@contextmanager
def exclusive(directory: Path) -> Iterator[None]:
    """Refuse if another run is at work in `directory`."""
    with writing(directory):
        room = Workroom(directory, "run-")
    with room:
        for _ in range(20):  # of two that start together, the later name gives way
            if not (rivals := room.rivals()) or min(rivals) < room.path.parent:
                break
            time.sleep(0.05)
        if rivals:
            raise LandclassError(
                f"{directory}: another run is writing there. Wait for it, or choose another "
                "'directory'."
            )
        yield


@contextmanager
def replaced(folder: Path, inputs: Iterable[str]) -> Iterator[Path]:
    """A place for a whole result, which then takes the place of the last one.

    One rename commits it. From then on `recover` can finish the job, whatever interrupts it.
    """
    try:
        with writing(folder), Workroom(folder) as stage:
            yield stage
            names = os.listdir(stage)
            ours = require_replaceable(folder, names, inputs)
            (stage / _OBSOLETE).write_text(
                json.dumps(sorted(ours, key=lambda name: name != RECORD))
            )
            stage.rename(folder / _COMPLETE)
    finally:
        recover(folder)
        with suppress(OSError):
            folder.rmdir()  # if nothing came of it


def recover(folder: Path) -> None:
    """Move a committed result in: the old files go first, and the new record comes last."""
    complete = folder / _COMPLETE
    with writing(folder):
        if (complete / _OBSOLETE).exists():
            for name in json.loads((complete / _OBSOLETE).read_text()):
                (folder / Path(name).name).unlink(missing_ok=True)
            (complete / _OBSOLETE).unlink()
        if complete.exists():
            for name in sorted(os.listdir(complete), key=lambda name: name == RECORD):
                os.replace(complete / name, folder / name)
            complete.rmdir()
        clear_leftovers(folder)


def require_replaceable(folder: Path, names: Iterable[str], inputs: Iterable[str]) -> set[str]:
    """Refuse if any of `names` is there and not ours. Returns all that is ours."""
    if not folder.is_dir():
        return set()
    present, ours = set(os.listdir(folder)), set(_written_by_us(folder))
    ours = present & (
        ours | {name + end for name in ours if name.endswith(".tif") for end in SIDECARS}
    )
    require_not_inputs([folder / name for name in {*names, *ours}], inputs)
    for name in sorted(present.intersection(names) - ours):
        raise not_ours(folder / name)
    return ours


def not_ours(path: Path) -> InputError:
    return InputError(
        f"{path}: was not written by a landclass run, and would be overwritten. Move it, or choose "
        "another 'directory'."
    )


def _written_by_us(folder: Path) -> Iterable[str]:
    if record := read_record(folder):
        return list(record["files"])
    # With the record gone, a model of ours still shows whose folder this is.
    with suppress(OSError, ValueError, TypeError):
        if "landclass" in json.loads((folder / "model.json").read_bytes()):
            return _RESULTS if (folder / "classes.qml").exists() else ["model.json"]
    return []


def intact_record(folder: Path) -> dict[str, Any] | None:
    """The record of the last run, if all of its files are still as they were written."""
    record = read_record(folder)
    for name, size in record["files"].items() if record else ():
        if not (folder / name).is_file() or size not in (None, (folder / name).stat().st_size):
            return None
    return record


def file_sizes(stage: Path) -> dict[str, int | None]:
    """For the record. A GIS may rewrite a map's sidecars, so their sizes do not count."""
    return {RECORD: None} | {
        file.name: None if file.suffix in (".xml", ".qml") else file.stat().st_size
        for file in sorted(stage.iterdir())
    }
