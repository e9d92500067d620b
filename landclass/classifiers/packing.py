"""Long arrays as short text, for `model.json`."""

import base64
import math
import zlib
from typing import Any

import numpy as np

_TYPES = "<i2", "<f4"
_MOST_BYTES = 1 << 28


def packed(array: np.ndarray) -> Any:
    """Give an int16 or float32 array as compressed bytes in base 64, and any other as lists."""
    if array.dtype.str not in _TYPES:
        return array.tolist()
    data = base64.b64encode(zlib.compress(array.tobytes())).decode()
    return {"type": array.dtype.str, "shape": list(array.shape), "zlib_base64": data}


def unpacked(stored: Any) -> np.ndarray:
    """Take back what `packed` gave. Anything else raises `ValueError`."""
    if not isinstance(stored, dict):
        return np.array(stored)
    if stored["type"] not in _TYPES:
        raise ValueError(f"an array has the type {stored['type']!r}")
    size = math.prod(map(int, stored["shape"])) * np.dtype(stored["type"]).itemsize
    if not 0 <= size <= _MOST_BYTES:
        raise ValueError("an array is too large")
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(base64.b64decode(stored["zlib_base64"]), size + 1)
    except zlib.error as error:
        raise ValueError(f"an array is damaged: {error}") from None
    if len(data) != size or not inflater.eof:
        raise ValueError("an array is cut short, or longer than its shape")
    return np.frombuffer(data, stored["type"]).reshape(stored["shape"]).copy()
