"""What the scene holds that the training data or its metadata do not account for."""

import numpy as np

from landclass.checks import Finding
from landclass.geometry.placement import Placement
from landclass.grid import crs_name

_NOTABLE_SHARE = 0.1
_CELLS = 24
# The darkest value of any band, if an offset is left in, and the step that removes it
_OFFSETS = {
    (0.09, 0.13): ("0.1", "{scale: {offset: -0.1}}"),
    (900, 1300): ("1000", "{scale: {gain: 0.0001, offset: -0.1}}"),
    (6900, 8000): ("7273", "{scale: {gain: 0.0000275, offset: -0.2}}"),
}


def places_to_label(
    strange: np.ndarray, placement: Placement, most: int = 3
) -> list[tuple[float, float]]:
    """Map coordinates where the pixels of the mask lie thickest, well apart from each other."""
    from scipy.ndimage import uniform_filter

    side = max(max(strange.shape) // _CELLS, 1)
    density = uniform_filter(strange.astype(np.float32), side, mode="constant") * strange
    places: list[tuple[float, float]] = []
    while len(places) < most and density.max() > 0:
        row, column = divmod(int(density.argmax()), strange.shape[1])
        x, y = placement.to_map(np.array([column + 0.5]), np.array([row + 0.5]))
        places.append((x.item(), y.item()))
        density[tuple(slice(max(at - 4 * side, 0), at + 4 * side + 1) for at in (row, column))] = 0
    return places


def unrepresented(
    share: float, places: list[tuple[float, float]], placement: Placement
) -> list[Finding]:
    if share < _NOTABLE_SHARE:
        return []
    digits = 5 if placement.crs is not None and placement.crs.is_geographic else 0
    where = ", ".join(f"({x:.{digits}f}, {y:.{digits}f})" for x, y in places)
    text = (
        f"No class resembles {share:.0%} of the scene, so draw more polygons there, first around "
        f"{where} in {crs_name(placement.crs)}."
    )
    return [Finding("unrepresented", text)]


def offset_left_in(values: np.ndarray) -> list[Finding]:
    """For (pixels, spectral bands). Somewhere in a scene, water or shade is dark in some band."""
    if len(values) < 100 or values.shape[1] < 3:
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
