"""What `run.json` says of a run, so that it can be repeated."""

import hashlib
import json
import os
import platform
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from landclass import __version__
from landclass.errors import redact

_HASHED_BYTES = 4 << 20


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
    """A small file by its content, a large one by its size and time; None for what is no file."""
    return {
        redact(path): _fingerprint(path) if os.path.exists(path) else None
        for path in sorted(set(paths))
    }


def _fingerprint(path: str) -> dict[str, Any]:
    if os.path.isdir(path):
        files = (file for file in sorted(Path(path).rglob("*")) if file.is_file())
        return {"files": digest([(str(file), _fingerprint(str(file))) for file in files])}
    status = os.stat(path)
    if status.st_size > _HASHED_BYTES:
        return {"bytes": status.st_size, "modified_ns": status.st_mtime_ns}
    with open(path, "rb") as file:
        return {"bytes": status.st_size, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}


def without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_secrets(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_secrets(item) for item in value]
    return redact(value) if isinstance(value, str) else value


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
