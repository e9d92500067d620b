import pytest
from affine import Affine

from landclass.grid import compose
from tests.support import TRANSFORM


@pytest.fixture
def years(project):
    """Three scenes of the same ground."""
    for n, name in enumerate("abc"):
        project.scene(project.values + 40 * n, name=f"year_{name}")
    project.out = project.out.parent
    return project


@pytest.fixture
def tiles(project):
    """Two overlapping tiles: the west sees crop and forest, the east forest and water."""
    project.scene(project.values[:, :, :40], name="tile_1")
    project.scene(
        project.values[:, :, 20:],
        name="tile_2",
        transform=compose(TRANSFORM, Affine.translation(20, 0)),
    )
    project.out = project.out.parent
    return project
