"""Temporary files and folders that outlive no run: those that killed runs left are cleared."""

import errno
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Buffer
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

_PREFIX = ".landclass-tmp-"
_IN_USE = ".in-use"


class ScratchFile:
    """A temporary file of bytes that threads share. It lasts until it is closed or freed.

    It lies in `folder`, or else in the system's temporary folder.

    Examples
    --------
    >>> file, found = ScratchFile(), bytearray(5)
    >>> file.append(b"crop"), file.append(b"water")
    (0, 4)
    >>> file.read_into(found, 4)
    >>> found.decode()
    'water'
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._opened: BinaryIO | None = None
        self._seeking = threading.RLock()

    @property
    def _file(self) -> Any:
        """The file, which is made on first use."""
        if self._opened is None:
            self._opened = tempfile.TemporaryFile(buffering=0, dir=self._folder)
            weakref.finalize(self, self._opened.close)
        return self._opened

    def close(self) -> None:
        """Delete the file."""
        if self._opened is not None:
            self._opened.close()

    def append(self, content: Buffer) -> int:
        """Write contiguous `content` at the end, and return its offset."""
        with self._seeking:
            offset = self._file.seek(0, os.SEEK_END)
            self.write_at(content, offset)
        return offset

    def write_at(self, content: Buffer, offset: int) -> None:
        """Write contiguous `content` at an offset."""
        with self._seeking:
            self._file.seek(offset)
            if self._file.write(content) != memoryview(content).nbytes:
                raise OSError(errno.ENOSPC, "the disk is full")

    def read_into(self, room: Buffer, offset: int) -> None:
        """Fill contiguous `room` with the bytes at an offset."""
        with self._seeking:
            self._file.seek(offset)
            if self._file.readinto(room) != memoryview(room).nbytes:
                raise OSError(errno.EIO, "a temporary file was cut short")


class TemporaryFolder:
    """An empty, hidden folder that lasts until this object is closed or freed.

    Parameters
    ----------
    folder : Path, optional
        Where to make it. The default is the system's temporary folder.

    Attributes
    ----------
    path : Path
        The folder, which may be renamed to keep it.

    Examples
    --------
    >>> with TemporaryFolder() as path:
    ...     path.is_dir()
    True
    >>> path.exists()
    False
    """

    def __init__(self, folder: Path | None = None) -> None:
        folder = folder or Path(tempfile.gettempdir())
        folder.mkdir(parents=True, exist_ok=True)
        clear_leftovers(folder)
        while True:
            # The outer folder holds `path`, and beside it the lock that shows it to be in use.
            outer = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=folder.absolute()))
            lock = FileLock(outer / _IN_USE, thread_local=False)
            self.path = outer / "new"
            with suppress(FileNotFoundError):  # another run cleared it before it was locked
                lock.acquire()
                self.path.mkdir()
                break
        self.close = weakref.finalize(self, _remove, outer, lock)

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {"path": self.path}  # a worker's copy removes nothing


def _remove(outer: Path, lock: FileLock) -> None:
    shutil.rmtree(outer, ignore_errors=True)
    if os.name == "nt":  # the lock's file was open, so it and the folder are still there
        release_and_remove(lock)
        with suppress(OSError):
            outer.rmdir()
    else:
        lock.release()


def release_and_remove(lock: Any) -> None:
    """Remove a lock's file at a moment when no other run can be holding it.

    That is while we still hold it, except on Windows, which never removes a file that is open.
    """
    if os.name == "nt":
        lock.release()
    with suppress(OSError):
        os.unlink(lock.lock_file)
    lock.release()


def clear_leftovers(folder: Path) -> None:
    """Remove the temporary folders in `folder` that no living run holds."""
    for outer in folder.glob(_PREFIX + "*"):
        with suppress(Timeout, OSError):
            lock = FileLock(outer / _IN_USE, timeout=0)
            lock.acquire()
            _remove(outer, lock)
