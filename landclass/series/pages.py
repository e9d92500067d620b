"""Temporary room on disk, in pages that several threads can write and read at once."""

import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from landclass.errors import InputError

_PAGE_BYTES = 1 << 20
_IN_MEMORY_BYTES = 16 << 20
#: One file takes one write at a time, so the pages after the first so many take turns among more.
_FIRST_FILE_PAGES, _MORE_FILES = 256, 4


@contextmanager
def needing_room() -> Iterator[None]:
    """Turn a failure to write a temporary file into an error that says what to do."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{tempfile.gettempdir()}: a series' temporary file cannot be written "
            f"({error.strerror}). Make room, or set TMPDIR to another folder."
        ) from None


class Pages:
    """Numbered pages. Any list of them holds one run of bytes.

    One thread at a time may `take` and `give_back`, and any number may `read` and `write`.
    """

    def __init__(self) -> None:
        self._count = 0
        self.free: list[int] = []
        self._files: list[tuple[Any, threading.Lock]] = []
        for _ in range(1 + _MORE_FILES):
            file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)
            weakref.finalize(self, _discard, file)
            self._files.append((file, threading.Lock()))

    @property
    def size(self) -> int:
        """The bytes of all pages, whether they are free or not."""
        return self._count * _PAGE_BYTES

    def count_for(self, size: int) -> int:
        """Count the pages that `size` bytes need."""
        return -(-size // _PAGE_BYTES)

    def take(self) -> int:
        """Take a free page, or else a new one."""
        if self.free:
            return self.free.pop()
        self._count += 1
        return self._count - 1

    def give_back(self, pages: Sequence[int]) -> None:
        """Let others take some pages."""
        self.free += pages

    def write(self, pages: Sequence[int], start: int, values: np.ndarray) -> None:
        """Write a contiguous array, `start` bytes into some pages."""
        for number, offset, span in _spans(pages, start, values):
            file, seeking = self._files[number]
            with seeking, needing_room():
                file.seek(offset)
                file.write(span)
                file.flush()

    def read(self, pages: Sequence[int], start: int, out: np.ndarray) -> None:
        """Fill a contiguous array from `start` bytes into some pages."""
        for number, offset, span in _spans(pages, start, out):
            file, seeking = self._files[number]
            with seeking:
                file.seek(offset)
                file.readinto(span)


def _discard(file: Any) -> None:
    """Close a file without waiting for it, since freeing gigabytes takes the system seconds."""
    try:
        threading.Thread(target=file.close).start()
    except RuntimeError:  # Python is shutting down
        file.close()


def _spans(
    pages: Sequence[int], start: int, values: np.ndarray
) -> Iterator[tuple[int, int, memoryview]]:
    """Cut an array's bytes at the ends of pages. Yield each part after its file and place there."""
    rest = values.data.cast("B")
    while rest:
        at, within = divmod(start, _PAGE_BYTES)
        number, place = 0, pages[at]
        if place >= _FIRST_FILE_PAGES:
            place, turn = divmod(place - _FIRST_FILE_PAGES, _MORE_FILES)
            number = 1 + turn
        count = min(len(rest), _PAGE_BYTES - within)
        yield number, place * _PAGE_BYTES + within, rest[:count]
        start, rest = start + count, rest[count:]
