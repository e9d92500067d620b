"""Context: steps that let a pixel's neighbours have a say in its class."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from landclass._util.settings import Number, Settings, Whole
from landclass.errors import InputError
from landclass.spatial.labels import majority, sieve


@dataclass(kw_only=True, eq=False)
class Spatial(Settings):
    """In this order: a Gaussian's sigma, a window's side, and the smallest patch, all in pixels."""

    smooth: Annotated[Number, Field(ge=0, le=20)] | None = None
    majority: Annotated[Whole, Field(ge=0, le=51)] = 0
    sieve: Annotated[Whole, Field(ge=0, le=250)] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.majority and self.majority % 2 == 0:
            raise InputError(
                f"'majority' is a window's side, which must be odd. Use {self.majority + 1}."
            )

    @property
    def radius(self) -> int:
        return math.ceil(3 * (self.smooth or 0))

    @property
    def weights(self) -> np.ndarray:
        """The smoothing window along one axis."""
        offsets = np.arange(-self.radius, self.radius + 1)
        return np.exp(-0.5 * (offsets / max(self.smooth or 0, 0.1)) ** 2).astype(np.float32)

    @property
    def label_reach(self) -> int:
        """How far the steps on labels read."""
        return self.majority // 2 + (2 * self.sieve if self.sieve > 1 else 0)

    @property
    def reach(self) -> int:
        return self.radius + self.label_reach

    @property
    def window_reach(self) -> int:
        """How far a pixel's values weigh on other pixels."""
        return self.radius + self.majority // 2

    def tidy(self, labels: np.ndarray, classes: int) -> np.ndarray:
        """Labels of `classes` and above are no class: they neither vote nor change."""
        if self.majority > 1:
            labels = majority(labels, classes, self.majority // 2)
        return sieve(labels, classes, self.sieve) if self.sieve > 1 else labels
