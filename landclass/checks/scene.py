"""What the scene holds that the training data or its metadata do not account for."""

import numpy as np
from rasterio.crs import CRS

from landclass.checks import Finding
from landclass.checks.places import in_system, place_at
from landclass.geometry.placement import Placement
lazy from landclass.spatial.windows import window_sum

_NOTABLE_SHARE = 0.1
_CELLS = 24  # along the longer side, when outliers are counted
_CELLS_APART = 4
_FEWEST_PIXELS = 100
_FEWEST_BANDS = 3
# The darkest value of any band, if an offset is left in, and the step that removes it
_OFFSETS = {
    (0.09, 0.13): ("0.1", "{scale: {offset: -0.1}}"),
    (900, 1300): ("1000", "{scale: {gain: 0.0001, offset: -0.1}}"),
    (6900, 8000): ("7273", "{scale: {gain: 0.0000275, offset: -0.2}}"),
}


def places_to_label(
    outliers: np.ndarray, placement: Placement, crs: CRS | None, most: int = 3
) -> list[tuple[float, float]]:
    """Find coordinates in `crs`, well apart, where a (y, x) mask of outliers is densest."""
    side = max(max(outliers.shape) // _CELLS, 1)
    density = np.empty(outliers.shape, np.float32)
    window_sum(outliers.astype(np.float32), np.ones(side // 2 * 2 + 1, np.float32), density)
    density *= outliers
    places: list[tuple[float, float]] = []
    while len(places) < most and density.max() > 0:
        row, column = divmod(int(density.argmax()), outliers.shape[1])
        x, y = placement.to_map(np.array([column + 0.5]), np.array([row + 0.5]), crs)
        places.append((x.item(), y.item()))
        reach = _CELLS_APART * side
        top, left = max(row - reach, 0), max(column - reach, 0)
        density[top : row + reach + 1, left : column + reach + 1] = 0
    return places


def unrepresented(share: float, spots: list[tuple[float, float]], crs: CRS | None) -> list[Finding]:
    """Report a notable `share`, from 0 to 1, of the scene that no class resembles."""
    if share < _NOTABLE_SHARE:
        return []
    places = tuple(place_at(x, y, crs) for x, y in spots)
    text = (
        f"No class resembles {share:.0%} of the scene's valid pixels, so draw more polygons there, "
        f"first around {', '.join(place.text for place in places)}{in_system(places[0])}."
    )
    return [Finding("unrepresented", text, places=places)]


def offset_left_in(values: np.ndarray) -> list[Finding]:
    """Report (pixels, spectral bands) values that still seem to hold a product's offset.

    Every scene has water or shade that is dark in some band, so the darkest value should be near 0.
    """
    if len(values) < _FEWEST_PIXELS or values.shape[1] < _FEWEST_BANDS:
        return []
    dark = np.percentile(values, 0.1, axis=0)
    for (low, high), (offset, step) in _OFFSETS.items():
        if low <= dark.min() <= np.median(dark) <= high:
            text = (
                f"No band gets darker than {dark.min():.4g}, as if reflectance still held its "
                f"offset of {offset}, which distorts indices, so if the provider confirms it add "
                f"{step} to 'corrections'."
            )
            return [Finding("offset", text)]
    return []
