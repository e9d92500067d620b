"""An ensemble laid out for the kernel.

Each tree is cut into segments of some dozens of splits. A segment's nodes fit in the processor's
first cache, and it is skipped if no pixel of a block reaches it. A segment reads the pixels at its
root from a register, and sends those at its leaves to other registers: the root of a further
segment, or one bit of the tree's vote for one class.
"""

from typing import NamedTuple

import numpy as np

from landclass._util.jit import compiled
from landclass.classifiers.trees.ensemble import LEAF, Ensemble

#: A segment has fewer than twice this many splits.
SEGMENT_SPLITS = 64


class Program(NamedTuple):
    """Each `*_ends` array starts with 0, and marks off the items of the next list by its own."""

    #: The distinct thresholds, feature by feature.
    threshold_ends: np.ndarray
    thresholds: np.ndarray
    #: By tree: its segments, and the classes that it votes for.
    segment_ends: np.ndarray
    voted_ends: np.ndarray
    voted: np.ndarray
    #: By segment: the register of its root, its splits and its outputs.
    roots: np.ndarray
    split_ends: np.ndarray
    output_ends: np.ndarray
    #: (splits, 2): the slot of a split's pixels, and its threshold. Split n of a segment fills
    #: slots 2 n + 1 and 2 n + 2.
    splits: np.ndarray
    #: By output: its register, and the slots that it gathers.
    registers: np.ndarray
    slot_ends: np.ndarray
    slots: np.ndarray
    #: The bits of one tree's vote, and of the sum of all votes.
    vote_bits: int
    sum_bits: int
    classes: int
    register_count: int


def lay_out(trees: Ensemble, features: int, classes: int) -> Program:
    """Turn sound trees into a program."""
    is_split = trees.feature != LEAF
    tests = np.empty(len(trees.threshold), [("feature", np.int16), ("value", np.float32)])
    tests["feature"], tests["value"] = trees.feature[is_split], trees.threshold
    order = np.lexsort((tests["value"], tests["feature"]))
    is_new = np.r_[True, tests[order][1:] != tests[order][:-1]][: len(order)]
    distinct = tests[order][is_new]
    test = np.zeros(len(is_split), np.int64)
    test[np.flatnonzero(is_split)[order]] = np.cumsum(is_new) - 1

    tree_starts: np.ndarray = np.r_[0, trees.tree_ends]
    parent, segment, slot, rank = _cut(is_split, tree_starts)
    tree_of_node = np.arange(len(tree_starts) - 1).repeat(np.diff(tree_starts))
    is_root = np.r_[True, np.diff(np.maximum.accumulate(segment)) > 0]
    root_nodes = np.flatnonzero(is_root)
    segment_ends = np.searchsorted(root_nodes, tree_starts)

    vote_bits = max(int(trees.vote_size.max(initial=0)).bit_length(), 1)
    roots = (
        classes * vote_bits + np.arange(len(root_nodes)) - segment_ends[tree_of_node[root_nodes]]
    )
    split_nodes = np.flatnonzero(is_split)
    split_nodes = split_nodes[np.lexsort((rank[split_nodes], segment[split_nodes]))]
    own_slots = np.where(is_root, 0, slot)

    # What leaves a segment: the roots of further segments, and each set bit of each vote
    links = root_nodes[parent[root_nodes] >= 0]
    leaf_of_vote = np.flatnonzero(~is_split).repeat(trees.vote_count)
    vote, bit = np.nonzero(trees.vote_size[:, None] >> np.arange(vote_bits) & 1)
    leaves = leaf_of_vote[vote]
    sender = np.r_[segment[parent[links]], segment[leaves]]
    register = np.r_[roots[segment[links]], trees.vote_class[vote].astype(int) * vote_bits + bit]
    register_count = int(roots.max()) + 1
    key = sender * register_count + register
    order = np.argsort(key, kind="stable")
    outputs, output_starts = np.unique(key[order], return_index=True)
    voted = np.unique(tree_of_node[leaf_of_vote] * classes + trees.vote_class)

    every_segment = np.arange(len(root_nodes) + 1)
    return Program(
        threshold_ends=np.searchsorted(distinct["feature"], np.arange(features + 1)),
        thresholds=np.ascontiguousarray(distinct["value"]),
        segment_ends=segment_ends,
        voted_ends=np.searchsorted(voted // classes, np.arange(len(tree_starts))),
        voted=voted % classes,
        roots=roots,
        split_ends=np.searchsorted(segment[split_nodes], every_segment),
        output_ends=np.searchsorted(outputs // register_count, every_segment),
        splits=np.column_stack([own_slots[split_nodes], test[split_nodes]]).astype(np.uint32),
        registers=(outputs % register_count).astype(np.uint32),
        slot_ends=np.r_[output_starts, len(key)].astype(np.uint32),
        slots=np.r_[slot[links], own_slots[leaves]][order].astype(np.uint16),
        vote_bits=vote_bits,
        sum_bits=max(trees.most_votes.bit_length(), vote_bits),
        classes=classes,
        register_count=register_count,
    )


@compiled
def _cut(
    is_split: np.ndarray, tree_starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Cut preorder trees into segments, which are numbered in the order of their roots.

    Returns each node's parent (-1 for none), its segment, its slot in its parent's segment, and
    for a split its turn in its own segment.
    """
    nodes = len(is_split)
    parent, right = np.full(nodes, -1), np.full(nodes, -1)
    size, held = np.ones(nodes, np.int64), np.zeros(nodes, np.int64)
    is_root = np.zeros(nodes, np.bool_)
    for node in range(nodes - 1, -1, -1):  # children come first
        if is_split[node]:
            right[node] = node + 1 + size[node + 1]
            parent[node + 1] = parent[right[node]] = node
            size[node] += size[node + 1] + size[right[node]]
            held[node] = 1 + held[node + 1] + held[right[node]]
            if held[node] >= SEGMENT_SPLITS:
                is_root[node], held[node] = True, 0
    for start in tree_starts[:-1]:
        is_root[start] = True

    segment, slot, rank = (
        np.zeros(nodes, np.int64),
        np.zeros(nodes, np.int64),
        np.zeros(nodes, np.int64),
    )
    queue = np.empty(2 * SEGMENT_SPLITS, np.int64)
    for number, root in enumerate(np.flatnonzero(is_root)):
        segment[root], queue[0] = number, root
        turn, waiting = 0, int(is_split[root])
        # Breadth first, so that a split seldom waits for the one just before it
        while turn < waiting:
            node = queue[turn]
            rank[node] = turn
            for side, child in enumerate((node + 1, right[node])):
                slot[child] = 2 * turn + 1 + side
                if not is_root[child]:
                    segment[child] = number
                    if is_split[child]:
                        queue[waiting] = child
                        waiting += 1
            turn += 1
    return parent, segment, slot, rank
