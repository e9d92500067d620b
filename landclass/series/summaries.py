"""From the observations of some pixels to a series' bands: composites and temporal summaries."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from landclass.errors import InputError, choices, concerning
from landclass.features.base import SUMMARY, Expression, Feature
from landclass.features.expressions import INDICES
from landclass.features.temporal import CLEAR, harmonic_terms, share_of
from landclass.scenes.scene import find_band
from landclass.series import kernels
from landclass.series.season import Season

DAYS_A_YEAR = 365.25
_MEDIAN = np.array([0.5])


def period_bands(bands: Sequence[str], season: Season) -> tuple[str, ...]:
    """Name the composites of the dates' bands: as they are, or ``t1.red`` and so on."""
    if season.every is None:
        return tuple(bands)
    return tuple(f"t{n + 1}.{band}" for n in range(season.periods) for band in bands)


def for_each_period(
    features: Sequence[Feature], bands: Sequence[str], season: Season
) -> list[Feature]:
    """Repeat for each period the features that are a date's band or an index, such as ``ndvi``."""
    repeated: list[Feature] = []
    for feature in features:
        is_plain = isinstance(feature, Expression) and feature.name == feature.expression
        if is_plain and (find_band(feature.name, bands) or feature.name.lower() in INDICES):
            names = period_bands([feature.name], season)
            if names != (feature.name,):
                repeated += [Expression(expression=name) for name in names]
                continue
        repeated.append(feature)
    return repeated


@dataclass(frozen=True)
class Observations:
    """The dates of some pixels, in the form that the kernels take."""

    #: (bands, dates, pixels), with NaN where a date is not clear.
    values: np.ndarray
    #: Each date's day of the year, which runs on past 365 in later years, and its period.
    days: np.ndarray
    periods: np.ndarray


class Summaries:
    """The work that gives some of a series' bands, with each read and each sort done once.

    Parameters
    ----------
    wanted
        Composites, temporal summaries such as ``p90 of ndvi``, or `CLEAR`.
    bands, spectral
        The bands of a date, and those by which a medoid or the greenest date is chosen.
    counted
        The bands that must be valid for a date to count as clear.

    Attributes
    ----------
    inputs : list of str
        The bands of each date that must be read, in the order of `Observations.values`.
    courses : list of str
        The bands of which a composite is wanted.
    planes : list of str
        What is computed: each of the `courses` in all periods, and then the rest of `wanted`.
    """

    def __init__(
        self,
        wanted: Sequence[str],
        season: Season,
        bands: Sequence[str],
        spectral: Sequence[str],
        counted: Sequence[str] = (),
    ) -> None:
        self._season = season
        band_of = {name: band for band in bands for name in period_bands([band], season)}
        self.courses = list(dict.fromkeys(band_of[name] for name in wanted if name in band_of))
        composites = [*period_bands([band], season) for band in self.courses]
        others = list(dict.fromkeys(name for name in wanted if name not in band_of))
        self.planes = [*composites, *others]
        #: Places among the planes, by expression and statistic.
        self._statistics: dict[str, dict[str, int]] = {}
        self._counted: Sequence[str] = ()
        for at, name in enumerate(others, len(composites)):
            if summary := SUMMARY.fullmatch(name):
                self._statistics.setdefault(summary["of"], {})[summary["statistic"]] = at
            elif name == CLEAR:
                self._counted, self._clear_at = counted or spectral, at
            else:
                raise InputError(f"the series has no band '{name}'. {choices(name, bands)}")

        self._expressions = {}
        for text, places in self._statistics.items():
            with concerning(f"feature '{next(iter(places))} of {text}'"):
                self._expressions[text] = _bound(text, bands)
        inputs = [*bound.bands_ for bound in self._expressions.values()]
        self._choosing: Sequence[str] = ()
        if self.courses and season.composite in ("medoid", "max_ndvi"):
            self._choosing = spectral
        if self.courses and season.composite == "max_ndvi":
            with concerning("composite 'max_ndvi'"):
                self._ndvi = _bound("ndvi", bands)
            inputs += self._ndvi.bands_
        self.inputs = list(dict.fromkeys([*self._choosing, *self.courses, *self._counted, *inputs]))

    def compute(self, layers: np.ndarray, days: np.ndarray, periods: np.ndarray) -> np.ndarray:
        """Compute the planes, and give the layer that holds each. An empty period is left as NaN.

        Parameters
        ----------
        layers : (planes + inputs x dates, pixels) array
            Room for the planes, and then the observations. A period of one date stays among those.
        days, periods
            As in `Observations`.
        """
        out, values = np.split(layers, [len(self.planes)])
        observed = Observations(values.reshape(len(self.inputs), len(days), -1), days, periods)
        places = np.arange(len(out))
        by_band = dict(zip(self.inputs, observed.values))
        if self.courses:
            self._composite(observed, by_band, out, places)
        for text, wanted in self._statistics.items():
            values = np.ascontiguousarray(self._expressions[text].compute(by_band), np.float32)
            found = statistics(values, days, list(wanted))
            for name, at in wanted.items():
                out[at] = found[name]
        if self._counted:
            numbers = np.array([self.inputs.index(band) for band in self._counted])
            kernels.count_clear(observed.values, numbers, out[self._clear_at])
        return places

    def _composite(
        self,
        observed: Observations,
        by_band: dict[str, np.ndarray],
        out: np.ndarray,
        places: np.ndarray,
    ) -> None:
        count = self._season.periods
        edges = np.searchsorted(observed.periods, np.arange(count + 1)).tolist()
        runs = {n: slice(*edges[n : n + 2]) for n in range(count) if edges[n] < edges[n + 1]}
        empty = [period for period in range(count) if period not in runs]
        chosen = self._choose_dates(observed, by_band, runs) if self._choosing else None
        for number, band in enumerate(self.courses):
            course = out[number * count : (number + 1) * count]
            first_date = len(out) + self.inputs.index(band) * len(observed.days)
            course[empty] = np.nan
            for period, run in runs.items():
                values = by_band[band][run]
                if chosen is not None:
                    kernels.take_dates(values, chosen[period], course[period])
                elif len(values) == 1:
                    places[number * count + period] = first_date + run.start
                elif self._season.composite == "median":
                    network = kernels.sorting_network(len(values))
                    kernels.quantiles(values, network, _MEDIAN, course[period : period + 1])
                else:
                    course[period] = _moments(values)["mean"]

    def _choose_dates(
        self, observed: Observations, by_band: dict[str, np.ndarray], runs: dict[int, slice]
    ) -> np.ndarray:
        """Find (periods, pixels) positions, each within its period, of the date to take whole."""
        spectra = observed.values[: len(self._choosing)]
        chosen = np.empty((self._season.periods, spectra.shape[-1]), np.float32)
        if self._season.composite == "medoid":
            for period, run in runs.items():
                kernels.medoids(spectra, run.start, run.stop, chosen[period])
            return chosen
        ndvi = np.where(np.isnan(spectra).any(axis=0), np.nan, self._ndvi.compute(by_band))
        positions = np.arange(len(ndvi), dtype=float)
        for period, run in runs.items():
            kernels.at_highest(ndvi[run], positions, chosen[period])
        return chosen


def _bound(text: str, bands: Sequence[str]) -> Expression:
    bound = Expression(expression=text).bind(bands)
    if not all(find_band(band, bands) for band in bound.bands_):
        raise InputError(
            f"'{text}' is a summary already. Give 'of' a band, an index or arithmetic."
        )
    return bound


def statistics(values: np.ndarray, days: np.ndarray, names: Sequence[str]) -> dict[str, np.ndarray]:
    """Compute the named statistics over time of (dates, pixels), each as a (pixels,) array."""
    pixels = values.shape[1]
    found: dict[str, np.ndarray] = {}
    shares = {name: share for name in names if (share := share_of(name)) is not None}
    if shares:
        out = np.empty((len(shares), pixels), np.float32)
        network = kernels.sorting_network(len(values))
        kernels.quantiles(values, network, np.array(list(shares.values())), out)
        found.update(zip(shares, out))
    if not {"mean", "std", "count"}.isdisjoint(names):
        found.update(_moments(values))
    if "day_of_max" in names:
        found["day_of_max"] = np.empty(pixels, np.float32)
        kernels.at_highest(values, days, found["day_of_max"])
    for order in {int(name[1]) for name in names if name.startswith("h")}:
        out = np.empty((1 + 2 * order, pixels), np.float32)
        kernels.fit_terms(values, _waves(days, order), out)
        found.update(zip(harmonic_terms(order), out))
    return found


def _moments(values: np.ndarray) -> dict[str, np.ndarray]:
    out = np.empty((3, values.shape[1]), np.float32)
    kernels.moments(values, out)
    mean, variance, count = out
    return {"mean": mean, "std": np.sqrt(variance), "count": count + 0 * mean}


def _waves(days: np.ndarray, order: int) -> np.ndarray:
    """Tabulate (dates, terms): the constant, then each harmonic's cosine and sine."""
    angles = 2 * np.pi * np.outer(days, np.arange(1, order + 1)) / DAYS_A_YEAR
    waves = np.ones((len(days), 1 + 2 * order), np.float32)
    waves[:, 1::2], waves[:, 2::2] = np.cos(angles), np.sin(angles)
    return waves
