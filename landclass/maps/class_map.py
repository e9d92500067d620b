"""A finished class map, ours or another program's."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from landclass._util.paths import stem
from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning
from landclass.geometry.areas import PixelAreas
from landclass.grid import Window
from landclass.legend import MAX_CODE, ClassSettings, Legend
from landclass.maps.writing import FOOTPRINT_TAG, Coverage, tally
from landclass.outputs.sidecars import LEGEND_TAG, category_names
from landclass.scenes.files import RasterFile
from landclass.scenes.probe import values_at
from landclass.scenes.raster import Layer, RasterScene
from landclass.scenes.scene import Scene, SceneInfo
from landclass.truth.footprint import Footprint

_MISSING = MAX_CODE + 1


@dataclass
class ClassMap:
    """A one-band scene of codes, and their legend."""

    scene: Scene
    legend: Legend
    known_coverage: Coverage | None = None
    #: What its models were trained on, if it says.
    footprints: tuple[Footprint, ...] = ()

    @classmethod
    def open(
        cls, path: str | os.PathLike[str], compute: Compute, coverage: Coverage | None = None
    ) -> "ClassMap":
        file = RasterFile(path)
        with concerning(file.path):
            if len(file.dtypes) != 1:
                raise InputError(
                    f"has {len(file.dtypes)} bands. Give a class map, which has one band of codes."
                )
            info = SceneInfo(stem(file.path), ("class",))
            scene = RasterScene({"class": Layer(file, 0, file.nodata[0])}, info)
            if LEGEND_TAG not in file.tags:
                return cls.survey(scene, category_names(file.path), compute)
            try:
                legend = Legend.from_dict(json.loads(file.tags[LEGEND_TAG]))
                stored = map(json.loads, footprint_texts(file))
                return cls(scene, legend, coverage, tuple(map(Footprint.from_dict, stored)))
            except (ValueError, LookupError, TypeError) as error:
                raise InputError(
                    f"its {LEGEND_TAG} or {FOOTPRINT_TAG} tag is damaged ({error}). Remove both."
                ) from None

    @classmethod
    def survey(cls, scene: Scene, names: Mapping[int, str], compute: Compute) -> "ClassMap":
        """Find the legend of a map that carries none, from the values that it holds."""
        areas = PixelAreas(scene.grid)
        totals = _totals(scene, areas, compute)
        codes = np.flatnonzero(totals[0, :_MISSING]).tolist()
        rejected = next(
            (code for code in codes if names.get(code, "").lower() == "unclassified"), None
        )
        codes = [code for code in codes if code != rejected]
        if not codes:
            raise InputError("holds no valid pixel. Check the map's nodata value.")
        named = {code: names[code] for code in codes if code in names}
        wishes = {
            name if list(named.values()).count(name) == 1 else f"{name} ({code})": ClassSettings(
                code
            )
            for code, name in named.items()
        }
        legend = Legend.from_labels(codes, wishes)
        if rejected is not None:
            legend = Legend(legend.classes, legend.unclassified, rejected)
        return cls(scene, legend, _coverage(totals, legend, areas))

    @property
    def path(self) -> str | None:
        return self.scene.layers["class"].file.path if isinstance(self.scene, RasterScene) else None

    def coverage(self, compute: Compute) -> Coverage:
        if self.known_coverage is None:
            areas = PixelAreas(self.scene.grid)
            self.known_coverage = _coverage(_totals(self.scene, areas, compute), self.legend, areas)
        return self.known_coverage

    def positions(self, values: np.ndarray) -> np.ndarray:
        """Legend positions of values read from the scene."""
        table = np.full(_MISSING + 1, -1, np.int16)
        table[[*self.legend.values.tolist(), _MISSING]] = [
            *range(len(self.legend) + 2),
            len(self.legend) + 1,
        ]
        found = table[_codes(values)]
        if found.size and found.min() < 0:
            raise _unknown(values[found < 0][0])
        return found

    def positions_at(self, rows: np.ndarray, columns: np.ndarray, compute: Compute) -> np.ndarray:
        return self.positions(values_at(self.scene, rows, columns, compute)[:, 0])


def footprint_texts(file: RasterFile) -> list[str]:
    """List the footprints in a map's tags, each as JSON."""
    return [json.dumps(item) for item in json.loads(file.tags.get(FOOTPRINT_TAG, "[]"))]


def _unknown(value: float) -> InputError:
    return InputError(
        f"the map holds the value {value:g}, which is not in its legend. If it was edited, "
        f"remove its {LEGEND_TAG} tag or its 'legend' attribute."
    )


def _codes(values: np.ndarray) -> np.ndarray:
    missing = np.isnan(values)
    known = np.where(missing, 0, values)
    codes = known.clip(0, MAX_CODE).astype(np.uint32)
    if (odd := codes != known).any():
        raise InputError(
            f"holds the value {known[odd][0]:g}, but class codes are whole numbers from 0 to "
            f"{MAX_CODE}. Give a class map, and declare its nodata value."
        )
    codes[missing] = _MISSING
    return codes


def _totals(scene: Scene, areas: PixelAreas, compute: Compute) -> np.ndarray:
    """(2, codes + 1): `tally` of every code and, last, of invalid pixels."""
    totals = np.zeros((2, _MISSING + 1))

    def add(_: Window, found: tuple[np.ndarray, np.ndarray]) -> None:
        totals[:, found[0]] += found[1]

    compute.each(
        partial(_window_totals, scene, areas), scene.windows(compute), add, "Counting classes"
    )
    return totals


def _window_totals(
    scene: Scene, areas: PixelAreas, window: Window
) -> tuple[np.ndarray, np.ndarray]:
    totals = sum(
        tally(_codes(values), strip, _MISSING + 1, areas)
        for strip, values in scene.read_strips(window, scene.bands)
    )
    present = np.flatnonzero(totals[0])  # type: ignore[index]
    return present, totals[:, present]  # type: ignore[index]


def _coverage(totals: np.ndarray, legend: Legend, areas: PixelAreas) -> Coverage:
    if len(strays := np.setdiff1d(np.flatnonzero(totals[0, :_MISSING]), legend.values)):
        raise _unknown(strays[0])
    by_position = totals[:, legend.values]
    by_position[:, -1] += totals[:, _MISSING]
    return Coverage.of(by_position, areas)
