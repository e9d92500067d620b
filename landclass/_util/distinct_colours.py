"""Choosing colours that can be told apart, each as near as can be to a preferred one."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from landclass._util.colour_distance import channels_of, ciede2000, to_lab

#: The least CIEDE2000 distance between up to `MANY` colours. Nearer ones are twins.
DISTANCE, MANY = 10.0, 40
#: Up to `FEW` colours lie further apart, and keep `DISTANCE` under deuteranopia as well.
WIDE_DISTANCE, FEW = 15.0, 12

_MARGIN = 1.01  # so that the distances hold however another program rounds
_LEVELS = 14  # of red, green and blue among the candidates
_DARKEST, _LIGHTEST, _MOST_CHROMA = 22, 92, 72  # beyond these, colours are murky or glaring
_PALE_FROM, _STRONG_UP_TO = 78, 70  # lightness
_MOST_PALE_CHROMA = 42


def distinct_colours(
    preferred: Sequence[str | None],
    fixed: Sequence[str] = (),
    backgrounds: Sequence[str] = (),
    pale: Sequence[bool] | None = None,
) -> list[str]:
    """Choose colours that keep their distance from each other and from some given ones.

    Parameters
    ----------
    preferred
        For each colour to choose, the one that it should resemble, or None. Earlier ones get
        nearer to theirs. Where no colour keeps the distance, the most distant one is taken.
    fixed
        The colours of other classes, which count towards `FEW` and `MANY`.
    backgrounds
        Further colours to keep away from.
    pale
        For each colour, whether it should be pale or else strong. By default it may be either.

    Examples
    --------
    >>> first, second = distinct_colours(["#2b6cb0", "#2b6cb0"])
    >>> first, second == first
    ('#2b6cb0', False)
    """
    if not preferred:
        return []
    wanted = list(dict.fromkeys(colour for colour in preferred if colour))
    channels = np.hstack([channels_of(wanted), _candidates()])
    room = _Room(channels, len(preferred) + len(fixed))
    for taken in channels_of([*fixed, *backgrounds]).T:
        room.take(taken)

    lightness = room.lab[0]
    suits = {
        None: lightness >= 0,
        True: (lightness >= _PALE_FROM) & (np.hypot(*room.lab[1:]) <= _MOST_PALE_CHROMA),
        False: lightness <= _STRONG_UP_TO,
    }
    suitable = [suits[pale[at] if pale else None] for at in range(len(preferred))]
    own = {at: wanted.index(colour) for at, colour in enumerate(preferred) if colour}

    # Preferred colours that are free go first, so that no substitute takes their room.
    chosen = {}
    for at, candidate in own.items():
        if room.clearance[candidate] >= _MARGIN and suitable[at][candidate]:
            chosen[at] = candidate
            room.take(channels[:, candidate])
    for at in range(len(preferred)):
        if at not in chosen:
            chosen[at] = room.substitute(own.get(at), suitable[at])
            room.take(channels[:, chosen[at]])
    return ["#" + channels[:, chosen[at]].tobytes().hex() for at in range(len(preferred))]


def has_twins(colours: Sequence[str]) -> bool:
    """Tell whether any two of these colours are nearer than `DISTANCE`."""
    lab = to_lab(channels_of(colours))
    first, second = np.triu_indices(len(colours), 1)
    return bool((ciede2000(lab[:, first], lab[:, second]) < DISTANCE).any())


class _Room:
    """How far (3, candidates) sRGB colours lie from those taken, in a legend of `count` classes."""

    def __init__(self, channels: np.ndarray, count: int) -> None:
        self.lab = to_lab(channels)
        #: The distance to the nearest taken colour, as a multiple of the distance to keep.
        self.clearance = np.full(channels.shape[1], np.inf, np.float32)
        self._simulated = None
        if count <= FEW:
            self._distance = WIDE_DISTANCE
            self._simulated = to_lab(channels, deuteranopia=True)
        else:
            # Colours fill a volume, so their spacing falls with the cube root of their number.
            self._distance = DISTANCE * min(MANY / count, 1) ** (1 / 3)

    def substitute(self, preferred: int | None, suitable: np.ndarray) -> int:
        """Find the free candidate that is most like a preferred one, or else the most distant."""
        free = self.clearance >= _MARGIN
        if not free.any():
            return int(self.clearance.argmax())
        if (free & suitable).any():
            free &= suitable
        options = np.flatnonzero(free)
        if preferred is None:
            return int(options[self.clearance[options].argmax()])
        return int(options[_unlikeness(self.lab[:, options], self.lab[:, preferred]).argmin()])

    def take(self, colour: np.ndarray) -> None:
        """Lessen the clearance around one (3,) sRGB colour."""
        clearance = ciede2000(to_lab(colour[:, None]), self.lab) / self._distance
        np.minimum(self.clearance, clearance, out=self.clearance)
        if self._simulated is not None:
            seen = to_lab(colour[:, None], deuteranopia=True)
            clearance = ciede2000(seen, self._simulated) / DISTANCE
            np.minimum(self.clearance, clearance, out=self.clearance)


@cache
def _candidates() -> np.ndarray:
    """List the (3, colours) sRGB values that suit a map."""
    levels = np.linspace(12, 250, _LEVELS).round().astype(np.uint8)
    channels = np.array(np.meshgrid(levels, levels, levels)).reshape(3, -1)
    lightness, a, b = to_lab(channels)
    suitable = (lightness >= _DARKEST) & (lightness <= _LIGHTEST) & (np.hypot(a, b) <= _MOST_CHROMA)
    return channels[:, suitable]


def _unlikeness(lab: np.ndarray, preferred: np.ndarray) -> np.ndarray:
    """Rate (3, colours) as substitutes. Hue counts most, since a darker green is still green."""
    lightness, a, b = lab - preferred[:, None]
    chroma = np.hypot(lab[1], lab[2]) - np.hypot(preferred[1], preferred[2])
    hue_squared = a**2 + b**2 - chroma**2
    return lightness**2 + chroma**2 + 6 * hue_squared
