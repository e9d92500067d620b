"""The hectares of each class, for a whole map or each of its zones, as `landclass areas` gives."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from landclass.assessment import zones as estimation
from landclass.assessment.strata import design_of
from landclass.assessment.testing import TestSet, assess_map, locate_test
from landclass.assessment.zones import Estimates
from landclass.config.schema import ClassConfig, TestConfig
from landclass.engine.compute import Compute
from landclass.errors import InputError, listing, plural
from landclass.legend import Legend, MapClass
from landclass.maps.class_map import ClassMap
from landclass.maps.zones import Zones, reach
from landclass.maps.zones_counting import ZoneCoverage, count_zones
from landclass.models.labels import load_truth
from landclass.outputs.overwriting import Kind
from landclass.outputs.tables import write_csv

AREAS = Kind("table of areas", (".csv",), (rb"^zone,code,class,pixels,hectares[,\r]",))
WHOLE_MAP = "all"
COLUMNS = "zone", "code", "class", "pixels", "hectares"
ESTIMATE_COLUMNS = (
    "estimate_ha",
    "estimate_ha_ci95",
    "estimate_ha_low",
    "estimate_ha_high",
    "points",
    "note",
)


@dataclass(frozen=True)
class AreaTable:
    """The areas of each zone's classes.

    Attributes
    ----------
    zones, coverage
        The zones' names, and their mapped pixels and hectares.
    legend
        That of the map.
    notes
        Sentences for the user.
    estimates
        Those of each zone, if there was a sample.
    sample_only
        The classes that the sample found and the map lacks.
    """

    zones: Sequence[str | int]
    coverage: ZoneCoverage
    legend: Legend
    notes: Sequence[str]
    estimates: Sequence[Estimates] = ()
    sample_only: Sequence[MapClass] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        """The heading of `rows`."""
        return COLUMNS + ESTIMATE_COLUMNS if self.estimates else COLUMNS

    def rows(self) -> Iterator[list[Any]]:
        """Yield a row for each zone and class, and for each kind of unmapped ground that it has."""
        classes = [(item.code, item.name) for item in (*self.legend, *self.sample_only)]
        unmapped = [
            (int(self.legend.unclassified), "unclassified"),
            (None, "nodata"),
            (None, "outside the map"),
        ]
        never_mapped = [len(self.legend)] * len(self.sample_only)
        pixels = np.insert(self.coverage.pixels, never_mapped, 0, axis=1)
        hectares = np.insert(self.coverage.hectares, never_mapped, 0, axis=1)
        for at, zone in enumerate(self.zones):
            sizes = zip(classes + unmapped, pixels[at].tolist(), _cells(hectares[at]))
            for position, ((code, name), count, area) in enumerate(sizes):
                is_class = position < len(classes)
                if not is_class and not count:
                    continue
                row = [zone, code, name, count, area]
                if self.estimates:
                    own = self.estimates[at]
                    row += _cells(own.hectares[position]) if is_class else [None] * 4
                    row += [own.points, own.lack]
                yield row

    def write(self, path: Path) -> None:
        """Write the table as a CSV file."""
        write_csv(path, chain([self.columns], self.rows()))


def _cells(figures: np.ndarray) -> list[float | None]:
    return [None if math.isnan(figure) else figure for figure in figures.tolist()]


def measure_areas(
    class_map: ClassMap,
    zones: Zones | None,
    sample: TestConfig | None,
    compute: Compute,
    may_miss: bool = False,
) -> AreaTable:
    """Count the classes of a map, in each of the `zones` if there are any.

    With a probability `sample` the true areas are estimated too. Zones of which none lies on the
    map are refused, unless they `may_miss` it.
    """
    test = None if sample is None else _locate_sample(class_map, sample)
    notes: list[str] = []
    if zones is None:
        whole = class_map.coverage(compute)
        nothing_beyond = ((0, 0), (0, 1))
        coverage = ZoneCoverage(
            np.pad(whole.pixels[None], nothing_beyond), np.pad(whole.hectares[None], nothing_beyond)
        )
        names: Sequence[str | int] = [WHOLE_MAP]
    else:
        placed = zones.on(class_map.placement)
        if not may_miss and not reach(placed, class_map.placement):
            zones.require_on([class_map.placement])
        coverage = count_zones(class_map, zones, placed, compute)
        names = zones.names
        notes += [*zones.notes, *_zone_notes(zones, coverage)]
    if class_map.grid.crs is None:
        notes.append("The map has no coordinate system, so its hectares are unknown.")
    if test is None:
        return AreaTable(names, coverage, class_map.legend, notes)

    accuracy = assess_map(class_map, test, compute)
    notes += accuracy.notes
    if zones is None:
        estimates = [estimation.of_whole_map(accuracy["estimates"])]
    else:
        estimates = estimation.of_zones(
            class_map, test, accuracy["estimates"], placed, coverage, compute
        )
        lacking = [name for name, own in zip(names, estimates) if own.lack]
        if lacking:
            notes.append(
                f"The sample has too few points to estimate areas in {len(lacking):,} of "
                f"{plural(len(names), 'zone')} ({listing(lacking, 8)}); the column 'note' says "
                "why. Draw a larger sample, or use larger zones."
            )
    sample_only = test.classes[len(class_map.legend) :]
    return AreaTable(names, coverage, class_map.legend, notes, estimates, sample_only)


def _locate_sample(class_map: ClassMap, config: TestConfig) -> TestSet:
    classes = {item.name: ClassConfig(code=item.code) for item in class_map.legend}
    try:
        truth = load_truth(config, classes=classes, scene=class_map.placement)
        if design_of(truth, config) is None:
            raise InputError(
                f"{truth.name}: does not say how it was drawn, and only a probability sample can "
                "estimate areas. If it is one, give --design simple_random or --design stratified. "
                "Otherwise draw one with `landclass sample`."
            )
        return locate_test(truth, config, class_map.legend, class_map.placement)
    except InputError as error:
        # Here the plain options are those of the zones.
        message = re.sub(r"'(crs|layer|encoding)'", r"'sample_\1'", str(error))
        raise type(error)(re.sub(r"--(crs|layer|encoding)", r"--sample-\1", message)) from None


def _zone_notes(zones: Zones, coverage: ZoneCoverage) -> list[str]:
    on_map = coverage.pixels[:, :-1].any(axis=1)
    beyond = coverage.pixels[:, -1] > 0
    outside = "that ground is in the rows 'outside the map'"
    findings = [
        (on_map & beyond, f"partly beyond the map; {outside}"),
        (~on_map & beyond, f"wholly beyond the map; {outside}"),
        (~on_map & ~beyond, "too small or thin to hold a pixel's centre, so with no area"),
    ]
    notes = []
    for chosen, finding in findings:
        names = [name for name, is_chosen in zip(zones.names, chosen) if is_chosen]
        if names:
            counted = f"{plural(len(names), 'zone')} ({listing(names, 8)})"
            notes.append(f"{os.path.basename(zones.source)}: {counted} {finding}.")
    return notes
