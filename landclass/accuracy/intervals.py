"""95% intervals for a share of pixels, where only whole polygons or points are independent."""

import numpy as np

Z = 1.96


def wilson(share: float, count: float) -> tuple[float, float]:
    centre = (share + Z**2 / (2 * count)) / (1 + Z**2 / count)
    half = Z * np.sqrt(share * (1 - share) / count + (Z / (2 * count)) ** 2) / (1 + Z**2 / count)
    return float(np.clip(centre - half, 0, share)), float(np.clip(centre + half, share, 1))


def unit_interval(
    hits: np.ndarray, sizes: np.ndarray, inflation: float = 1
) -> tuple[float, float] | None:
    """For ``sum(hits) / sum(sizes)``, one entry a unit: Wilson's, on an effective sample size."""
    hits, sizes = hits[sizes > 0].astype(float), sizes[sizes > 0].astype(float)
    if not len(sizes):
        return None
    total, units = sizes.sum(), len(sizes)
    share = hits.sum() / total
    least = total**2 / (sizes @ sizes)  # what is left if each unit is wholly right or wrong
    if units in (1, total) or share in (0, 1):
        return wilson(share, least / inflation)
    from scipy.special import stdtrit

    correlation = _correlation(hits / sizes, sizes)
    modelled = correlation / least + (1 - correlation) / total
    jackknife = (units - 1) * np.var((hits.sum() - hits) / (total - sizes)) / (share * (1 - share))
    effective = (Z / stdtrit(units - 1, 0.975)) ** 2 / max(modelled, jackknife)
    return wilson(share, np.clip(effective, least, total) / inflation)


def _correlation(shares: np.ndarray, sizes: np.ndarray) -> float:
    """Of errors within a unit. It is taken as 1 until errors have been seen in several units."""
    mean, by_chance = shares.mean(), np.mean(1 / sizes)
    seen = (shares.var(ddof=1) / (mean * (1 - mean)) - by_chance) / (1 - by_chance)
    rarer = shares if mean < 0.5 else 1 - shares
    doubt = 1 / (1 + (rarer.sum() ** 2 / (rarer @ rarer)) ** 2)
    return float(doubt + (1 - doubt) * np.clip(seen, 0, 1))
