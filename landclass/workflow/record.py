"""What `run.json` says of a run, so that it can be repeated."""

import hashlib
import json
import os
import platform
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from landclass import __version__
from landclass.errors import redact

_HASHED_BYTES = 4 << 20
_SAMPLES, _SAMPLE_BYTES = 16, 16 << 10


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = round(self.seconds.get(stage, 0) + time.perf_counter() - start, 3)


def versions() -> dict[str, str]:
    import dask
    import numba
    import numpy
    import rasterio

    libraries = {module.__name__: module.__version__ for module in (numpy, numba, dask, rasterio)}
    return {
        "landclass": __version__,
        "python": platform.python_version(),
        "gdal": rasterio.__gdal_version__,
        **libraries,
    }


def fingerprints(paths: Iterable[str]) -> dict[str, Any]:
    """Return each file's `fingerprint`, under its path without passwords or signatures."""
    return {redact(path): fingerprint(path) for path in sorted(set(paths))}


def fingerprint(path: str) -> dict[str, Any] | None:
    """Describe a file so that a change shows, or return None for what is no readable file.

    A small file goes by its content. Reading a large one through would take as long as mapping it,
    so it goes by samples of its content and by what the file system knows of it.
    """
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            if status.st_size <= _HASHED_BYTES:
                content = hashlib.file_digest(file, "sha256")
                return {"bytes": status.st_size, "sha256": content.hexdigest()}
            samples = hashlib.sha256()
            for number in range(_SAMPLES):
                file.seek((status.st_size - _SAMPLE_BYTES) * number // (_SAMPLES - 1))
                samples.update(file.read(_SAMPLE_BYTES))
    except OSError:
        return None
    return {
        "bytes": status.st_size,
        "modified_ns": status.st_mtime_ns,
        # Copying and unpacking restore the time of modification, but not these two.
        "changed_ns": status.st_ctime_ns,
        "inode": status.st_ino,
        "samples_sha256": samples.hexdigest(),
    }


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
