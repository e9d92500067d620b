"""95% intervals for a share that is estimated from a stratified sample.

"Estimate ± 1.96 standard errors" fails where a stratum shows no error, since that stratum then
claims to be known exactly. So each end is found as if half a further point had spoken against the
estimate, in the stratum where that matters most. The end is a quantile of the beta distribution
with the resulting mean and variance, which keeps it between 0 and 1.
"""

import numpy as np
lazy from scipy.special import betaincinv

_DOUBT = 0.5  # points
_TAIL = 0.025


def upper_bound(
    hits: np.ndarray,
    misses: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    undrawn: np.ndarray,
    can_hit: np.ndarray,
) -> float:
    """Return the upper end for the weighted share of hits among hits and misses.

    The lower end is 1 minus the upper end for the misses. Every array has one entry a stratum.

    Parameters
    ----------
    hits, misses, points : ndarray
        Counts of sample points. A point may be neither a hit nor a miss.
    weights : ndarray
        The strata's shares of the area.
    undrawn : ndarray
        The finite-population correction: 0 for a stratum that was counted in full.
    can_hit : ndarray of bool
        Whether the stratum can hold a hit at all.
    """
    share = (weights @ (hits / points)) / (weights @ ((hits + misses) / points))
    residual = (hits - share * (hits + misses)) / points
    effect = undrawn * weights / (points + _DOUBT) * (1 - share - residual)
    added = np.zeros(len(points))
    if can_hit.any():
        weakest = np.argmax(np.where(can_hit, effect, -1))
        added[weakest] = _DOUBT * undrawn[weakest]

    hit_rate = (hits + added) / (points + added)
    miss_rate = misses / (points + added)
    base = weights @ (hit_rate + miss_rate)
    mean = weights @ hit_rate / base
    residual = hit_rate * (1 - mean) - miss_rate * mean
    spread = hit_rate * (1 - mean) ** 2 + miss_rate * mean**2 - residual**2
    variance = weights**2 @ (undrawn * spread / points) / base**2
    if variance < 1e-18:
        return float(np.clip(mean, share, 1))
    effective = max(mean * (1 - mean) / variance, 1)
    end = betaincinv(mean * effective, (1 - mean) * effective, 1 - _TAIL)
    return float(np.clip(end, share, 1))
