"""What a feature is, and the feature made of band arithmetic."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self, cast

import numpy as np

from landclass._util.settings import Settings, Text
from landclass.engine.compute import Compute
from landclass.errors import InputError, choices
from landclass.features.expressions import (
    INDICES,
    RELIEF_NAMES,
    Call,
    Tree,
    bands_in,
    evaluate,
    parse,
)
from landclass.features.undefined import (
    can_be_undefined,
    guarded,
    nan_if_undefined,
    zero_if_undefined,
)
from landclass.grid import Window
from landclass.scenes.masks import blanked
from landclass.scenes.scene import Scene, find_band

#: The name of a band that a series computes over time, such as ``p90 of ndvi``.
SUMMARY = re.compile(
    r"(?P<statistic>min|max|mean|std|median|count|day_of_max|p(100|\d\d?(\.\d+)?)"
    r"|h(?P<order>[1-6])_(level|(cos|sin)(?P<wave>[1-6]))) of (?P<of>.+)",
    re.DOTALL,
)


@dataclass(kw_only=True, eq=False)
class Feature(Settings):
    """Something that a classifier sees, computed from a scene's bands.

    A subclass sets `key`, the option that marks its kind in a config, and defines `bind` and
    `compute`. `Expression` is the simplest example.
    """

    key: ClassVar[str]
    name: Text = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.bands_: list[str] = []
        #: The feature that computes this plane.
        self.maker_: Feature = self
        #: True in a model of the first release, which took an undefined result as 0.
        self.undefined_is_zero_ = False

    @property
    def halo(self) -> int:
        """How far around a pixel the feature reads, in pixels."""
        return 0

    @property
    def planes(self) -> Sequence[Feature]:
        """The features that are computed from the scene for this one: usually just itself."""
        return [self]

    @property
    def outputs(self) -> list[str]:
        """The names of what the classifier gets from it."""
        return [self.name]

    @property
    def can_be_undefined(self) -> bool:
        """Whether the bound feature's arithmetic has no result for some values."""
        return any(plane.can_be_undefined for plane in self.planes if plane is not self)

    def expression_of(self, text: str, bands: Sequence[str], name: str = "") -> Expression:
        """Bind an expression that follows this feature's rule for undefined results."""
        bound = Expression(name=name, expression=text)
        bound.undefined_is_zero_ = self.undefined_is_zero_
        tree = _band(text, bands) or parse(text, lambda part: _resolve(part, bands))
        bound.tree_ = tree if self.undefined_is_zero_ else guarded(tree)
        bound.risky_ = can_be_undefined(tree)
        bound.bands_ = bands_in(tree)
        if not bound.bands_:
            raise InputError("it uses no band. Remove it, or put the band's name in quotes.")
        return bound

    def measured(self, scene: Scene, compute: Compute) -> Self:
        """Return the feature with any setting filled in that comes from the training scene."""
        return self

    def bind(self, bands: Sequence[str], spectral: Sequence[str] = ()) -> Self:
        """Return a copy tied to a scene's band names, with those that it reads in `bands_`."""
        raise NotImplementedError

    def compute(self, by_band: Mapping[str, np.ndarray]) -> np.ndarray:
        """Compute a (y, x) array from (y, x) arrays by band. It is NaN where any band is."""
        raise NotImplementedError

    def compute_parts(self, by_band: Mapping[str, np.ndarray]) -> Iterator[np.ndarray]:
        """Compute all of its `planes` in order. A feature whose planes share work defines this."""
        yield self.compute(by_band)

    def compute_window(
        self, by_band: Mapping[str, np.ndarray], window: Window
    ) -> Iterator[np.ndarray]:
        """Compute its `planes` in a window. A feature that depends on the place defines this."""
        return self.compute_parts(by_band)

    def spec(self) -> Any:
        """Return the config entry that makes this feature."""
        return self.options()


@dataclass(kw_only=True, eq=False)
class Part(Feature):
    """One of the planes that a feature computes together."""

    def of(self, maker: Feature) -> Self:
        """Tie it to the bound feature that computes it."""
        self.maker_, self.bands_ = maker, maker.bands_
        return self


@dataclass(kw_only=True, eq=False)
class Expression(Feature):
    """A band, a named index, or arithmetic on those. The result of x / 0 is NaN.

    Parameters
    ----------
    expression : str
        The text, such as ``"red"``, ``"ndvi"`` or ``"log(nir / red)"``.
    name : str, optional
        What reports call the feature. The default is the text.

    Examples
    --------
    >>> import numpy as np
    >>> feature = Expression(expression="nir / red").bind(["red", "nir"])
    >>> feature.compute({"red": np.array([[2.0, 0.0]]), "nir": np.array([[6.0, 1.0]])})
    array([[ 3., nan]])
    """

    key = "expression"
    expression: Text

    def __post_init__(self) -> None:
        super().__post_init__()
        self.name = self.name or self.expression
        self.tree_: Tree = self.expression
        self.risky_ = False

    @property
    def can_be_undefined(self) -> bool:
        return self.risky_

    def spec(self) -> Any:
        return self.name if self.name == self.expression else self.options()

    def bind(self, bands: Sequence[str], spectral: Sequence[str] = ()) -> Self:
        return cast(Self, self.expression_of(self.expression, bands, self.name))

    def compute(self, by_band: Mapping[str, np.ndarray]) -> np.ndarray:
        if isinstance(self.tree_, str):
            return by_band[self.tree_]
        finish = zero_if_undefined if self.undefined_is_zero_ else nan_if_undefined
        with np.errstate(all="ignore"):
            values = finish(evaluate(self.tree_, by_band))
        for band in self.bands_:
            (values,) = blanked(values[np.newaxis], np.isnan(by_band[band]))
        return values


def _band(name: str, bands: Sequence[str]) -> str | None:
    """Find the band that a name means. Whether a summary can be had, only the scene can tell."""
    summary = SUMMARY.fullmatch(name)
    if summary and (summary["wave"] or "") <= (summary["order"] or ""):
        return find_band(name, bands) or name
    return find_band(name, bands)


def _resolve(name: str, bands: Sequence[str], index: str | None = None) -> Tree:
    """Turn a name into a band, or into the tree of an index. `index` is what asked for it."""
    if band := _band(name, bands):
        return band
    member, dot, last = name.rpartition(".")
    if formula := INDICES.get(last.lower()):
        # In a stack, `may.ndvi` is made from `may.nir` and `may.red`.
        tree = parse(formula, lambda part: _resolve(member + dot + part, bands, last))
        return Call(zero_if_undefined, (tree,))
    if index:
        raise InputError(
            f"{index} needs a band named '{name}', but the scene has {', '.join(bands)}. "
            "Name the scene's bands with 'bands' or 'sensor' (--bands, --sensor)."
        )
    if name.lower() in RELIEF_NAMES:
        raise InputError(
            f"the scene has no band '{name}'. To compute it from a band of elevations, name that "
            f"band, as in {name.lower()}(dem)."
        )
    raise InputError(f"the scene has no band '{name}'. {choices(name, [*bands, *INDICES])}")
