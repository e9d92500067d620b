"""The headline interval against the true accuracy, on synthetic scenes whose truth is known."""

import os

import numpy as np
import pytest

import landclass
from tests.support import TRANSFORM, box, frame, point, read, write_raster

NAMES = np.array(["crop", "forest", "water"])
FIELD, ACROSS = 12, 20  # pixels a field's side, and fields a scene's side
ROUNDS = int(os.environ.get("LANDCLASS_ROUNDS", 100))


def landscape(rng):
    """Square fields that differ within a class, so that errors come by the field."""
    fields = rng.integers(0, 3, (ACROSS, ACROSS))
    means = 2 * np.eye(3)[:, fields] + rng.normal(0, 0.8, (3, ACROSS, ACROSS))
    values = means.repeat(FIELD, 1).repeat(FIELD, 2)
    values += rng.normal(0, 0.4, values.shape)
    return values.astype("float32"), fields


def visited(rng, fields, count=60):
    for row, column in zip(*np.divmod(rng.choice(fields.size, count, replace=False), ACROSS)):
        yield NAMES[fields[row, column]], FIELD * row + 3, FIELD * column + 3


def clustered_points(rng, fields):
    return frame(
        (name, point(top + down, left + across))
        for name, top, left in visited(rng, fields)
        for down, across in rng.integers(0, 6, (8, 2))
    )


def polygons(rng, fields):
    return frame((name, box(top, left, 6, 6)) for name, top, left in visited(rng, fields))


def multipart_polygons(rng, fields):
    return polygons(rng, fields).dissolve("label").reset_index()


@pytest.mark.parametrize(
    ("draw", "dates"),
    [(clustered_points, 1), (multipart_polygons, 1), (polygons, 2)],
    ids=["clustered points", "multipart polygons", "a pooled batch"],
)
def test_the_cross_validated_interval_covers_the_truth(tmp_path, draw, dates):
    covered = []
    for seed in range(ROUNDS):
        rng = np.random.default_rng(seed)
        values, fields = landscape(rng)
        scenes = [
            write_raster(
                tmp_path / f"date{date}.tif",
                values + rng.normal(0, 0.1, values.shape).astype("float32"),
                transform=TRANSFORM,
            )
            for date in range(dates)
        ]
        training = {"path": draw(rng, fields), "field": "label", "scope": "batch"}
        output = {"directory": tmp_path / "out", "report": False}
        result = landclass.run({"scenes": scenes, "training": training, "output": output})[0]
        truth = 1 + fields.repeat(FIELD, 0).repeat(FIELD, 1)
        low, high = result.accuracy.headline[1]
        covered.append(low <= np.mean(read(result.folder / "classes.tif") == truth) <= high)
    print(f"covered {np.mean(covered):.1%}")
    assert 0.9 <= np.mean(covered) <= 0.99
