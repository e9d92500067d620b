"""Telling whether a file has changed."""

import hashlib
import os
from typing import Any

_HASHED_BYTES = 4 << 20
_SAMPLES, _SAMPLE_BYTES = 16, 16 << 10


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
