"""Context: steps that let a pixel's neighbours have a say in its class."""

import math
import re
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, WithJsonSchema

from landclass._util.settings import Number, Settings, Whole
from landclass.errors import InputError
from landclass.spatial.labels import majority
from landclass.spatial.sieving import sieve

_SIGMAS = 3  # where the Gaussian is cut off
_LEAST_SIGMA = 0.1  # pixels; it keeps the weights defined with no smoothing
LARGEST_SIEVE = 10_000  # pixels
_SIEVE_HALO = 128  # pixels; a sieve reads further only where it has to
_HECTARES = r"^\s*(\d+\.?\d*|\.\d+)\s*([hH][aA]|hectares?)\s*$"


def _sieve_size(value: Any) -> int | str:
    """Read a number of pixels, or an area such as "0.5 ha"."""
    text = str(value).strip()
    if area := re.match(_HECTARES, text):
        return f"{area[1]} ha"
    if not re.fullmatch(r"\d+(\.0*)?", text):
        raise ValueError(
            f"should be a whole number of pixels, or an area such as '0.5 ha', but is {text!r}."
        )
    if float(text) > LARGEST_SIEVE:
        raise ValueError(f"is {text} pixels, and the limit is {LARGEST_SIEVE:,}. Give fewer.")
    return int(float(text))


_PIXELS_SCHEMA = {"type": "integer", "minimum": 0, "maximum": LARGEST_SIEVE}
SieveSize = Annotated[
    int | str,
    BeforeValidator(_sieve_size),
    WithJsonSchema({"anyOf": [_PIXELS_SCHEMA, {"type": "string", "pattern": _HECTARES}]}),
]


@dataclass(kw_only=True, eq=False)
class Spatial(Settings):
    """The steps that let neighbours change a pixel's class. They run in the order given here.

    Parameters
    ----------
    smooth : float, optional
        The sigma, in pixels, of a Gaussian that smooths the class probabilities. 0 turns it off.
    majority : int
        The odd side, in pixels, of a square whose commonest class its centre takes.
    sieve : int or str
        A number of pixels, or an area such as "0.5 ha". A smaller connected region is absorbed by
        its neighbours.

    Examples
    --------
    >>> import numpy as np
    >>> labels = np.array([[0, 0, 0], [0, 1, 0], [0, 0, 0]], np.uint16)
    >>> Spatial(majority=3).tidy(labels, classes=2).tolist()
    [[0, 0, 0], [0, 0, 0], [0, 0, 0]]
    >>> Spatial(smooth=1, majority=3).reach
    4
    """

    smooth: Annotated[Number, Field(ge=0, le=20)] | None = None
    majority: Annotated[Whole, Field(ge=0, le=51)] = 0
    sieve: SieveSize = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.majority and self.majority % 2 == 0:
            raise InputError(
                f"'majority' is a window's side, which must be odd. Use {self.majority + 1}."
            )

    @property
    def radius(self) -> int:
        """How far the smoothing reads, in pixels."""
        return math.ceil(_SIGMAS * (self.smooth or 0))

    @property
    def weights(self) -> np.ndarray:
        """The Gaussian along one axis, shaped (2 * radius + 1,), with a peak of 1."""
        offsets = np.arange(-self.radius, self.radius + 1)
        sigma = max(self.smooth or 0, _LEAST_SIGMA)
        return np.exp(-0.5 * (offsets / sigma) ** 2).astype(np.float32)

    @property
    def sieve_hectares(self) -> float | None:
        """The sieve's area, or None if it is given in pixels."""
        if isinstance(self.sieve, str):
            return float(self.sieve.removesuffix(" ha"))
        return None

    @property
    def label_reach(self) -> int:
        """How far the majority filter and the sieve read together at first, in pixels."""
        if isinstance(self.sieve, str):
            return self.majority // 2 + _SIEVE_HALO
        sieve_reach = 2 * self.sieve if self.sieve > 1 else 0
        return self.majority // 2 + min(sieve_reach, _SIEVE_HALO)

    @property
    def reach(self) -> int:
        """How far all steps read together at first, in pixels."""
        return self.radius + self.label_reach

    @property
    def window_reach(self) -> int:
        """How far a pixel's values weigh on other pixels, in pixels."""
        return self.radius + self.majority // 2

    def vote(self, labels: np.ndarray, classes: int) -> np.ndarray:
        """Run the majority filter alone, on labels as `tidy` takes them."""
        if self.majority > 1:
            return majority(labels, classes, self.majority // 2)
        return labels

    def tidy(self, labels: np.ndarray, classes: int) -> np.ndarray:
        """Run the majority filter and a sieve in pixels on (y, x) uint16 class positions.

        Labels of `classes` and above are no class: they neither vote nor change.
        """
        if isinstance(self.sieve, str):
            raise InputError("a bare array's pixels have no area. Give 'sieve' in pixels.")
        labels = self.vote(labels, classes)
        if self.sieve > 1:
            labels = sieve(labels, classes, self.sieve)
        return labels
