"""A pool's training as one of its scenes sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from landclass.models.learner import FittedFold
from landclass.models.table import Table
from landclass.models.training import Training
from landclass.truth.excerpts import Excerpt
from landclass.truth.footprint import Ground


@dataclass(eq=False)
class SceneTraining(Training):
    """What one scene needs of a pool. Its size does not grow with the pool.

    `samples` holds only the scene's own, and `table` enough rows from all scenes to draw them.
    """

    #: `table`, with only the planes that the checks judge.
    drawn_spectra: Table | None = None
    #: What the checks found in all training data, by the coordinate system of its places.
    judged: dict[Any, Any] = field(default_factory=dict)
    #: The training pixels, of any scene, that may be within reach of this scene's test data.
    nearby: Sequence[Ground] = ()
    #: Gives the pool's folds as they test this scene's samples.
    own_folds: Callable[[], list[FittedFold]] = list

    @property
    def grounds(self) -> list[Ground]:
        return list(self.nearby)

    @property
    def spectra(self) -> Table:
        return self.drawn_spectra or self.table

    def fit_folds(self, name: str) -> list[FittedFold]:
        return self.own_folds()

    def within(self, excerpt: Excerpt) -> SceneTraining:
        """Have the scene's samples refer to its own part of the truth."""
        samples = {}
        for name, own in self.samples.items():
            pixels = excerpt.from_whole(own.pixels)
            samples[name] = replace(own, truth=excerpt.truth, pixels=pixels, drawn=pixels)
        return replace(self, samples=samples)
