"""What the training data and the scene say before any map is made."""

from typing import NamedTuple


class Finding(NamedTuple):
    """`text` is one sentence that says what to do; `features` holds the ids that it names."""

    kind: str
    text: str
    features: tuple[object, ...] = ()
