"""The vote of the nearest samples in float32, with the pixels that rounding leaves in doubt.

Samples lie in leaves of one pack each, and leaves in branches of one pack of boxes each. A pixel
is compared with a whole pack at once. Its search keeps the k least squared distances, and a list
of candidates: every sample that was, when it was met, within rounding error of being among them.
"""

from typing import Any, NamedTuple

import numpy as np

from landclass._util.jit import in_place, inlined
from landclass.classifiers.kernel import UNSURE
from landclass.classifiers.lanes import first_lane, lanes_up_to, least
from landclass.classifiers.simd import WIDTH, fma, if_less, load, splat, store, sub

#: A squared distance that is greater than any that counts. Empty lanes are further still.
FAR = np.float32(1e36)
_FARTHEST = np.float32(1e24)  # a pixel's squared length, so that no distance comes near `FAR`
_UNDERFLOW = np.float32(1e-30)
_ONE = np.uint64(1)


class Tree(NamedTuple):
    """Samples and their boxes. Each array ends in the `WIDTH` lanes of a pack."""

    #: (leaves, features, WIDTH)
    leaves: np.ndarray
    #: (branches, features, 2, WIDTH): the least and greatest values in each leaf.
    leaf_boxes: np.ndarray
    #: (packs, features, 2, WIDTH): the same for each branch.
    branch_boxes: np.ndarray


class Rule(NamedTuple):
    """How the samples vote, and how far rounding can move two squared distances apart."""

    #: (leaves * WIDTH,) The class of each sample.
    labels: np.ndarray
    first_wins_ties: bool
    #: The error is at most the sum of these shares of the distance and of the pixel's length.
    distance_share: np.float32
    length_share: np.float32


class Scratch(NamedTuple):
    """The state of one pixel's search."""

    #: (k,) The least squared distances so far, ascending.
    nearest: np.ndarray
    #: (samples,) Each candidate's squared distance, and its place in the leaves.
    squares: np.ndarray
    candidates: np.ndarray
    #: One pack, and one value for each branch.
    lanes: np.ndarray
    branch_gaps: np.ndarray
    #: (2, classes) The sure votes, and those of samples that may or may not be among the nearest.
    votes: np.ndarray


@in_place
def vote_by_tree(
    pixels: np.ndarray,
    tree: Tree,
    rule: Rule,
    scratch: Scratch,
    winners: np.ndarray,
    probabilities: np.ndarray,
) -> int:
    """Fill in the results of (n, features) pixels, and return how many leaves that scanned.

    A winner may be `UNSURE`. The (classes, n) `probabilities` are filled unless they are empty.
    """
    gaps, scanned = scratch.branch_gaps, 0
    for at in range(len(pixels)):
        pixel = pixels[at]
        length = _squared_length(pixel)
        if not length < _FARTHEST:
            winners[at] = UNSURE
            continue
        slack = rule.length_share * length + _UNDERFLOW
        scratch.nearest[:] = FAR
        bound, count = FAR, 0
        for number in range(len(tree.branch_boxes)):
            store(gaps, number * WIDTH, _squares_to_boxes(pixel, tree.branch_boxes[number]))

        # Nearest first, both branches and leaves, so that the bound soon rules out the others.
        branch = _take_nearest(gaps, bound)
        while branch >= 0:
            leaf_gaps = _squares_to_boxes(pixel, tree.leaf_boxes[branch])
            gap = least(leaf_gaps)
            while gap <= bound:
                lanes = lanes_up_to(leaf_gaps, splat(gap))
                leaf_gaps = if_less(splat(gap), leaf_gaps, leaf_gaps, splat(np.inf))
                gap = least(leaf_gaps)
                while lanes:
                    leaf = branch * WIDTH + first_lane(lanes)
                    lanes &= lanes - _ONE
                    squares = _squares_to_samples(pixel, tree.leaves[leaf])
                    bound, count = _offer(squares, leaf, bound, count, slack, rule, scratch)
                    scanned += 1
            branch = _take_nearest(gaps, bound)
        winners[at] = _vote(count, slack, rule, scratch, probabilities, at)
    return scanned


@in_place
def vote_by_table(
    pixels: np.ndarray,
    table: np.ndarray,
    rule: Rule,
    scratch: Scratch,
    winners: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    """Do as `vote_by_tree`, from a (n, leaves * WIDTH) table of all squared distances."""
    for at in range(len(pixels)):
        length = _squared_length(pixels[at])
        if not length < _FARTHEST:
            winners[at] = UNSURE
            continue
        slack = rule.length_share * length + _UNDERFLOW
        scratch.nearest[:] = FAR
        row, lowest = table[at], splat(np.inf)
        for leaf in range(len(row) // WIDTH):
            squares = load(row, leaf * WIDTH)
            lowest = if_less(squares, lowest, squares, lowest)
        bound, count = _widened(_kth_at_most(lowest, len(scratch.nearest)), slack, rule), 0
        for leaf in range(len(row) // WIDTH):
            bound, count = _offer(load(row, leaf * WIDTH), leaf, bound, count, slack, rule, scratch)
        winners[at] = _vote(count, slack, rule, scratch, probabilities, at)


@inlined
def _squared_length(pixel: np.ndarray) -> np.float32:
    length = np.float32(0)
    for feature in range(len(pixel)):
        length += pixel[feature] * pixel[feature]
    return length


@inlined
def _squares_to_samples(pixel: np.ndarray, leaf: np.ndarray) -> Any:
    squares = splat(0.0)
    for feature in range(len(pixel)):
        gap = sub(load(leaf, feature * WIDTH), splat(pixel[feature]))
        squares = fma(gap, gap, squares)
    return squares


@inlined
def _squares_to_boxes(pixel: np.ndarray, boxes: np.ndarray) -> Any:
    """Measure to each box's nearest point. Even rounded, no sample in the box is nearer."""
    squares = splat(0.0)
    for feature in range(len(pixel)):
        value = splat(pixel[feature])
        low, high = load(boxes, 2 * feature * WIDTH), load(boxes, (2 * feature + 1) * WIDTH)
        point = if_less(high, value, high, value)
        gap = sub(if_less(point, low, low, point), value)
        squares = fma(gap, gap, squares)
    return squares


@inlined
def _take_nearest(gaps: np.ndarray, bound: np.float32) -> int:
    """Strike out the least of the gaps and return its position, or -1 if it is beyond `bound`."""
    nearest = -1
    for start in range(0, len(gaps), WIDTH):
        gap = least(load(gaps, start))
        if gap <= bound:
            bound, nearest = gap, start + first_lane(lanes_up_to(load(gaps, start), splat(gap)))
    if nearest >= 0:
        gaps[nearest] = np.inf
    return nearest


@inlined
def _kth_at_most(squares: Any, k: int) -> np.float32:
    """Give a value that k of a pack's lanes do not exceed, or else `FAR`."""
    if k > WIDTH:
        return FAR
    for _ in range(k - 1):
        squares = if_less(splat(least(squares)), squares, squares, splat(np.inf))
    return min(least(squares), FAR)


@inlined
def _widened(square: np.float32, slack: np.float32, rule: Rule) -> np.float32:
    """Give the squared distance beyond which a sample is surely further than one at `square`."""
    return square + rule.distance_share * abs(square) + slack


@inlined
def _offer(
    squares: Any,
    leaf: int,
    bound: np.float32,
    count: int,
    slack: np.float32,
    rule: Rule,
    scratch: Scratch,
) -> tuple[np.float32, int]:
    """Make candidates of a leaf's samples within `bound`. Return the new bound and count."""
    nearest = scratch.nearest
    if bound >= FAR:  # or the whole of the first leaf would be candidates
        bound = _widened(_kth_at_most(squares, len(nearest)), slack, rule)
    lanes = lanes_up_to(squares, splat(bound))
    if not lanes:
        return bound, count
    store(scratch.lanes, 0, squares)
    while lanes:
        lane = first_lane(lanes)
        lanes &= lanes - _ONE
        square = scratch.lanes[lane]
        scratch.squares[count], scratch.candidates[count] = square, leaf * WIDTH + lane
        count += 1
        # An insertion into the sorted list, with no branch that the processor could mispredict
        before = np.float32(-np.inf)
        for rank in range(len(nearest)):
            own = nearest[rank]
            nearest[rank] = max(before, min(own, square))
            before = own
    return min(bound, _widened(nearest[-1], slack, rule)), count


@inlined
def _vote(
    count: int, slack: np.float32, rule: Rule, scratch: Scratch, probabilities: np.ndarray, at: int
) -> int:
    """Give the class that wins whichever of the samples near the k-th count, or else `UNSURE`."""
    k, kth = len(scratch.nearest), scratch.nearest[-1]
    beyond = _widened(kth, slack, rule)
    within = kth - (beyond - kth)
    sure, open_votes = scratch.votes[0], scratch.votes[1]
    sure[:], open_votes[:] = 0, 0
    seats, rivals = k, 0  # the places that are left, and the samples that may take them
    for candidate in range(count):
        square, label = scratch.squares[candidate], rule.labels[scratch.candidates[candidate]]
        is_in, is_open = square < within, (square >= within) & (square <= beyond)
        sure[label] += is_in
        open_votes[label] += is_open
        seats -= is_in
        rivals += is_open

    winner, most, is_settled = 0, -1, True
    for label in range(len(sure)):
        fewest = max(seats - (rivals - open_votes[label]), 0)
        open_votes[label] = min(open_votes[label], seats) - fewest
        sure[label] += fewest
        is_settled &= open_votes[label] == 0
        if sure[label] > most:
            winner, most = label, sure[label]
    if len(probabilities) and not is_settled:
        return UNSURE
    for label in range(len(probabilities)):
        probabilities[label, at] = sure[label] / k
    for label in range(len(sure)):
        needed = most + (rule.first_wins_ties and label > winner)
        if label != winner and sure[label] + open_votes[label] >= needed:
            return UNSURE
    return winner
