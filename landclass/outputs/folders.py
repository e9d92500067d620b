"""A run's folders: one run at a time, whole results only, and hands off other people's files."""

import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from landclass._util.scratch import TemporaryFolder, clear_leftovers
from landclass.errors import InputError, LandclassError
from landclass.outputs import overwriting as kinds
from landclass.outputs.overwriting import SIDECARS, require_not_inputs
from landclass.outputs.staging import RECORD, read_record, writing

_COMPLETE = ".landclass-complete"
_OBSOLETE = ".obsolete"
_RESULTS = {
    "classes.tif": kinds.MAP,
    "classes.tif.aux.xml": kinds.CLASS_TABLE,
    "classes.qml": kinds.STYLE,
    **{f"{name}.tif": kind for name, kind in kinds.EXTRAS.items()},
    "map.png": kinds.PICTURE,
    "report.html": kinds.REPORT,
    **kinds.ACCURACY_FILES,
    "model.json": kinds.MODEL,
}


@contextmanager
def exclusive(directory: Path) -> Iterator[None]:
    """Refuse if another run is at work in `directory`."""
    with writing(directory):
        room = TemporaryFolder(directory, "run-")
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
        with writing(folder), TemporaryFolder(folder) as stage:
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
    names = list(names)
    present, ours = set(os.listdir(folder)), set(_written_by_us(folder))
    ours = present & (
        ours | {name + end for name in ours if name.endswith(".tif") for end in SIDECARS}
    )
    require_not_inputs([folder / name for name in {*names, *ours}], inputs)
    for name in sorted(names):
        # The file system says whether a name in other letter case is the same file.
        if name not in ours and (folder / name).exists():
            raise not_ours(folder / name)
    return ours


def not_ours(path: Path) -> InputError:
    return InputError(
        f"{path}: was not written by a landclass run, and would be overwritten. Move it, or choose "
        "another 'directory'."
    )


def _written_by_us(folder: Path) -> list[str]:
    if record := read_record(folder):
        return [name for name, size in record["files"].items() if _still_ours(folder / name, size)]
    # With the record gone, each file speaks for itself. Two kinds cannot, without their map.
    names = [name for name, kind in _RESULTS.items() if kind.describes(folder / name)]
    unmarked = () if "classes.tif" in names else ("map.png", "probabilities.tif")
    ours = [name for name in names if name not in unmarked]
    if {"classes.tif", "model.json"} <= set(ours):
        ours.append(RECORD)  # damaged, if it is there
    return ours


def _still_ours(path: Path, size: int | None) -> bool:
    """Whether a file that a run wrote has not been replaced by the user's own since."""
    kind = _RESULTS.get(path.name)
    if kind is None or not path.is_file() or path.stat().st_size == 0:
        return True
    if kind is kinds.PICTURE:
        return path.stat().st_size == size
    return kind.describes(path)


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
