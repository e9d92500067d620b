"""A run's folders: one run at a time, whole results only, and hands off other people's files."""

import json
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from landclass._util.scratch import TemporaryFolder, clear_leftovers, release_and_remove
from landclass.errors import InputError, LandclassError
from landclass.outputs import overwriting as kinds
from landclass.outputs.in_use import FileInUse, move, require_closed
from landclass.outputs.overwriting import SIDECARS, require_not_inputs
from landclass.outputs.staging import RECORD, read_record, writing

_LOCK = ".landclass-lock"
_COMPLETE = ".landclass-complete"
_OBSOLETE = ".obsolete"
_SET_ASIDE = ".old"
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
    """Hold `directory` for one run, and refuse if another run is at work in it.

    The system frees the lock of a run that is killed, so a lock file left behind stops nobody.
    """
    lock = FileLock(directory.absolute() / _LOCK, timeout=0)
    with writing(directory):
        directory.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise LandclassError(
                f"{directory}: another run is writing there. Wait for it, or choose another "
                "'directory'."
            ) from None
    try:
        clear_leftovers(directory)
        yield
    finally:
        release_and_remove(lock)


class NotClaimed(Exception):
    """A worker cannot reach the run's directory, or is no longer the one to write a result."""


class Claim:
    """A worker's right to commit one result, which it holds while `path` bears its mark.

    `path` lies in a temporary folder of the run. A worker that sees another disk under the same
    name finds no such folder. One that outlives its run, or was given up for lost and replaced,
    finds its mark gone.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._mark = path, uuid.uuid4().bytes
        try:
            path.write_bytes(self._mark)
        except OSError:
            raise NotClaimed from None

    def require_held(self) -> None:
        """Raise `NotClaimed` unless the claim still holds."""
        with suppress(OSError):
            if self._path.read_bytes() == self._mark:
                return
        raise NotClaimed


@contextmanager
def replaced(folder: Path, inputs: Iterable[str]) -> Iterator[Path]:
    """Yield a temporary folder for a whole result, which then replaces the last one in `folder`.

    One rename commits it. From then on `recover` can finish the job, whatever interrupts it.
    """
    try:
        with writing(folder), TemporaryFolder(folder) as stage:
            yield stage
            names = os.listdir(stage)
            ours = require_replaceable(folder, names, inputs)
            # The old record goes first, so that it never describes a folder that lacks a file.
            obsolete = sorted(ours, key=lambda name: name != RECORD)
            (stage / _OBSOLETE).write_text(json.dumps(obsolete), encoding="utf-8")
            move(stage, folder / _COMPLETE)
    finally:
        tidy(folder)


def tidy(folder: Path) -> None:
    """Leave a folder with one whole result and no hidden files, or remove it if it is empty."""
    recover(folder)
    with suppress(OSError):
        folder.rmdir()


def recover(folder: Path) -> None:
    """Move a committed result in: the old files go first, and the new record comes last."""
    complete = folder / _COMPLETE
    with writing(folder):
        if (complete / _OBSOLETE).exists():
            _set_aside(folder, json.loads((complete / _OBSOLETE).read_bytes()))
            (complete / _OBSOLETE).unlink()
        if complete.exists():
            names = set(os.listdir(complete)) - {_SET_ASIDE}
            for name in sorted(names, key=lambda name: name == RECORD):
                move(complete / name, folder / name)
            _discard(complete)
        clear_leftovers(folder)


def _set_aside(folder: Path, names: Iterable[str]) -> None:
    """Move the old files out of the way. If one is in use, put all back and drop the new result."""
    complete = folder / _COMPLETE
    aside = complete / _SET_ASIDE
    aside.mkdir(exist_ok=True)
    for name in names:
        old = folder / Path(name).name
        try:
            with suppress(FileNotFoundError):
                move(old, aside / old.name)
        except PermissionError:
            for moved in sorted(os.listdir(aside), key=lambda name: name == RECORD):
                move(aside / moved, folder / moved)
            _discard(complete)
            raise FileInUse.at(old) from None


def _discard(complete: Path) -> None:
    """Remove a committed folder by one rename, so that a kill cannot leave a part to recover."""
    with TemporaryFolder(complete.parent) as waste:
        move(complete, waste / "discarded")


def require_replaceable(folder: Path, names: Iterable[str], inputs: Iterable[str]) -> set[str]:
    """Refuse if any of `names` in `folder` is not ours, or a file is in use. Return our names."""
    if not folder.is_dir():
        return set()
    names = list(names)
    written = _written_by_us(folder)
    sidecars = [name + end for name in written if name.endswith(".tif") for end in SIDECARS]
    files = {entry.name for entry in folder.iterdir() if not entry.is_dir()}
    ours = files & {*written, *sidecars}
    affected = [folder / name for name in {*names, *ours}]
    if inputs := list(inputs):
        require_not_inputs(affected, inputs)
    require_closed(affected)
    for name in sorted(names):
        # The file system says whether a name in other letter case is the same file.
        if name not in ours and (folder / name).exists():
            raise not_ours(folder / name)
    return ours


def not_ours(path: Path) -> InputError:
    """Make the refusal to overwrite someone else's file in a run's folder."""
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
    """Tell whether a file that a run wrote has not been replaced by the user's own since."""
    kind = _RESULTS.get(path.name)
    if kind is None or not path.is_file() or path.stat().st_size == 0:
        return True
    if kind is kinds.PICTURE:
        return path.stat().st_size == size
    return kind.describes(path)


def intact_record(folder: Path) -> dict[str, Any] | None:
    """Return the record of the last run, if all of its files are still as they were written."""
    record = read_record(folder)
    if record is None:
        return None
    for name, size in record["files"].items():
        path = folder / name
        if not path.is_file():
            return None
        if size is not None and size != path.stat().st_size:
            return None
    return record


def file_sizes(stage: Path) -> dict[str, int | None]:
    """List the size of each file in bytes for a run's record, or None where it may change."""
    sizes: dict[str, int | None] = {RECORD: None}
    for file in sorted(stage.iterdir()):
        is_sidecar = file.suffix in (".xml", ".qml")  # which a GIS may rewrite
        sizes[file.name] = None if is_sidecar else file.stat().st_size
    return sizes
