"""Whatever undermines a map, as its verdict, the index and `summary.csv` tell it.

All of it follows from `run.json` and `accuracy.json`, so a scene that is skipped keeps its caveats.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from landclass._util import wording
from landclass.errors import listing, plural

#: To leave more than this share of the ground unmapped is serious.
MUCH_UNMAPPED = 0.2
_POOR_FIT = 1  # pixels of RMSE
_MUCH_LEFT_OUT = 0.25  # of the test pixels on the map
_SERIOUS_FINDINGS = "unrepresented", "offset"
_DOUBTFUL_LABELS = "mislabelled", "fields"
_POINTS, _FINDINGS = "control-points", "findings"  # ids in report.html

# Warnings that many a sound run has. They only come last: no warning is ever left out, and one
# that is not listed here counts as serious.
_ROUTINE = re.compile(
    "|".join(
        [
            r"Left out by .+ \(shares of the whole raster\)",
            r"Left out [\d,]+ (training|test) pixels? (beyond|along|claimed|on nodata)",
            r"Left out [\d,]+ test pixels? next to training pixels",
            r"Left out [\d,]+ training features? with no usable pixel",
            r"The largest \w+ polygons were thinned",
            r": ignored [\d,]+ features? of ",
            r" used [\d,]+ of [\d,]+ training pixels",
            r"The default features leave out ",
            r"Dropped .+: constant, or a linear combination",
            r"so its covariance was shrunk",
            r"The map has no cluster at .+ \(1?\d\.\d%\)",  # under MUCH_UNMAPPED
        ]
    )
)


class Caveat(NamedTuple):
    """A warning about a map.

    Attributes
    ----------
    text : str
        What is wrong, in whole sentences.
    serious : bool
        False for what many a sound run has, such as pixels that were left out along an edge.
    place : (x, y), optional
        Where it is, in the map's coordinates.
    section : str, optional
        The id of the part of the report that tells more.
    """

    text: str
    serious: bool = True
    place: Sequence[float] | None = None
    section: str | None = None


def from_warnings(warnings: Iterable[str]) -> list[Caveat]:
    """Make a caveat of each warning, with the serious ones first."""
    return _ranked(Caveat(text, serious=not _ROUTINE.search(text)) for text in warnings)


def map_caveats(record: Mapping[str, Any], accuracy: Mapping[str, Any] | None) -> list[Caveat]:
    """Gather the caveats of a `run.json` and its `accuracy.json`, with the serious ones first."""
    caveats = caveats_of_making(record)
    gaps = wording.unmapped(record)
    if gaps["share"] > MUCH_UNMAPPED:
        caveats.append(Caveat(wording.unmapped_summary(gaps)))
    if accuracy and accuracy["validation"] == "test":
        caveats += _untested(record, accuracy)
        caveats += _much_left_out(accuracy)
        caveats += _within_reach(record)
    return _ranked(caveats)


def caveats_of_making(record: Mapping[str, Any]) -> list[Caveat]:
    """Gather a record's warnings, and what its geometric fit and its findings show to be wrong."""
    fit = record.get("control_points")
    warnings = [*record.get("warnings", ()), *record.get("inherited", ())]
    caveats = [_placed(caveat, fit) for caveat in from_warnings(warnings)]
    caveats += _poor_fit(fit)
    caveats += _poor_registration(record.get("registration"))
    caveats += _findings(record.get("check", {}).get("findings", ()))
    return _ranked(caveats)


def _ranked(caveats: Iterable[Caveat]) -> list[Caveat]:
    distinct = {caveat.text: caveat for caveat in caveats}
    return sorted(distinct.values(), key=lambda caveat: not caveat.serious)


def _placed(caveat: Caveat, fit: Mapping[str, Any] | None) -> Caveat:
    """Add the file and the place of the control point that a warning names, if it names one."""
    if not fit or "file" not in fit:
        return caveat
    member = f"{fit['member']}: " if fit["member"] else ""
    for point in fit["points"]:
        if caveat.text.startswith(f"{member}Control point {point['name']} looks like"):
            where = f"It is at {wording.coordinates(point['x'], point['y'])} in {fit['file']}."
            return Caveat(f"{caveat.text} {where}", place=point["on_map"], section=_POINTS)
    return caveat


def _poor_fit(fit: Mapping[str, Any] | None) -> list[Caveat]:
    error = fit["leave_one_out_rmse_pixels"] if fit else None
    if error is None or error <= _POOR_FIT:
        return []
    text = (
        f"The control points fit poorly: their leave-one-out RMSE is {error:.1f} pixels, so the "
        "map and its training data may be that far apart. Check the worst points, or add more."
    )
    return [Caveat(text, section=_POINTS)]


def _poor_registration(registration: Mapping[str, Any] | None) -> list[Caveat]:
    if not registration:
        return []
    is_stack = all(isinstance(value, Mapping) for value in registration.values())
    by_subject = registration if is_stack else {"the scene": registration}
    return [
        Caveat(
            f"The registration of {subject} fits poorly: the RMSE of its tie points is "
            f"{figures['rmse_pixels']:.1f} pixels. Use control points, or another reference."
        )
        for subject, figures in by_subject.items()
        if figures["rmse_pixels"] > _POOR_FIT
    ]


def _findings(findings: Sequence[Mapping[str, Any]]) -> list[Caveat]:
    caveats = []
    for item in findings:
        if item["kind"] in _SERIOUS_FINDINGS:
            first = next(((place["x"], place["y"]) for place in item.get("places", ())), None)
            caveats.append(Caveat(item["text"], place=first, section=_FINDINGS))
    doubts = sum(item["kind"] in _DOUBTFUL_LABELS for item in findings)
    if doubts:
        text = f"Some training labels look wrong ({plural(doubts, 'finding')}). Check them."
        caveats.append(Caveat(text, section=_FINDINGS))
    return caveats


def _untested(record: Mapping[str, Any], accuracy: Mapping[str, Any]) -> list[Caveat]:
    """Name the classes on the map that the test data says nothing about."""
    matrix = np.array(accuracy["matrix"])
    tested = matrix.sum(axis=0) + accuracy["unclassified"]
    if "estimates" in accuracy:  # a random point tests the class that it fell on, too
        tested += matrix.sum(axis=1)
    *classes, _unclassified, _nodata = record["mapped"]
    names = [item["name"] for item, count in zip(classes, tested) if item["pixels"] and not count]
    if not names:
        return []
    text = (
        f"The test data has no usable pixel of {listing(names)}, so the accuracy does not show "
        "how well that is mapped. Add test data of every class."
    )
    return [Caveat(text)]


def _much_left_out(accuracy: Mapping[str, Any]) -> list[Caveat]:
    # What lies on other scenes, or was eroded on request, was never meant to test this map.
    left_out = accuracy.get("left_out", {})
    lost = sum(count for cause, count in left_out.items() if cause not in ("outside", "eroded"))
    share = lost / max(lost + accuracy["pixels"], 1)
    if share <= _MUCH_LEFT_OUT:
        return []
    text = (
        f"{wording.percent(share, 0)} of the test pixels on the map could not be used, so the "
        "accuracy stands for the rest alone."
    )
    return [Caveat(text)]


def _within_reach(record: Mapping[str, Any]) -> list[Caveat]:
    """Warn of a 'buffer' that lets the model see test pixels from its training pixels."""
    if "reach" not in record:
        return []
    (scene,) = record["config"]["scenes"]
    buffer = scene.get("test", {}).get("buffer")
    if buffer is None or buffer >= record["reach"]:
        return []
    text = (
        f"The test data may not be independent: its 'buffer' is {buffer:g}, but the model reaches "
        f"{plural(record['reach'], 'pixel')} from its training data. Remove 'buffer'."
    )
    return [Caveat(text)]
