"""Temporary folders that outlive no run: those that killed runs left are cleared."""

import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

_PREFIX = ".landclass-tmp-"
_IN_USE = ".in-use"


class TemporaryFolder:
    """`path` is an empty, hidden folder inside `folder`, until this object is closed or freed."""

    def __init__(self, folder: Path | None = None, kind: str = "") -> None:
        folder = folder or Path(tempfile.gettempdir())
        folder.mkdir(parents=True, exist_ok=True)
        clear_leftovers(folder)
        while True:
            room = Path(tempfile.mkdtemp(prefix=_PREFIX + kind, dir=folder.absolute()))
            lock, self.path = FileLock(room / _IN_USE, thread_local=False), room / "new"
            with suppress(FileNotFoundError):  # another run cleared it before it was locked
                lock.acquire()
                self.path.mkdir()
                break
        self._kind = kind
        self.close = weakref.finalize(self, _remove, room, lock)

    def rivals(self) -> list[Path]:
        """The other rooms of its kind that are in use beside it."""
        room = self.path.parent
        clear_leftovers(room.parent)
        return [other for other in room.parent.glob(f"{_PREFIX}{self._kind}*") if other != room]

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {"path": self.path}  # a worker's copy removes nothing


def _remove(room: Path, lock: FileLock) -> None:
    shutil.rmtree(room, ignore_errors=True)
    lock.release()
    shutil.rmtree(room, ignore_errors=True)  # Windows keeps a locked file


def clear_leftovers(folder: Path) -> None:
    for room in folder.glob(_PREFIX + "*"):
        with suppress(Timeout, OSError), FileLock(room / _IN_USE, timeout=0):
            shutil.rmtree(room, ignore_errors=True)
