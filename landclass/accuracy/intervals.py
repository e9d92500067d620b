"""95% intervals for a share of pixels, where only whole polygons or points are independent."""

import numpy as np

Z = 1.96  # standard errors on either side of a 95% interval

# Student's t for up to nine degrees of freedom, and for more its series in their inverse
# (Abramowitz and Stegun, 26.7.5). Importing SciPy for it would take a tenth of a small run.
_FIRST_T = 12.706205, 4.302653, 3.182446, 2.776445, 2.570582, 2.446912, 2.364624, 2.306004, 2.262157
_T_SERIES = 1.959964, 2.372271, 2.822499, 2.555850, 1.589534


def student(freedom: int) -> float:
    """Return the standard errors on either side of a 95% interval by Student's t, to 5 digits.

    Examples
    --------
    >>> round(student(1), 3), round(student(30), 3)
    (12.706, 2.042)
    """
    if freedom <= len(_FIRST_T):
        return _FIRST_T[freedom - 1]
    return sum(term / freedom**power for power, term in enumerate(_T_SERIES))


def wilson(share: float, count: float) -> tuple[float, float]:
    """Return Wilson's 95% interval for a `share` seen in `count` independent trials.

    Examples
    --------
    >>> [round(end, 3) for end in wilson(0.9, 100)]
    [0.826, 0.945]
    """
    centre = (share + Z**2 / (2 * count)) / (1 + Z**2 / count)
    half = Z * np.sqrt(share * (1 - share) / count + (Z / (2 * count)) ** 2) / (1 + Z**2 / count)
    return float(np.clip(centre - half, 0, share)), float(np.clip(centre + half, share, 1))


def unit_interval(
    hits: np.ndarray, sizes: np.ndarray, inflation: float = 1
) -> tuple[float, float] | None:
    """Return Wilson's interval for ``sum(hits) / sum(sizes)``, on an effective sample size.

    Parameters
    ----------
    hits, sizes : ndarray of shape (units,)
        The right pixels and all pixels of each unit.
    inflation : float
        A factor for the variance.

    Returns
    -------
    tuple of float or None
        The interval's ends, from 0 to 1. It is None if there is no pixel.
    """
    filled = sizes > 0
    hits = hits[filled].astype(float)
    sizes = sizes[filled].astype(float)
    if not len(sizes):
        return None
    total, units = sizes.sum(), len(sizes)
    share = hits.sum() / total
    least = total**2 / (sizes @ sizes)  # what is left if each unit is wholly right or wrong
    single_pixels = units == total
    if units == 1 or single_pixels or share in (0, 1):
        return wilson(share, least / inflation)
    correlation = _correlation(hits / sizes, sizes)
    modelled = correlation / least + (1 - correlation) / total
    without_each = (hits.sum() - hits) / (total - sizes)
    jackknife = (units - 1) * np.var(without_each) / (share * (1 - share))
    effective = (Z / student(units - 1)) ** 2 / max(modelled, jackknife)
    return wilson(share, np.clip(effective, least, total) / inflation)


def _correlation(shares: np.ndarray, sizes: np.ndarray) -> float:
    """Estimate how errors correlate within a unit: near 1 until several units show errors."""
    mean = shares.mean()
    by_chance = np.mean(1 / sizes)
    seen = (shares.var(ddof=1) / (mean * (1 - mean)) - by_chance) / (1 - by_chance)
    rarer = shares if mean < 0.5 else 1 - shares
    doubt = 1 / (1 + (rarer.sum() ** 2 / (rarer @ rarer)) ** 2)
    return float(doubt + (1 - doubt) * np.clip(seen, 0, 1))
