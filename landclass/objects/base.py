"""What every kind of object, and every way of deciding their classes, has in common."""

from dataclasses import dataclass

import numpy as np

from landclass.grid import Window
from landclass.scenes.scene import Scene

#: The only band of a scene of objects. It holds whole numbers from 1 on, and NaN where there is no
#: object. Its reader gives float64, since float32 is exact only up to 2**24. The scene's attribute
#: `count` is the highest number that can occur; some numbers may have no pixel.
OBJECT = "object"


def read_numbers(objects: Scene, window: Window) -> np.ndarray:
    """Read a scene of objects as (y, x) int64 numbers, with 0 where there is no object."""
    return np.fmax(objects.read(window)[0], 0).astype(np.int64)  # which turns NaN into 0


@dataclass(frozen=True)
class Decision:
    """The class shares of every object. Row n is object number n, so row 0 stands for no object.

    Attributes
    ----------
    shares : (count + 1, classes) float32 array
        The columns are the classes of the legend. A row sums to 1, or to less if some of the
        evidence is for no class. It is NaN for an object that could not be decided.
    pixels : (count + 1,) array of int
        How many valid pixels each object was decided from.
    held_out : (count + 1, classes) float32 array, optional
        The shares by models that were not trained on the object, and NaN where there is no such
        model. None if no folds were asked for.
    """

    shares: np.ndarray
    pixels: np.ndarray
    held_out: np.ndarray | None = None
