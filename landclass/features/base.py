"""What a feature is, and the feature made of band arithmetic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from landclass._util.settings import Settings, Text
from landclass.engine.compute import Compute
from landclass.errors import InputError, choices
from landclass.features.expressions import INDICES, Call, Tree, bands_in, defined, evaluate, parse
from landclass.scenes.scene import Scene, find_band


@dataclass(kw_only=True, eq=False)
class Feature(Settings):
    """One plane computed from bands. `key` is the option that marks its kind in a config."""

    key: ClassVar[str]
    name: Text = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.bands_: list[str] = []

    @property
    def halo(self) -> int:
        return 0

    @property
    def planes(self) -> Sequence["Feature"]:
        """What is computed from the scene for it."""
        return [self]

    @property
    def outputs(self) -> list[str]:
        """The names of what the classifier gets from it."""
        return [self.name]

    def measured(self, scene: Scene, compute: Compute) -> Self:
        """With any setting filled in that is taken from the training scene."""
        return self

    def bind(self, bands: Sequence[str], spectral: Sequence[str] = ()) -> Self:
        """A copy tied to a scene's band names, with those that it reads in `bands_`."""
        raise NotImplementedError

    def compute(self, planes: Mapping[str, np.ndarray]) -> np.ndarray:
        """NaN exactly where one of its bands is."""
        raise NotImplementedError

    def spec(self) -> Any:
        return self.options()


@dataclass(kw_only=True, eq=False)
class Expression(Feature):
    """A band, a named index, or arithmetic on those."""

    key = "expression"
    expression: Text

    def __post_init__(self) -> None:
        super().__post_init__()
        self.name = self.name or self.expression
        self.tree_: Tree = self.expression

    def spec(self) -> Any:
        return self.name if self.name == self.expression else self.options()

    def bind(self, bands: Sequence[str], spectral: Sequence[str] = ()) -> Self:
        bound = type(self)(name=self.name, expression=self.expression)
        whole = find_band(self.expression, bands)
        bound.tree_ = whole or parse(self.expression, lambda name: _resolve(name, bands))
        bound.bands_ = bands_in(bound.tree_)
        if not bound.bands_:
            raise InputError("it uses no band. Remove it, or put the band's name in quotes.")
        return bound

    def compute(self, planes: Mapping[str, np.ndarray]) -> np.ndarray:
        if isinstance(self.tree_, str):
            return planes[self.tree_]
        with np.errstate(all="ignore"):
            values = defined(evaluate(self.tree_, planes))
        for band in self.bands_:
            if np.isnan(planes[band].min()):
                values = np.where(np.isnan(planes[band]), np.nan, values)
        return values


def _resolve(name: str, bands: Sequence[str], index: str | None = None) -> Tree:
    if band := find_band(name, bands):
        return band
    member, dot, last = name.rpartition(".")
    if formula := INDICES.get(last.lower()):
        return Call(
            defined, (parse(formula, lambda part: _resolve(member + dot + part, bands, last)),)
        )
    if index:
        raise InputError(
            f"{index} needs a band named '{name}', but the scene has {', '.join(bands)}. "
            "Name the scene's bands with 'bands' or 'sensor'."
        )
    raise InputError(f"the scene has no band '{name}'. {choices(name, [*bands, *INDICES])}")
