"""Sentences and titles that the terminal and the pages share."""

from collections.abc import Mapping
from typing import Any

from landclass.errors import plural

#: Why labelled pixels are left out: a column's title, and the words for a sentence.
LOSSES = {
    "outside": ("Off the scene", "beyond the scene's edge"),
    "eroded": ("Eroded", "along polygon edges ('erode')"),
    "overlap": ("In overlaps", "claimed by two classes"),
    "nodata": ("On nodata", "on nodata"),
    "trained": ("Trained on", "that were trained on"),
    "buffer": ("Near training", "next to training pixels ('buffer')"),
}


def percent(share: float | None, digits: int = 1) -> str:
    return "–" if share is None else f"{share:.{digits}%}"


def number(value: float | None, digits: int = 0) -> str:
    return "–" if value is None else f"{value:,.{digits}f}"


def basis(accuracy: Mapping[str, Any]) -> str:
    """How an accuracy was measured, and what it can stand for."""
    units, unit = accuracy["units"], accuracy["unit"]
    if design := accuracy.get("estimates", {}).get("design"):
        return (
            f"Measured on a {design.replace('_', ' ')} probability sample of "
            f"{plural(accuracy['estimates']['points'], 'point')}."
        )
    how = "Tested" if accuracy["validation"] == "test" else "Cross-validated"
    if unit == "point":
        return (
            f"{how} on {plural(units, unit)}, which stand for the whole map only if they were "
            "drawn at random."
        )
    return (
        f"{how} on {plural(accuracy['pixels'], 'pixel')} in {plural(units, unit)}. The interval "
        "counts polygons, not pixels, and holds for ground like theirs."
    )


def fit_summary(fit: Mapping[str, Any]) -> str:
    """Of a `ControlFit.report`."""
    errors = [
        f"{title} {fit[key + '_pixels']:.2f} pixels ({fit[key + '_map']:.3g} map units)"
        for title, key in (("RMSE", "rmse"), ("leave-one-out RMSE", "leave_one_out_rmse"))
        if fit[key + "_pixels"] is not None
    ]
    return (
        f"Order {fit['order']} on {len(fit['points'])} control points: "
        f"{', '.join(errors) or 'unverified'}."
    )


def worst_points(fit: Mapping[str, Any]) -> list[Any]:
    return sorted(fit["points"], key=lambda point: -(point["leave_one_out_pixels"] or 0))
