"""Features: what a classifier sees.

A plane is a (y, x) array computed from bands. Most features are one plane. A projection is made
from several, and gives the classifier several outputs.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from landclass.errors import InputError, concerning, listing
from landclass.features.base import Expression, Feature
from landclass.features.context import Context
from landclass.features.projection import Fisher, PrincipalComponents
from landclass.features.relief import RELIEF_KINDS, prepare_relief, relief_options
from landclass.features.temporal import Harmonics, Statistic
from landclass.features.texture import Texture
from landclass.grid import Window
from landclass.scenes.scene import FillingReader, Reader, Request, Scene, Stage

MAX_FEATURES = 1000

KINDS: dict[str, type[Feature]] = {
    kind.key: kind
    for kind in (
        Expression,
        Texture,
        Context,
        PrincipalComponents,
        Fisher,
        Statistic,
        Harmonics,
        *RELIEF_KINDS,
    )
}


def make_feature(spec: Any) -> Feature:
    """Make a feature from its config entry: a band, an index, an expression or a mapping.

    Examples
    --------
    >>> make_feature({"ratio": ["nir", "red"]}).name
    'nir/red'
    """
    if isinstance(spec, Feature):
        return spec
    options = dict(spec) if isinstance(spec, Mapping) else {"expression": spec}
    if relief := relief_options(options.get("expression")):
        del options["expression"]
        options |= relief
    if "ratio" in options:
        pair = options.pop("ratio")
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise InputError("'ratio' takes two bands. Write {ratio: [nir, red]}.")
        options = {
            "name": f"{pair[0]}/{pair[1]}",
            **options,
            "expression": f"{str(pair[0])!r} / {str(pair[1])!r}",
        }
    key = next((key for key in KINDS if key in options), "expression")
    return KINDS[key].from_options("a feature", options)


def bind(
    features: Sequence[Feature], bands: Sequence[str], spectral: Sequence[str] = ()
) -> list[Feature]:
    """Return copies of features that are tied to a scene's bands, or say which band is missing.

    Examples
    --------
    >>> bands_used(bind([make_feature("ndvi")], ["green", "red", "nir"]))
    ['nir', 'red']
    """
    if not 0 < len(features) <= MAX_FEATURES:
        raise InputError(
            f"there are {len(features):,} features. List 1 to {MAX_FEATURES:,} under 'features'."
        )
    counts = Counter(feature.name for feature in features)
    twice = [name for name, count in counts.items() if count > 1]
    if twice:
        raise InputError(f"features: {listing(twice)} is listed twice. Remove or rename one.")
    bound = []
    for feature in features:
        with concerning(f"feature '{feature.name[:80]}'"):
            bound.append(feature.bind(bands, spectral))
    planes = planes_of(bound)
    for feature in bound:
        for plane in feature.planes:
            namesake = planes[plane.name]
            if namesake is not plane and namesake.spec() != plane.spec():
                raise InputError(
                    f"features: '{plane.name}' names both a band and another feature. Rename the "
                    "feature."
                )
    return bound


def uses_floors(features: Sequence[Feature]) -> bool:
    """Tell whether bound features could differ under the first release's rule, undefined is 0."""
    return any(feature.can_be_undefined and not feature.undefined_is_zero_ for feature in features)


def planes_of(features: Sequence[Feature]) -> dict[str, Feature]:
    """Collect by name the planes that must be computed for these features, each once."""
    return {plane.name: plane for feature in features for plane in feature.planes}


def pixel_planes(features: Sequence[Feature]) -> list[str]:
    """Name the planes that describe a pixel itself, which the checks of training data judge."""
    own = [feature for feature in features if not isinstance(feature, Context)]
    return list(planes_of(own or features))


def outputs_of(features: Sequence[Feature]) -> list[str]:
    """List the names of the columns that a classifier gets from these features."""
    return [*feature.outputs for feature in features]


def bands_used(features: Sequence[Feature]) -> list[str]:
    """List the bands that these bound features read, each once, in order of first use."""
    return list(dict.fromkeys([*feature.bands_ for feature in features]))


class FeatureScene(Stage):
    """A scene whose bands are the planes of some features."""

    def __init__(self, source: Scene, features: Sequence[Feature]) -> None:
        self.asked = bind(features, source.bands)
        self.features = planes_of(self.asked)
        super().__init__(source, halo=max(feature.halo for feature in features))
        self.bands = tuple(self.features)
        self._read_from = prepare_relief(source, self.asked)

    def inputs(self, bands: Sequence[str]) -> Sequence[str]:
        return self.source.inputs(bands_used([self.features[name] for name in bands]))

    def load(self, window: Window, bands: Sequence[str]) -> FeatureReader:
        planes = [self.features[name] for name in bands]
        needed, whole = bands_used(planes), self.grid.window
        reach = max(plane.maker_.halo for plane in planes)
        return FeatureReader(
            self._read_from.load(window.padded(reach, whole), needed), needed, planes, whole
        )


class FeatureReader:
    """Computes some planes for any part of a loaded window."""

    def __init__(
        self, read: Reader, bands: Sequence[str], planes: Sequence[Feature], whole: Window
    ) -> None:
        self._read, self._bands, self._planes, self._whole = read, bands, planes, whole
        self._reach = max(plane.maker_.halo for plane in planes)
        are_bands = [getattr(plane, "tree_", None) == band for plane, band in zip(planes, bands)]
        #: How many planes at the start are the bands as they are read. A series has hundreds.
        self._plain = [*are_bands, False].index(False)
        self._makers = list(dict.fromkeys(plane.maker_ for plane in planes[self._plain :]))
        self._inputs = bands_used(planes[self._plain :])

    def only(self, names: Sequence[str]) -> FeatureReader:
        """Give a reader of fewer planes, from the same loaded pixels."""
        by_name = {plane.name: plane for plane in self._planes}
        return FeatureReader(self._read, self._bands, [by_name[n] for n in names], self._whole)

    def __call__(self, part: Window) -> np.ndarray:
        if self._plain == len(self._planes) == len(self._bands):
            return self._read(part)
        outer = part.padded(self._reach, self._whole)
        out, by_band = self._start(part, outer)
        targets = dict(zip(self._planes, out))
        for maker in self._makers:
            for plane, found in zip(maker.planes, maker.compute_window(by_band, outer)):
                if plane in targets:
                    targets[plane][:] = found[part.within(outer)]
        return out

    def _start(self, part: Window, outer: Window) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Give the planes with only the plain ones filled in, and the others' inputs in `outer`."""
        shape, plain = (len(self._planes), *part.shape), self._plain
        if isinstance(self._read, FillingReader):
            out, inputs = np.empty(shape, np.float32), Request.of(self._inputs, outer)
            self._read.fill([inputs, Request(self._bands[:plain], part, out[:plain])])
            return out, dict(zip(self._inputs, inputs.out))
        values = self._read(outer)
        out = np.empty(shape, values.dtype)
        out[:plain] = values[:plain, *part.within(outer)]
        return out, dict(zip(self._bands, values))
