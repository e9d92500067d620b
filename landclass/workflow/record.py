"""What `run.json` says of a run, so that it can be repeated."""

import hashlib
import json
import os
import platform
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from landclass import __version__
from landclass._util.json_values import without_secrets
from landclass._util.notes import cautions
from landclass.accuracy.assessment import Assessment
from landclass.engine.compute import Compute
from landclass.errors import redact
from landclass.maps.class_map import ClassMap

_HASHED_BYTES = 4 << 20
_SAMPLES, _SAMPLE_BYTES = 16, 16 << 10


class Outcome(NamedTuple):
    """What came of one folder: the start of its `run.json`, and its accuracy if it has one."""

    record: dict[str, Any]
    accuracy: Assessment | None


def run_record(
    name: str,
    settings: dict[str, Any],
    class_map: ClassMap,
    notes: Sequence[str],
    compute: Compute,
    **details: Any,
) -> dict[str, Any]:
    """Describe a map and how it came about, for `run.json` and the report."""
    record = {
        "format": 1,
        "scene": name,
        "config": settings,
        "versions": versions(),
        **details,
        "mapped": class_map.coverage(compute).entries(class_map.legend),
        "notes": notes,
        "warnings": cautions(notes),
    }
    return dict(without_secrets(record))


def versions() -> dict[str, str]:
    """Name the versions of landclass and of the libraries that could change a result."""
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
    """Hash JSON values, whatever the order of their keys."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
