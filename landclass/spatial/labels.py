"""The majority filter, on (y, x) uint16 labels. Those of `classes` and above have no say."""

import numpy as np

from landclass._util.jit import compiled


@compiled
def majority(labels: np.ndarray, classes: int, radius: int) -> np.ndarray:
    """Give each pixel the commonest class within `radius` rows and columns of it.

    In a tie a pixel keeps its own class, or else takes the first.
    """
    height, width = labels.shape
    out = labels.copy()
    alike = np.empty(width, np.uint16)  # along a row: the pixels of each square like its centre
    votes = np.zeros(classes + 2, np.int32)
    for y in range(height):
        top, bottom = max(y - radius, 0), min(y + radius + 1, height)
        alike[:] = 0
        for row in range(top, bottom):
            for shift in range(max(-radius, 1 - width), min(radius + 1, width)):
                start, end = max(-shift, 0), min(width - shift, width)
                own = labels[y, start:end]
                other = labels[row, start + shift : end + shift]
                count = alike[start:end]
                for x in range(len(count)):
                    count[x] += own[x] == other[x]
        votes[:] = 0
        left = right = 0  # the columns that `votes` counts
        for x in range(width):
            if 2 * alike[x] >= (2 * radius + 1) ** 2 or labels[y, x] >= classes:
                continue  # nearly all pixels: their own class holds over half of the square
            start, end = max(x - radius, 0), min(x + radius + 1, width)
            for row in range(top, bottom):
                for column in range(left, min(right, start)):
                    votes[labels[row, np.uint64(column)]] -= 1
                for column in range(max(right, start), end):
                    votes[labels[row, np.uint64(column)]] += 1
            left, right = start, end
            best = labels[y, x]
            for label in range(classes):
                if votes[label] > votes[best]:
                    best = np.uint16(label)
            out[y, x] = best
    return out
