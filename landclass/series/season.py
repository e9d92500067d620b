"""The part of the year that a series covers, its periods, and how they carry to another year."""

import calendar
import datetime
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from landclass._util.notes import Remark
from landclass.config.fields import Section
from landclass.errors import InputError

Composite = Literal["median", "medoid", "mean", "max_ndvi"]
type Span = tuple[datetime.date, datetime.date]

#: Of the days that the training dates spanned, the share that another year must span.
_REFUSED, _NOTED = 0.5, 0.75
#: So far may a date lie from a season, in days, and still show the same time of year.
_SLACK = 31


class Every(Section):
    """The length of a period."""

    count: int = Field(ge=1)
    unit: Literal["days", "months"]

    @classmethod
    def of(cls, every: Any) -> Every | None:
        """Convert anything that has a `count` and a `unit`."""
        return None if every is None else cls(count=every.count, unit=every.unit)

    def __str__(self) -> str:
        unit = self.unit.removesuffix("s") if self.count == 1 else self.unit
        return f"{self.count} {unit}"

    def after(self, start: datetime.date, periods: int) -> datetime.date:
        """Give the first day after some whole periods. A month that is too short ends on its last.

        Examples
        --------
        >>> str(Every(count=1, unit="months").after(datetime.date(2021, 1, 31), 1))
        '2021-02-28'
        """
        if self.unit == "days":
            return start + datetime.timedelta(self.count * periods)
        years, month = divmod(start.month - 1 + self.count * periods, 12)
        return _date(start.year + years, month + 1, start.day)


class Season(Section):
    """How a series is composited, and over which part of the year. A model remembers this."""

    composite: Composite
    every: Every | None = None
    #: The month and day on which it starts, and its length in days and in periods.
    month: int = Field(ge=1, le=12)
    day: int = Field(ge=1, le=31)
    days: int = Field(ge=1, le=100_000)
    periods: int = Field(ge=1, le=100_000)
    #: The days from its start to the first and to the last date that was seen.
    seen: tuple[int, int]

    @classmethod
    def over(
        cls, span: Span, dates: Sequence[datetime.date], composite: Composite, every: Every | None
    ) -> Season:
        """Make the season from the first to the last day of `span`, which holds the `dates`."""
        first, last = span
        periods = 1
        while every and every.after(first, periods) <= last:
            periods += 1
        return cls(
            composite=composite,
            every=every,
            month=first.month,
            day=first.day,
            days=(last - first).days + 1,
            periods=periods,
            seen=((min(dates) - first).days, (max(dates) - first).days),
        )

    def span_in(self, year: int) -> Span:
        """Give the first and last day of the season that starts in `year`, in whole periods."""
        start = _date(year, self.month, self.day)
        if self.every is None:
            return start, start + datetime.timedelta(self.days - 1)
        return start, self.every.after(start, self.periods) - datetime.timedelta(1)

    def starts_in(self, year: int) -> list[datetime.date]:
        """List the first day of each period of the season that starts in `year`."""
        start, _ = self.span_in(year)
        if self.every is None:
            return [start]
        return [self.every.after(start, period) for period in range(self.periods)]

    def year_for(self, dates: Sequence[datetime.date]) -> tuple[int, list[str]]:
        """Find the year in which other dates show this season, or refuse them. Gives notes too."""
        first, last = min(dates), max(dates)
        years = range(first.year - 1 - self.days // 365, last.year + 2)
        shares = {year: self._share_spanned(year, dates) for year in years}
        year = max(years, key=lambda year: (shares[year], -self._days_off(year, dates)))
        start, end = self.span_in(year)
        remedy = f"Give the series dates from all of it, as in 'dates: [{start}, {end}]'"
        finding = (
            f"its dates run from {first} to {last}, and span {shares[year]:.0%} of the season "
            f"that the model was trained on, which starts on {start.day} {start:%B} and lasts "
            f"{self.days} days"
        )
        if shares[year] < _REFUSED:
            raise InputError(f"{finding}. {remedy}, or train on this series.")
        # A season of several years overlaps the one that starts a year later, and is no rival.
        rivals = [
            other
            for other in years
            if 366 * abs(other - year) >= self.days and shares[other] >= _NOTED
        ]
        if rivals:
            raise InputError(
                f"its dates run from {first} to {last}, and hold the model's season more than "
                f"once. Choose one, as in 'dates: [{start}, {end}]'."
            )
        if shares[year] < _NOTED:
            return year, [f"The model may fit the series poorly: {finding}. {remedy}."]
        return year, [Remark(f"The model's season is taken as {start} to {end}.")]

    def holds(self, year: int, date: datetime.date) -> bool:
        """Tell whether a date belongs to the season that starts in `year`."""
        start, end = self.span_in(year)
        slack = datetime.timedelta(_SLACK if self.every is None else 0)
        return start - slack <= date <= end + slack

    def _share_spanned(self, year: int, dates: Sequence[datetime.date]) -> float:
        start, _ = self.span_in(year)
        days = [(date - start).days for date in dates if self.holds(year, date)]
        if not days:
            return 0.0
        # Each date stands for the weeks around it.
        low, high = self.seen
        overlap = min(max(days), high) - max(min(days), low) + _SLACK
        return max(overlap / (high - low + _SLACK), 0.0)

    def _days_off(self, year: int, dates: Sequence[datetime.date]) -> int:
        return abs((min(dates) - self.span_in(year)[0]).days - self.seen[0])


def _date(year: int, month: int, day: int) -> datetime.date:
    _, last_day = calendar.monthrange(year, month)
    return datetime.date(year, month, min(day, last_day))
