"""A class map is a scene with a legend, whether it is a file, an array or yet to be computed."""

import datetime
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from landclass._util.paths import stem
from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning
from landclass.geometry.areas import PixelAreas
from landclass.grid import Window
from landclass.legend import MAX_CODE, ClassSettings, Legend
from landclass.maps.coverage import Coverage, tally
from landclass.outputs.layout import Layout
from landclass.outputs.sidecars import LEGEND_TAG, category_names, map_layout
from landclass.scenes.files import RasterFile
from landclass.scenes.probe import values_at
from landclass.scenes.raster import Layer, RasterScene
from landclass.scenes.scene import Reader, Scene, SceneInfo, Stage
from landclass.truth.footprint import Footprint

FOOTPRINT_TAG = "LANDCLASS_FOOTPRINTS"
DATE_TAG = "ACQUISITION_DATE"

_MISSING = MAX_CODE + 1  # stands for NaN among codes

#: A further value that marks a map's gaps, or "none" to set aside the one that its file declares.
type Nodata = float | Literal["none"] | None


def _tagged_date(file: RasterFile) -> datetime.date | None:
    try:
        return datetime.datetime.fromisoformat(file.tags.get(DATE_TAG, "")).date()
    except ValueError:
        return None


def as_nodata(given: float | str | None) -> Nodata:
    """Read the `nodata` that a user gives for a map."""
    if given is None:
        return None
    if str(given).lower() == "none":
        return "none"
    try:
        return float(given)
    except TypeError, ValueError:
        raise InputError(f"nodata: {given!r} is not a number. Give one, or none.") from None


class ClassMap(Stage):
    """A scene whose first band holds class codes, with NaN for nodata.

    Parameters
    ----------
    source
        The codes, and after them the bands of the `extras`.
    legend
        What the codes mean.
    footprints
        What the map's models were trained on, if that is known.
    extras
        Rasters that go with the map, such as its confidence, each with the titles of its bands.
    coverage
        The pixels and hectares of each class, if they have been counted.
    """

    def __init__(
        self,
        source: Scene,
        legend: Legend,
        footprints: Sequence[Footprint] = (),
        extras: Mapping[str, Sequence[str]] | None = None,
        coverage: Coverage | None = None,
    ) -> None:
        super().__init__(source)
        self.legend, self.footprints, self.extras = legend, tuple(footprints), dict(extras or {})
        self._coverage = coverage
        #: False if its only nodata is known to be the blank corners of a warp.
        self.may_have_gaps = True

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        compute: Compute,
        coverage: Coverage | None = None,
        nodata: Nodata = None,
    ) -> ClassMap:
        """Open a map of ours, or another program's. `coverage` spares counting it again."""
        file = RasterFile(path)
        with concerning(file.path):
            if len(file.dtypes) != 1:
                raise InputError(
                    f"has {len(file.dtypes)} bands. Give a class map, which has one band of codes."
                )
            info = SceneInfo(stem(file.path), ("class",), date=_tagged_date(file))
            layer = Layer(file, 0, file.nodata[0])
            if nodata == "none":
                layer = layer._replace(nodata=None)
            elif layer.nodata is None:
                layer = layer._replace(nodata=nodata)
            else:
                layer = layer._replace(also=nodata)
            scene = RasterScene({"class": layer}, info)
            if LEGEND_TAG not in file.tags:
                return cls.survey(scene, category_names(file.path), compute, _palette(file))
            try:
                legend = Legend.from_dict(json.loads(file.tags[LEGEND_TAG]))
                return cls(scene, legend, footprints_in(file.tags), coverage=coverage)
            except (ValueError, LookupError, TypeError) as error:
                raise InputError(
                    f"its {LEGEND_TAG} or {FOOTPRINT_TAG} tag is damaged ({error}). Remove both."
                ) from None

    @classmethod
    def survey(
        cls,
        scene: Scene,
        names: Mapping[int, str],
        compute: Compute,
        colours: Mapping[int, str] | None = None,
    ) -> ClassMap:
        """Find the legend of a map that carries none, from its values, `names` and `colours`."""
        areas = PixelAreas(scene.grid)
        totals = _count_codes(scene, areas, compute)
        legend = _legend_of(np.flatnonzero(totals[0, :_MISSING]).tolist(), names)
        if colours:
            coloured = (
                replace(item, colour=colours.get(item.code, item.colour)) for item in legend
            )
            legend = replace(legend, classes=tuple(coloured))
        return cls(scene, legend, coverage=_coverage(totals, legend, areas))

    @property
    def path(self) -> str | None:
        """The file that holds the map, if it is one."""
        if isinstance(self.source, RasterScene):
            return self.source.layers[self.bands[0]].file.path
        return None

    @property
    def layout(self) -> Layout:
        """How the codes are stored in a file."""
        layout = map_layout(self.legend)
        tags = dict(layout.tags)
        if self.footprints:
            tags[FOOTPRINT_TAG] = json.dumps([footprint.to_dict() for footprint in self.footprints])
        if self.info.date:
            tags[DATE_TAG] = self.info.date.isoformat()
        return replace(layout, tags=tags)

    def with_pixels(self, scene: Scene) -> ClassMap:
        """Put this map's legend, footprints and extras on other pixels with the same bands."""
        if scene is self:
            return self
        return ClassMap(scene, self.legend, self.footprints, self.extras)

    def coverage(self, compute: Compute) -> Coverage:
        """Count the pixels and hectares of each class, the first time that it is asked."""
        if self._coverage is None:
            areas = PixelAreas(self.grid)
            self._coverage = _coverage(_count_codes(self, areas, compute), self.legend, areas)
        return self._coverage

    def positions(self, values: np.ndarray) -> np.ndarray:
        """Turn codes into legend positions, and refuse those that the legend lacks."""
        nodata = len(self.legend) + 1
        table = np.full(_MISSING + 1, -1, np.int16)
        table[self.legend.values] = np.arange(nodata + 1)
        table[_MISSING] = nodata
        found = table[_codes(values)]
        if found.size and found.min() < 0:
            raise _unknown(values[found < 0][0])
        return found

    def positions_at(self, rows: np.ndarray, columns: np.ndarray, compute: Compute) -> np.ndarray:
        """Read the legend positions at some pixels."""
        return self.positions(values_at(self, rows, columns, compute, self.bands[:1])[:, 0])


class CheckedCodes(Stage):
    """A map from outside, whose codes are held against its legend as they are read."""

    def __init__(self, class_map: ClassMap) -> None:
        super().__init__(class_map)
        self._positions = class_map.positions
        self._codes = code_table(class_map.legend)

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        read = self.source.load(window, bands)
        return lambda part: self._codes[self._positions(read(part))]


def code_table(legend: Legend) -> np.ndarray:
    """Give the float32 value that a class map reads as at each legend position."""
    codes = legend.values.astype(np.float32)
    codes[len(legend) + 1] = np.nan
    return codes


def footprints_in(tags: Mapping[str, str]) -> list[Footprint]:
    """Read the footprints from a map's tags."""
    return [Footprint.from_dict(item) for item in json.loads(tags.get(FOOTPRINT_TAG, "[]"))]


def _palette(file: RasterFile) -> dict[int, str]:
    if file.roles[0].name != "palette":
        return {}
    with file.handle() as dataset:
        return {code: "#" + bytes(colour[:3]).hex() for code, colour in dataset.colormap(1).items()}


def _legend_of(codes: list[int], names: Mapping[int, str]) -> Legend:
    rejected = [code for code in codes if names.get(code, "").lower() == "unclassified"][:1]
    codes = [code for code in codes if code not in rejected]
    if not codes:
        raise InputError(
            "holds no valid pixel. Check the map's nodata value. If that is a class, give "
            "--nodata none (in Python, nodata='none')."
        )
    named = {code: names[code] for code in codes if code in names}
    settings = {}
    for code, name in named.items():
        is_unique = list(named.values()).count(name) == 1
        settings[name if is_unique else f"{name} ({code})"] = ClassSettings(code)
    legend = Legend.from_labels(codes, settings)
    return Legend(legend.classes, legend.unclassified, rejected[0]) if rejected else legend


def _unknown(value: float) -> InputError:
    return InputError(
        f"the map holds the value {value:g}, which is not in its legend. {_as_gap(value)} If it is "
        f"a new class, remove the map's {LEGEND_TAG} tag or its 'legend' attribute."
    )


def _as_gap(value: float) -> str:
    return (
        f"If it marks pixels without a class, give --nodata {value:.17g} (in Python, "
        f"nodata={value:.17g}), or declare it as the file's nodata value."
    )


def _codes(values: np.ndarray) -> np.ndarray:
    missing = np.isnan(values)
    known = np.where(missing, 0, values)
    codes = known.clip(0, MAX_CODE).astype(np.uint32)
    odd = codes != known
    if odd.any():
        raise InputError(
            f"holds the value {known[odd][0]:g}, but class codes are whole numbers from 0 to "
            f"{MAX_CODE}. {_as_gap(known[odd][0])} Otherwise give a class map."
        )
    codes[missing] = _MISSING
    return codes


def _count_codes(scene: Scene, areas: PixelAreas, compute: Compute) -> np.ndarray:
    """Give the `tally` of every possible code and, last, of the invalid pixels."""
    totals = np.zeros((2, _MISSING + 1))
    count = partial(_count_window, scene, areas)
    for codes, found in compute.map(count, scene.windows(compute), "Counting classes"):
        totals[:, codes] += found
    return totals


def _count_window(scene: Scene, areas: PixelAreas, window: Window) -> tuple[np.ndarray, np.ndarray]:
    totals = np.zeros((2, _MISSING + 1))
    for strip, values in scene.read_strips(window, scene.bands[:1]):
        totals += tally(_codes(values), strip, _MISSING + 1, areas)
    present = np.flatnonzero(totals[0])
    return present, totals[:, present]


def _coverage(totals: np.ndarray, legend: Legend, areas: PixelAreas) -> Coverage:
    strays = np.setdiff1d(np.flatnonzero(totals[0, :_MISSING]), legend.values)
    if len(strays):
        raise _unknown(strays[0])
    by_position = totals[:, legend.values]
    by_position[:, len(legend) + 1] += totals[:, _MISSING]
    return Coverage.of(by_position, areas)
