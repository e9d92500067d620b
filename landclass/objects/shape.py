"""The shape of objects, from sums over their pixels: area, compactness, elongation and moments."""

import numpy as np

#: The columns that `measure_shapes` gives.
SHAPE = "area", "compactness", "elongation", *(f"moment {number}" for number in range(1, 8))
#: The powers of a pixel's row and column in each of the sums that `measure_shapes` takes.
POWERS = (1, 0), (0, 1), (2, 0), (1, 1), (0, 2), (3, 0), (2, 1), (1, 2), (0, 3)

_VARIANCE_OF_A_PIXEL = 1 / 12
# Each invariant moment is a polynomial of this degree in the normalised moments.
_DEGREES = np.array([1, 2, 2, 2, 4, 3, 4])


def measure_shapes(area: np.ndarray, sums: np.ndarray, borders: np.ndarray) -> np.ndarray:
    """Measure the shapes of objects from sums over their pixels.

    Parameters
    ----------
    area : (objects,) array
        The number of pixels, at least 1.
    sums : (objects, 9) array
        The sums of the `POWERS` of rows and columns, counted from any place near the object.
    borders : (objects, 2) array
        How often a pixel has a neighbour outside its object: at a side, and at a corner.

    Returns
    -------
    (objects, 10) array
        The columns are named in `SHAPE`. Compactness is 4π area / perimeter², with Crofton's
        perimeter. Elongation is the ratio of the axes of the ellipse with the same second
        moments. Both are 1 for a disc. The moments are Hu's.
    """
    area = area.astype(float)
    y, x, yy, yx, xx, yyy, yyx, yxx, xxx = sums.T / area
    second = np.array([yy - y * y, yx - y * x, xx - x * x])
    third = np.array(
        [
            yyy - 3 * y * yy + 2 * y**3,
            yyx - 2 * y * yx - x * yy + 2 * y * y * x,
            yxx - 2 * x * yx - y * xx + 2 * x * x * y,
            xxx - 3 * x * xx + 2 * x**3,
        ]
    )
    perimeter = np.pi / 8 * (borders[:, 0] + borders[:, 1] / np.sqrt(2))
    compactness = 4 * np.pi * area / perimeter**2
    moments = _invariant_moments(second / area, third / area**1.5)
    return np.column_stack([area, compactness, _elongation(second), *moments])


def on_even_scales(shapes: np.ndarray) -> np.ndarray:
    """Rescale the (objects, 10) result of `measure_shapes` for a classifier.

    The measures span many orders of magnitude, so a few objects would decide any distance. Area
    and elongation become logarithms, and each moment the signed root of its degree.
    """
    area, compactness, elongation = shapes[:, :3].T
    moments = shapes[:, 3:]
    roots = np.sign(moments) * np.abs(moments) ** (1 / _DEGREES)
    return np.column_stack([np.log(area), compactness, np.log(elongation), roots])


def _elongation(second: np.ndarray) -> np.ndarray:
    """Divide the long axis by the short. Pixels count as squares, so a line has a width too."""
    yy, yx, xx = second
    middle = (yy + xx) / 2 + _VARIANCE_OF_A_PIXEL
    half_gap = np.hypot((yy - xx) / 2, yx)
    return np.sqrt((middle + half_gap) / (middle - half_gap))


def _invariant_moments(second: np.ndarray, third: np.ndarray) -> list[np.ndarray]:
    """Combine normalised central moments into Hu's seven.

    They are written with complex moments, which a rotation merely multiplies by a phase.
    """
    yy, yx, xx = second
    yyy, yyx, yxx, xxx = third
    stretch = (yy - xx) + 2j * yx
    skew = (yyy + yxx) + 1j * (yyx + xxx)
    trefoil = (yyy - 3 * yxx) + 1j * (3 * yyx - xxx)
    trefoil_to_skew = trefoil * skew.conj() ** 3
    stretch_to_skew = stretch * skew.conj() ** 2
    return [
        yy + xx,
        np.abs(stretch) ** 2,
        np.abs(trefoil) ** 2,
        np.abs(skew) ** 2,
        trefoil_to_skew.real,
        stretch_to_skew.real,
        trefoil_to_skew.imag,
    ]
