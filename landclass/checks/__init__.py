"""What the training data and the scene say before any map is made."""

from typing import NamedTuple

from landclass.checks.places import Place


class Finding(NamedTuple):
    """Something that a check found.

    Attributes
    ----------
    kind : str
        Which check it comes from, such as ``"mislabelled"``.
    text : str
        What is wrong and what to do, and then where.
    features : tuple
        The feature ids, in the truth file, that the text names.
    places : tuple of Place
        The file and coordinates of each polygon or spot that the text names, in its order.
    """

    kind: str
    text: str
    features: tuple[object, ...] = ()
    places: tuple[Place, ...] = ()
