"""The keys that say which days a series spans, and how its dates are combined."""

import datetime
import re
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

Composite = Literal["median", "medoid", "mean", "max_ndvi"]


class Period(NamedTuple):
    """The length of each of a series' periods."""

    count: int  # type: ignore[assignment]
    unit: Literal["days", "months"]

    def __str__(self) -> str:
        return f"{self.count} {self.unit}"


def _day(value: Any) -> datetime.date:
    """Take a date, a time, or the ISO text of either."""
    text = str(value).strip()
    if start := re.match(r"\d{4}-\d\d-\d\d(?!\d)|\d{8}(?!\d)", text):
        try:
            return datetime.date.fromisoformat(start[0])
        except ValueError:
            raise ValueError(f"{text} is not a day of the calendar. Correct it.") from None
    raise ValueError(f"'{text}' is not a date. Write year, month and day, as in 2017-03-01.")


def _span(value: Any) -> tuple[datetime.date, datetime.date]:
    if isinstance(value, str):  # as STAC writes an interval
        value = value.split("/")
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError("should be the first and the last day, as in [2017-03-01, 2017-10-31].")
    first, last = map(_day, value)
    if last < first:
        raise ValueError(f"ends on {last}, before it starts on {first}. Give the first day first.")
    return first, last


def _period(value: Any) -> Period:
    words = re.fullmatch(r"([1-9]\d{0,3})? *(day|month)s?", str(value).strip().lower())
    if words is None:
        raise ValueError(f"'{value}' is not a period. Write, for example, '16 days' or '2 months'.")
    return Period(int(words[1] or 1), "days" if words[2] == "day" else "months")


def _span_as_text(span: tuple[datetime.date, datetime.date]) -> list[str]:
    return [day.isoformat() for day in span]


_DAY_SCHEMA = {"type": ["string", "integer"]}
_SPAN_SCHEMA = {"type": ["array", "string"], "items": _DAY_SCHEMA, "minItems": 2, "maxItems": 2}

Day = Annotated[
    datetime.date,
    PlainValidator(_day),
    PlainSerializer(datetime.date.isoformat, return_type=str),
    WithJsonSchema(_DAY_SCHEMA),
]
Span = Annotated[
    tuple[datetime.date, datetime.date],
    PlainValidator(_span),
    PlainSerializer(_span_as_text),
    WithJsonSchema(_SPAN_SCHEMA),
]
Every = Annotated[
    Period,
    PlainValidator(_period),
    PlainSerializer(Period.__str__, return_type=str),
    WithJsonSchema({"type": "string"}),
]
