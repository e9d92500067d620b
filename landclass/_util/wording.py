"""Sentences and titles that the terminal and the pages share."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from landclass.errors import listing, plural

#: Why labelled pixels are left out: a column's title, and the words for a sentence.
LOSSES = {
    "outside": ("Off the scene", "beyond the scene's edge"),
    "eroded": ("Eroded", "along polygon edges ('erode')"),
    "overlap": ("In overlaps", "claimed by two classes"),
    "nodata": ("On nodata", "on nodata"),
    "trained": ("Trained on", "that were trained on"),
    "buffer": ("Near training", "next to training pixels ('buffer')"),
}
#: A scene with more than this share of its ground unmapped is `partial`, not `ok`.
MOSTLY = 0.5
_PIXELS, _HECTARES = 0, 1  # their places in a size


def percent(share: float | None, digits: int = 1) -> str:
    """Write a share from 0 to 1 as a percentage, or a dash if it is unknown."""
    return "–" if share is None else f"{share:.{digits}%}"


def percent_range(ends: Sequence[float]) -> str:
    """Write an interval of shares as percentages."""
    return f"{percent(ends[0])} to {percent(ends[1])}"


def coordinates(x: float, y: float) -> str:
    """Write a place as a file would hold it, in degrees or in metres."""
    return f"({x:.9g}, {y:.9g})"


def number(value: float | None, digits: int = 0) -> str:
    """Write a number with commas between thousands, or a dash if it is unknown."""
    return "–" if value is None else f"{value:,.{digits}f}"


def basis(accuracy: Mapping[str, Any]) -> str:
    """Say how the figures of an `accuracy.json` were measured, and what they can stand for."""
    units, unit = accuracy["units"], accuracy["unit"]
    estimates = accuracy.get("estimates")
    if estimates:
        sample = (
            f"a {estimates['design'].replace('_', ' ')} probability sample of "
            f"{plural(estimates['points'], 'point')}"
        )
        if estimates["overall"] is None:
            return f"Counted on {sample} that could not be weighted by area: see the notes."
        return f"Measured on {sample}. {estimated_ground(estimates)}"
    how = "Tested" if accuracy["validation"] == "test" else "Cross-validated"
    if untested := accuracy.get("untested"):
        how += f" without {listing(untested, 5)},"
    if unit == "cluster":
        return (
            f"{how} on {plural(accuracy['pixels'], 'point')} in {plural(units, unit)} of close "
            "neighbours. The interval counts clusters and holds for ground like theirs."
        )
    if unit == "point":
        return (
            f"{how} on {plural(accuracy['pixels'], unit)}, which stand for the whole map only if "
            "they were drawn at random."
        )
    return (
        f"{how} on {plural(accuracy['pixels'], 'pixel')} in {plural(units, unit)}. The interval "
        "counts polygons, not pixels, and holds for ground like theirs."
    )


def estimated_ground(estimates: Mapping[str, Any]) -> str:
    """Say which area the area-weighted figures stand for."""
    hectares, share = estimates.get("hectares"), estimates.get("map_share", 1)
    size = "" if hectares is None else f" ({number(hectares, 1)} ha)"
    if share < 1:
        return (
            f"The figures hold only for the {percent(share, 0)} of the map that was sampled{size}."
        )
    return f"The figures hold for the area that the map covers{size}."


def unmapped_entry(
    classified: Sequence[float], causes: Mapping[str, Sequence[float]]
) -> dict[str, Any]:
    """Build the `unmapped` entry of a record. Every size is a pair of pixels and hectares."""
    # Shares are of the ground area, unless the map has no coordinate system.
    _, classified_hectares = classified
    has_area = not math.isnan(classified_hectares)
    measure = _HECTARES if has_area else _PIXELS
    whole = classified[measure] + sum(size[measure] for size in causes.values())

    def figures(size: Sequence[float]) -> dict[str, Any]:
        return {
            "pixels": round(size[_PIXELS]),
            "hectares": size[_HECTARES] if has_area else None,
            "share": size[measure] / whole if whole else 0.0,
        }

    found = [{"cause": cause, **figures(size)} for cause, size in causes.items() if size[_PIXELS]]
    total = [sum(column) for column in zip(*causes.values())]
    return figures(total) | {"causes": sorted(found, key=lambda entry: -entry["share"])}


def unmapped(record: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a record's unmapped ground. Where only the map is known, all its nodata counts."""
    if "unmapped" in record:
        return record["unmapped"]
    sizes = []
    for entry in record["mapped"]:
        hectares = math.nan if entry["hectares"] is None else entry["hectares"]
        sizes.append((entry["pixels"], hectares))
    *classes, unclassified, nodata = sizes
    classified = [sum(column) for column in zip(*classes)]
    return unmapped_entry(classified, {"unclassified": unclassified, "nodata in the map": nodata})


def small_percent(share: float) -> str:
    """Write a share as a percentage, so that one above zero never reads as zero."""
    return "<0.1%" if 0 < share < 0.0005 else percent(share)


def unmapped_causes(gaps: Mapping[str, Any]) -> str:
    """List the causes in an `unmapped` entry, each with its share of the ground."""
    return ", ".join(f"{small_percent(item['share'])} {item['cause']}" for item in gaps["causes"])


def unmapped_summary(gaps: Mapping[str, Any]) -> str:
    """Put an `unmapped` entry into a sentence."""
    if not gaps["causes"]:
        return "No ground is unmapped."
    if gaps["hectares"] is None:
        size = plural(gaps["pixels"], "pixel")
    else:
        size = f"{number(gaps['hectares'], 1)} ha"
    share = small_percent(gaps["share"])
    return f"{share} of the ground ({size}) is unmapped: {unmapped_causes(gaps)}."


def status(record: Mapping[str, Any]) -> str:
    """Return the status of a scene, or of a mosaic, that did not fail."""
    if record.get("lacking"):
        return "partial"
    return "partial" if unmapped(record)["share"] > MOSTLY else "ok"


def between(ends: Sequence[float] | None, scale: float = 1, digits: int = 1) -> str:
    """Write the ends of an interval as plain numbers."""
    if not ends:
        return ""
    return f"{number(scale * ends[0], digits)} to {number(scale * ends[1], digits)}"


def fit_summary(fit: Mapping[str, Any]) -> str:
    """Put the order and the errors of a `ControlFit.report` into a sentence."""
    errors = []
    for title, key in ("RMSE", "rmse"), ("leave-one-out RMSE", "leave_one_out_rmse"):
        pixels = fit[f"{key}_pixels"]
        if pixels is not None:
            errors.append(f"{title} {pixels:.2f} pixels ({fit[f'{key}_map']:.3g} map units)")
    return (
        f"Order {fit['order']} on {len(fit['points'])} control points: "
        f"{', '.join(errors) or 'unverified'}."
    )


def worst_points(fit: Mapping[str, Any]) -> list[Any]:
    """Sort the points of a `ControlFit.report` by their leave-one-out error, largest first."""
    return sorted(fit["points"], key=lambda point: -(point["leave_one_out_pixels"] or 0))
