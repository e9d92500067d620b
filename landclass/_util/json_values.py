"""Values as JSON can hold them, and as they may be published."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from landclass.errors import redact


def to_json(value: Any) -> Any:
    """Turn nested arrays, tuples and mappings into JSON values, with None for NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def without_secrets(value: Any) -> Any:
    """Remove passwords and signatures from every URL in nested values."""
    if isinstance(value, dict):
        return {key: without_secrets(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_secrets(item) for item in value]
    return redact(value) if isinstance(value, str) else value
