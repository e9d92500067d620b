"""Opening only those bands of a date that the features read. Each may be a file on a server."""

import copy
import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from landclass.config.sources import RasterConfig
from landclass.engine.compute import Compute
from landclass.errors import InputError
from landclass.features import Feature, bands_used, bind
from landclass.features.base import SUMMARY, Expression
from landclass.grid import Window
from landclass.opening.rasters import assemble
from landclass.scenes.product import Product
from landclass.scenes.scene import Reader, Scene, Stage

_PERIOD = re.compile(r"\bt\d+\.", re.IGNORECASE)


def assemble_date(
    product: Product, entry: RasterConfig, used: Sequence[str], compute: Compute
) -> Scene:
    """Build the scene of one date, as `assemble` does, for features that read the `used` bands."""
    spectral = product.info.spectral
    others = [band for band in used if band not in spectral]
    in_use = tuple(band for band in spectral if band in used)
    # Fill and registration are judged by all spectral bands.
    if product.plain or entry.register_to or in_use in ((), spectral):
        return assemble(product, entry, [*spectral, *others] if others else [], compute)

    few = replace(product, info=product.info.but(spectral=in_use))
    scene = assemble(few, entry, used, compute)
    # The offset has just been checked.
    assemble_all = partial(assemble, replace(product, catalogued=False), entry, used, compute)
    return _OpenedOnDemand(scene, product, _Once(assemble_all))


def bands_read(
    features: Sequence[Feature], bands: Sequence[str], spectral: Sequence[str]
) -> list[str]:
    """List the bands of a date that some features of its series read.

    The periods are not known yet, so any that the features name are taken to exist.
    """
    periods = _PERIOD.findall(str([feature.spec() for feature in features]).lower())
    band_of = {period + band: band for period in ("", *periods) for band in bands}
    read = set()
    for feature in features:
        try:
            for name in bands_used(bind([feature], list(band_of), spectral)):
                if summary := SUMMARY.fullmatch(name):
                    read.update(Expression(expression=summary["of"]).bind(bands).bands_)
                else:
                    read.add(band_of[name])
        except InputError:  # it suits only the whole series, or will be refused there
            read.update(spectral)
    return [band for band in bands if band in read]


class _Once:
    """Builds a scene when it is first called, or pickled: a product itself cannot be."""

    def __init__(self, build: Callable[[], Scene]) -> None:
        self._build, self._building = cache(build), threading.Lock()

    def __call__(self) -> Scene:
        with self._building:
            return self._build()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Once, (partial(copy.copy, self()),)


class _OpenedOnDemand(Stage):
    """A date with all its spectral bands, of which some are opened only if they are read after all.

    A medoid, a correction or the picture of a report may want them.
    """

    def __init__(self, opened: Scene, product: Product, assemble_all: Callable[[], Scene]) -> None:
        spectral = product.info.spectral
        bands = tuple(band for band in product.layers if band in (*opened.bands, *spectral))
        scaling = {band: pair for band, pair in product.scaling.items() if band in bands}
        super().__init__(opened, opened.info.but(spectral=spectral, scaling=scaling))
        self.bands, self._assemble_all = bands, assemble_all

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        if set(bands) <= set(self.source.bands):
            return self.source.load(window, bands)
        return self._assemble_all().load(window, bands)

    def inputs(self, bands: Sequence[str]) -> Sequence[str]:
        return bands
