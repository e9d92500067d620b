"""What follows from a from-to matrix, as `change.json` and `transitions.csv` hold it."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from landclass.legend import Legend
from landclass.maps.change.transitions import Transitions

CSV_COLUMNS = "from_code", "from", "to_code", "to", "pixels", "hectares", "code", "class"


def period_figures(totals: np.ndarray, legend: Legend, years: float | None) -> dict[str, Any]:
    """Describe the change between two maps, from its (2, from, to) pixels and hectares."""
    pixels, hectares = totals
    is_change = ~np.eye(len(legend), dtype=bool)
    return {
        "years": years,
        "pixels": pixels.astype(int),
        "hectares": hectares,
        "changed": size_figures(totals[:, is_change].sum(axis=1), totals),
        "balance": [_balance(totals, position, legend, years) for position in range(len(legend))],
    }


def size_figures(size: np.ndarray, totals: np.ndarray) -> dict[str, Any]:
    """Describe some (2,) pixels and hectares, with their share of all that is in `totals`."""
    pixels, hectares = size
    all_pixels, all_hectares = totals.sum(axis=(1, 2))
    share = pixels / all_pixels if np.isnan(hectares) else hectares / all_hectares
    return {"pixels": int(pixels), "hectares": hectares, "share": share}


def mapped_figures(totals: np.ndarray, transitions: Transitions) -> list[dict[str, Any]]:
    """Describe each class of the change map."""
    entries = []
    for item in transitions.legend(totals[0]):
        size = totals[:, transitions.codes == item.code].sum(axis=1)
        entry = {"code": item.code, "name": item.name, "colour": item.colour}
        entries.append(entry | size_figures(size, totals))
    return entries


def explained_by_error(first: float, last: float, differing: float) -> dict[str, float]:
    """Bound the change that two maps' errors alone could show, from their overall accuracies.

    Unchanged ground can differ only where at least one map is wrong. `differing` is the share of
    the ground on which the maps differ.

    Examples
    --------
    >>> explained_by_error(0.875, 0.875, differing=0.5)
    {'share_of_ground': 0.25, 'share_of_difference': 0.5}
    """
    wrong = min((1 - first) + (1 - last), 1)
    explained = min(wrong / differing, 1) if differing else 0
    return {"share_of_ground": wrong, "share_of_difference": explained}


def transition_rows(figures: Mapping[str, Any], transitions: Transitions) -> Iterator[list[Any]]:
    """Give the heading of `transitions.csv`, and a row for each transition that occurs."""
    yield list(CSV_COLUMNS)
    for start, end in np.argwhere(figures["pixels"]):
        before, after = figures["classes"][start], figures["classes"][end]
        mapped = transitions.classes[transitions.codes[start, end]]
        size = figures["pixels"][start][end], figures["hectares"][start][end]
        ends = before["code"], before["name"], after["code"], after["name"]
        yield [*ends, *size, mapped.code, mapped.name]


def _balance(
    totals: np.ndarray, position: int, legend: Legend, years: float | None
) -> dict[str, Any]:
    """Give a class's size at both dates, its gain and its loss, and the rates of its net change."""
    others = np.arange(len(legend)) != position
    sizes = {
        "before": totals[:, position, :].sum(axis=1),
        "after": totals[:, :, position].sum(axis=1),
        "gain": totals[:, others, position].sum(axis=1),
        "loss": totals[:, position, others].sum(axis=1),
    }
    sizes["net"] = sizes["gain"] - sizes["loss"]
    entry: dict[str, Any] = {"code": legend.classes[position].code, "name": legend.names[position]}
    for key, (pixels, hectares) in sizes.items():
        entry |= {f"{key}_pixels": int(pixels), f"{key}_ha": hectares}

    unit = "pixels" if np.isnan(entry["before_ha"]) else "ha"
    before, after = entry[f"before_{unit}"], entry[f"after_{unit}"]
    entry["net_ha_a_year"] = entry["net_ha"] / years if years else None
    entry["yearly_rate"] = None
    if years and before:
        with np.errstate(over="ignore"):  # growth within days, kept up for a year
            entry["yearly_rate"] = np.float64(after / before) ** (1 / years) - 1
    return entry
