"""Which objects some pixels belong to, found without sorting them."""

import numpy as np

from landclass._util.jit import in_place

#: The member of a pixel that lies in no object.
NO_OBJECT = -1

_SCATTER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, as in Fibonacci hashing


def members(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List the objects among some pixels' numbers, and give each pixel's place in that list.

    The objects are listed in the order in which they come. The number 0 is no object.
    `pandas.factorize` could do this, but takes about twice as long.

    Examples
    --------
    >>> present, member = members(np.array([[7, 7, 0], [3, 7, 3]]))
    >>> present.tolist(), member.tolist()
    ([7, 3], [[0, 0, -1], [1, 0, 1]])
    """
    flat = np.ascontiguousarray(numbers, np.int64).reshape(-1)
    most = np.count_nonzero(flat[1:] != flat[:-1]) + 1
    bits = int(most + most // 4).bit_length()  # so that some slots always stay free
    slots = np.full(1 << bits, NO_OBJECT, np.int32)
    present, member = np.empty(most, np.int64), np.empty(len(flat), np.int32)
    count = _look_up(flat, slots, np.uint64(64 - bits), present, member)
    return present[:count].copy(), member.reshape(numbers.shape)


@in_place
def _look_up(
    numbers: np.ndarray,
    slots: np.ndarray,
    shift: np.uint64,
    present: np.ndarray,
    member: np.ndarray,
) -> int:
    """Fill `present` and `member`, and count the objects. `slots` is a hash table of members."""
    count = 0
    for at in range(len(numbers)):
        number = numbers[at]
        if number == 0:
            member[at] = NO_OBJECT
            continue
        slot = np.int64(np.uint64(number) * _SCATTER >> shift)
        while slots[slot] != NO_OBJECT and present[slots[slot]] != number:
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] == NO_OBJECT:
            slots[slot], present[count] = count, number
            count += 1
        member[at] = slots[slot]
    return count
