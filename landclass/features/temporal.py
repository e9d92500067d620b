"""Features of a series' clear dates: statistics and harmonics of any band, index or expression.

The series computes them, as bands with names such as ``p90 of ndvi``. So all that are asked for
share one read and one sort.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from landclass._util.settings import Texts, Whole
from landclass.errors import InputError, choices
from landclass.features.base import SUMMARY, Feature

#: The band of a series that counts each pixel's clear dates.
CLEAR = "clear"
STATISTICS = "min", "max", "mean", "std", "median", "day_of_max", "count"
_NAMED_SHARES = {"min": 0.0, "median": 0.5, "max": 1.0}


def share_of(statistic: str) -> float | None:
    """Give the quantile, from 0 to 1, that a statistic is, or None if it is no quantile."""
    if statistic.startswith("p"):
        return float(statistic[1:]) / 100
    return _NAMED_SHARES.get(statistic)


def harmonic_terms(order: int) -> list[str]:
    """Name the terms of a fit of `order` harmonics.

    Examples
    --------
    >>> harmonic_terms(1)
    ['h1_level', 'h1_cos1', 'h1_sin1']
    """
    waves = [f"{wave}{n}" for n in range(1, order + 1) for wave in ("cos", "sin")]
    return [f"h{order}_{term}" for term in ("level", *waves)]


@dataclass(kw_only=True, eq=False)
class Temporal(Feature):
    """Some summaries over time of each of some bands, indices or expressions."""

    of: Annotated[Texts, Field(min_length=1)]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.parts_: list[Feature] = []
        self.name = self.name or self._default_name

    @property
    def summaries(self) -> list[str]:
        """What is computed of each input."""
        raise NotImplementedError

    @property
    def _default_name(self) -> str:
        return f"{'_'.join(self.of)}_{'_'.join(self.summaries)}"

    @property
    def planes(self) -> Sequence[Feature]:
        return self.parts_

    @property
    def outputs(self) -> list[str]:
        return [part.name for part in self.parts_]

    def bind(self, bands: Sequence[str], spectral: Sequence[str] = ()) -> Self:
        bound = replace(self)
        for text in self.of:
            for summary in self.summaries:
                band = f"{summary} of {text}"
                bound.parts_.append(bound.expression_of(band, bands, self._name_of(text, summary)))
        if len(set(bound.outputs)) < len(bound.outputs):
            raise InputError("it lists something twice. Remove one.")
        bound.bands_ = [*part.bands_ for part in bound.parts_]
        return bound

    def _name_of(self, text: str, summary: str) -> str:
        if self.name == self._default_name:
            return f"{text}_{summary}"
        words = [self.name]
        if len(self.of) > 1:
            words.append(text)
        if len(self.summaries) > 1:
            words.append(summary)
        return "_".join(words)


@dataclass(kw_only=True, eq=False)
class Statistic(Temporal):
    """Statistics over the clear dates of a series.

    Parameters
    ----------
    statistic : str or list of str
        min, max, mean, std, median, day_of_max, count, or a percentile such as p90.
    of : str or list of str
        Bands, indices or expressions, which are computed on each date.

    Examples
    --------
    >>> Statistic(statistic=["p10", "p90"], of="ndvi").bind(["red", "nir"]).outputs
    ['ndvi_p10', 'ndvi_p90']
    """

    key = "statistic"
    statistic: Annotated[Texts, Field(min_length=1)]

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.summaries:
            is_percentile = name.startswith("p") and SUMMARY.fullmatch(f"{name} of it")
            if name not in STATISTICS and not is_percentile:
                raise InputError(
                    f"'{name}' is not a statistic. {choices(name, STATISTICS)} "
                    "A percentile is p0 to p100."
                )

    @property
    def summaries(self) -> list[str]:
        return [name.lower() for name in self.statistic]


@dataclass(kw_only=True, eq=False)
class Harmonics(Temporal):
    """The Fourier terms of the year, fitted to the clear dates of a series.

    Parameters
    ----------
    harmonics : int
        The number of waves, from 1 to 6. Each gives a cosine and a sine, after the level.
    of : str or list of str
        Bands, indices or expressions, which are computed on each date.

    Examples
    --------
    >>> Harmonics(harmonics=1, of="ndvi").bind(["red", "nir"]).outputs
    ['ndvi_h1_level', 'ndvi_h1_cos1', 'ndvi_h1_sin1']
    """

    key = "harmonics"
    harmonics: Annotated[Whole, Field(ge=1, le=6)]

    @property
    def summaries(self) -> list[str]:
        return harmonic_terms(self.harmonics)

    @property
    def _default_name(self) -> str:
        return f"{'_'.join(self.of)}_h{self.harmonics}"


@dataclass(kw_only=True, eq=False)
class ClearCount(Feature):
    """A series' count of clear dates, to be read from the same window as a model's features."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.name = self.name or CLEAR
        self.bands_, self.tree_ = [CLEAR], CLEAR

    def bind(self, bands: Sequence[str], spectral: Sequence[str] = ()) -> Self:
        return self

    def compute(self, by_band: Mapping[str, np.ndarray]) -> np.ndarray:
        return by_band[CLEAR]

    def spec(self) -> Any:
        return self.name
