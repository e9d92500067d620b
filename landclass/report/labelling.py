"""Fitting whole names into a chart: measuring, wrapping, and moving them apart."""

import unicodedata
from collections.abc import Sequence

import numpy as np


def text_width(text: str) -> float:
    """Estimate the width of a line, as a multiple of its font size.

    The estimate is generous, since a browser may show a chart in another font.
    """
    return sum(map(_letter_width, text))


def _letter_width(letter: str) -> float:
    if letter in "mwMW%@—…" or unicodedata.east_asian_width(letter) in "WF":
        return 1.0
    if letter in " ijlftrI.,:;'()-/":
        return 0.38
    if letter in "<>=+±×≤≥#&~^OQ":
        return 0.84
    return 0.76 if letter.isupper() else 0.64


def wrapped(text: str, width: float) -> list[str]:
    """Break text into lines of at most `width` font sizes, between words where that is enough.

    Examples
    --------
    >>> wrapped("Transitional woodland and shrub", 12)
    ['Transitional', 'woodland and shrub']
    """
    lines: list[str] = []
    for word in text.split():
        if lines and text_width(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
            continue
        lines.append("")
        for letter in word:
            if text_width(lines[-1] + letter) > width:
                lines.append("")
            lines[-1] += letter
    return lines or [""]


def moved_apart(wanted: Sequence[float], sizes: Sequence[float], length: float) -> np.ndarray:
    """Place labels between 0 and `length`, in their order, near the centres that they want.

    Their `sizes` must add up to at most `length`.

    Examples
    --------
    >>> moved_apart([50, 52, 99], [10, 10, 10], 100).tolist()
    [46.0, 56.0, 95.0]
    """
    order = np.argsort(wanted, kind="stable")
    ordered_sizes = np.array(sizes, float)[order]
    stacked = np.cumsum(ordered_sizes) - ordered_sizes / 2  # the centres if there were no gaps

    # Each label shifts from there by no less than the one before. Those that clash share a shift.
    runs: list[list[float]] = []
    for shift in np.array(wanted)[order] - stacked:
        runs.append([shift])
        while len(runs) > 1 and np.mean(runs[-2]) > np.mean(runs[-1]):
            runs[-2:] = [runs[-2] + runs[-1]]
    shifts = np.array([np.mean(run) for run in runs for _ in run])

    centres = np.empty(len(order))
    centres[order] = stacked + shifts.clip(0, length - ordered_sizes.sum())
    return centres
