"""Every flag of a quality band, against the makers' product guides."""

import numpy as np

from landclass.scenes.masks import QUALITY_REASONS, by_quality


def reasons(layout, flags):
    names = "kept", *QUALITY_REASONS
    return [names[int(number)] for number in by_quality(layout, np.array(flags, "float32"))]


def test_landsat_collection_2_bits():
    # Fill, dilated cloud, cirrus, cloud, cloud shadow, snow, clear and water
    expected = ["fill", "cloud", "cloud", "cloud", "shadow", "kept", "kept", "kept"]
    assert reasons("collection 2", [1 << bit for bit in range(8)]) == expected


def test_sentinel_2_scene_classes():
    dropped = {0: "fill", 1: "fill", 3: "shadow", 8: "cloud", 9: "cloud", 10: "cloud"}
    assert reasons("scl", range(12)) == [dropped.get(value, "kept") for value in range(12)]
