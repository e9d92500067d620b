"""What the training data and the scene say before any map is made."""

from typing import NamedTuple


class Finding(NamedTuple):
    """Something that a check found.

    Attributes
    ----------
    kind : str
        Which check it comes from, such as ``"mislabelled"``.
    text : str
        One sentence that says what is wrong and what to do.
    features : tuple
        The feature ids, in the truth file, that the text names.
    """

    kind: str
    text: str
    features: tuple[object, ...] = ()
