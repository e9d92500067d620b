"""How different two colours look, and how they look to people with deuteranopia."""

from collections.abc import Iterable

import numpy as np

from landclass._util.colours import rgb

#: From linear sRGB to CIE XYZ, as shares of the white of D65.
_TO_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
) / np.array([[0.95047], [1.0], [1.08883]])
#: Machado, Oliveira and Fernandes (2009), at full severity, on linear sRGB.
_DEUTERANOPIA = np.array(
    [
        [0.367322, 0.860646, -0.227968],
        [0.280085, 0.672501, 0.047413],
        [-0.011820, 0.042940, 0.968881],
    ]
)


def channels_of(colours: Iterable[str]) -> np.ndarray:
    """Turn ``#rrggbb`` colours into (3, colours) red, green and blue, from 0 to 255."""
    return np.array([rgb(colour) for colour in colours], np.uint8).reshape(-1, 3).T


def to_lab(channels: np.ndarray, deuteranopia: bool = False) -> np.ndarray:
    """Turn (3, colours) sRGB values from 0 to 255 into CIELAB: lightness, a and b."""
    shares = channels / 255
    linear = np.where(shares > 0.04045, ((shares + 0.055) / 1.055) ** 2.4, shares / 12.92)
    if deuteranopia:
        linear = (_DEUTERANOPIA @ linear).clip(0, 1)
    xyz = _TO_XYZ @ linear
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)], np.float32)


def ciede2000(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Measure the CIEDE2000 distance between (3, ...) CIELAB colours, which are broadcast.

    About 1 is just visible side by side, and 100 lies between black and white.

    Examples
    --------
    >>> black, white = to_lab(channels_of(["#000000", "#ffffff"])).T
    >>> round(float(ciede2000(black, white)))
    100
    """
    (lightness1, a1, b1), (lightness2, a2, b2) = first, second
    stretch = 1.5 - _vividness((np.sqrt(a1**2 + b1**2) + np.sqrt(a2**2 + b2**2)) / 2) / 2
    a1, a2 = stretch * a1, stretch * a2
    chroma1, chroma2 = np.sqrt(a1**2 + b1**2), np.sqrt(a2**2 + b2**2)
    turn = np.arctan2(a1 * b2 - a2 * b1, a1 * a2 + b1 * b2)  # from one hue to the other

    # Each difference is weighted by where the pair lies on average.
    from_middle = ((lightness1 + lightness2) / 2 - 50) ** 2
    chroma = (chroma1 + chroma2) / 2
    hue = np.arctan2(b1, a1) + turn / 2
    hue = np.where(hue < 0, hue + 2 * np.pi, hue)
    degree = np.pi / 180
    hue_weight = (
        1
        - 0.17 * np.cos(hue - 30 * degree)
        + 0.24 * np.cos(2 * hue)
        + 0.32 * np.cos(3 * hue + 6 * degree)
        - 0.20 * np.cos(4 * hue - 63 * degree)
    )
    by_lightness = (lightness2 - lightness1) / (1 + 0.015 * from_middle / np.sqrt(20 + from_middle))
    by_chroma = (chroma2 - chroma1) / (1 + 0.045 * chroma)
    by_hue = 2 * np.sqrt(chroma1 * chroma2) * np.sin(turn / 2) / (1 + 0.015 * chroma * hue_weight)

    blueness = np.exp(-(((hue / degree - 275) / 25) ** 2).clip(max=30))
    rotation = -2 * _vividness(chroma) * np.sin(60 * degree * blueness)
    return np.sqrt(by_lightness**2 + by_chroma**2 + by_hue**2 + rotation * by_chroma * by_hue)


def _vividness(chroma: np.ndarray) -> np.ndarray:
    """Rise from 0 for greys to 1 for vivid colours."""
    power = np.maximum(chroma / 25, 1e-3) ** 7  # the floor avoids slow subnormal numbers
    return np.sqrt(power / (power + 1))
