"""What a scene's report says first: how good the map is, and what undermines it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from landclass._util import wording
from landclass.accuracy.assessment import Assessment
from landclass.errors import plural
from landclass.report.caveats import MUCH_UNMAPPED, Caveat, map_caveats

_MOST_CONFUSIONS = 3


class Confusion(NamedTuple):
    """Ground of the class `reference` that the map calls `mapped`, and its size in words."""

    reference: str
    mapped: str
    size: str


class Verdict(NamedTuple):
    """The top of a scene's report.

    Attributes
    ----------
    overall : float or None
        The accuracy to quote, if it was measured.
    meaning : str
        The words that follow that figure.
    unmapped : str or None
        A sentence on the unmapped ground, unless there is none or a caveat tells of it.
    remarks : list of str
        The notes that are no caveats, for the end of the page.
    """

    overall: float | None
    meaning: str
    caveats: Sequence[Caveat]
    confusions: Sequence[Confusion]
    unmapped: str | None
    remarks: Sequence[str]


def scene_verdict(record: Mapping[str, Any], accuracy: Assessment | None) -> Verdict:
    """Sum up a `run.json` and its accuracy."""
    overall, meaning, confusions = None, "", []
    if accuracy and accuracy.overall is not None:
        overall, meaning = _headline(accuracy)
        confusions = _confusions(accuracy)
    gaps, unmapped = wording.unmapped(record), None
    if gaps["causes"] and gaps["share"] <= MUCH_UNMAPPED:
        unmapped = wording.unmapped_summary(gaps)
    remarks = [note for note in record["notes"] if note not in record["warnings"]]
    return Verdict(overall, meaning, map_caveats(record, accuracy), confusions, unmapped, remarks)


def _headline(accuracy: Assessment) -> tuple[float | None, str]:
    if "estimates" in accuracy and not accuracy.is_weighted:
        return accuracy.overall, "unweighted overall accuracy"
    overall, interval = accuracy.headline
    meaning = "area-weighted overall accuracy" if accuracy.is_weighted else "overall accuracy"
    if interval:
        meaning += f", 95% interval {wording.percent_range(interval)}"
    return overall, meaning


def _confusions(accuracy: Assessment) -> list[Confusion]:
    names = [item["name"] for item in accuracy["classes"]]
    noun = "pixel" if accuracy["unit"] == "polygon" else "point"
    confusions = []
    for mapped, reference, size in accuracy.confusions(_MOST_CONFUSIONS):
        if accuracy.is_weighted:
            words = f"{wording.small_percent(size)} of the area"
        else:
            words = plural(int(size), noun)
        confusions.append(Confusion(names[reference], names[mapped], words))
    return confusions
