"""What a config asks of its finished maps: the change between them, and areas by zone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from landclass._util.json_values import to_json, without_secrets
from landclass._util.notes import Remark, cautions
from landclass.batch.mosaic import MOSAIC
from landclass.batch.plan import Plan
from landclass.batch.results import SceneResult, inherited_warnings, produce
from landclass.config.schema import TestConfig
from landclass.errors import InputError, concerning, listing
from landclass.geometry.placement import Placement
from landclass.maps.change.ground import require_comparable
from landclass.maps.change.metadata import map_dates
from landclass.maps.change.transitions import plan_transitions
from landclass.maps.class_map import ClassMap
from landclass.maps.zones import Zones, reach, read_zones
from landclass.outputs.folders import require_replaceable
from landclass.outputs.staging import RECORD
from landclass.truth.shape_index import MOST_DISTANT_ROWS, ShapeIndex
from landclass.workflow.areas import measure_areas
from landclass.workflow.identity import FileCache
from landclass.workflow.record import Outcome, fingerprints, versions
lazy from landclass.workflow.changing import compare_maps

CHANGE, AREAS = "change", "areas"
_CHANGE_FILES = "change.tif", "change.qml", "change.json", "transitions.csv", "report.html"
_DISTANT_ZONES = Remark(
    f"A map from which over {MOST_DISTANT_ROWS:,} zones lie far has no rows for those zones."
)


class Answers:
    """The change and the areas of a batch. Making one checks all that needs no scene."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.directory = plan, Path(plan.config.output.directory)
        self.zones: Zones | None = None
        #: The fingerprints of the zones' files, as they were before they were read.
        self.inputs: dict[str, Any] = {}
        change, zones = plan.config.change, plan.config.zones
        if change:
            with concerning("change"):
                plan_transitions(plan.legend, change.group)
                if change.dates:
                    names: Any = list(plan.entries)  # given dates need only the number of maps
                    map_dates(names, names, change.dates)
        if zones:
            self.inputs = fingerprints(FileCache().source_files(zones.path))
            self.zones = read_zones(zones)
            self._index = ShapeIndex(self.zones.shapes)

    def check(self) -> None:
        """Refuse what could not be done once the scenes are mapped. It follows `check_scenes`."""
        grids = self.plan.grids
        if self.plan.config.change and grids:
            (first_name, first), *others = grids.items()
            with concerning("change"):
                for name, grid in others:
                    require_comparable(grid, name, first, first_name)
            require_replaceable(self.directory / CHANGE, [*_CHANGE_FILES, RECORD], self.inputs)
        if self.zones and grids:
            self._require_zones_on([Placement(grid) for grid in grids.values()])
            tables = [f"{name}.csv" for name in grids]
            require_replaceable(self.directory / AREAS, [*tables, RECORD], self.inputs)

    def makers(
        self, results: Sequence[SceneResult], force: bool
    ) -> dict[str, Callable[[], SceneResult]]:
        """Give what makes each folder, in order, from the `results` that are there by then."""
        makers: dict[str, Callable[[], SceneResult]] = {}
        if self.plan.config.change:
            makers[CHANGE] = partial(self._change, results, force)
        if self.zones:
            makers[AREAS] = partial(self._areas, results, force)
        return makers

    def _change(self, results: Sequence[SceneResult], force: bool) -> SceneResult:
        scenes = [result for result in results if result.name in self.plan.entries]
        failed = [scene.name for scene in scenes if scene.error]
        if failed:
            raise InputError(f"it needs every map, and {listing(failed)} failed. Correct that.")
        return self._produce(CHANGE, "change", scenes, {}, force, self._write_change)

    def _areas(self, results: Sequence[SceneResult], force: bool) -> SceneResult:
        maps = [result for result in results if not result.error]
        if not maps:
            raise InputError("no scene was mapped, so there are no areas. Correct the scenes.")
        return self._produce(AREAS, "zones", maps, self.inputs, force, self._write_areas)

    def _produce(
        self,
        name: str,
        key: str,
        maps: Sequence[SceneResult],
        inputs: Mapping[str, Any],
        force: bool,
        write: Callable[[Sequence[SceneResult], Path], list[str]],
    ) -> SceneResult:
        """Keep the folder `name`, unless one of its maps or the config's `key` has changed."""
        settings = self.plan.config.model_dump(include={key}, exclude_none=True)
        settings = to_json(without_secrets(settings))
        identity = {
            "inputs": {**inputs, **fingerprints(str(self._map_file(result)) for result in maps)},
            "maps": [[result.name, result.record["identity"]] for result in maps],
            "config": settings,
            "lacking": sorted(self.plan.entries.keys() - {result.name for result in maps}),
        }

        def make(stage: Path) -> Outcome:
            notes = list(dict.fromkeys(write(maps, stage)))
            record = {"format": 1, "config": settings, "versions": versions(), "notes": notes}
            return Outcome({**record, "warnings": cautions(notes)}, None)

        force = force or not all(result.skipped for result in maps)
        return produce(self.directory / name, identity, force, make)

    def _map_file(self, result: SceneResult) -> Path:
        is_change = result.name == CHANGE and self.plan.config.change
        return result.folder / ("change.tif" if is_change else "classes.tif")

    def _open(self, result: SceneResult) -> ClassMap:
        return ClassMap.open(self._map_file(result), self.plan.compute)

    def _write_change(self, scenes: Sequence[SceneResult], stage: Path) -> list[str]:
        compute, change = self.plan.compute, self.plan.config.change
        assert change is not None
        maps = [self._open(scene) for scene in scenes]
        titles = [scene.name for scene in scenes]
        figures = compare_maps(
            maps,
            stage,
            compute,
            titles=titles,
            groups=change.group,
            dates=change.dates,
            under_index=self.plan.config.output.report,
            inherited=inherited_warnings(scenes),
        )
        return list(figures["notes"])

    def _write_areas(self, maps: Sequence[SceneResult], stage: Path) -> list[str]:
        assert self.zones is not None
        compute, notes = self.plan.compute, list(self.zones.notes)
        self._require_zones_on([self._open(result).placement for result in maps])
        for result in maps:
            class_map = self._open(result)
            sample = self._sample_of(result)
            zones = self._zones_of(class_map.placement)
            if len(zones.names) < len(self.zones.names):
                notes.append(_DISTANT_ZONES)
            table = measure_areas(class_map, zones, sample, compute, may_miss=True)
            table.write(stage / f"{result.name}.csv")
            told = {*self.zones.notes, *result.record["notes"]}
            for note in table.notes:
                if note not in told:
                    kind = Remark if isinstance(note, Remark) else str
                    notes.append(kind(f"{result.name}: {note}"))
        lacking = self.plan.entries.keys() - {result.name for result in maps}
        if lacking:
            notes.append(f"It lacks the scenes that failed: {listing(sorted(lacking))}.")
        return notes

    def _zones_of(self, placement: Placement) -> Zones:
        """Give the zones that one map's table lists."""
        assert self.zones is not None
        if not self.plan.is_batch:
            return self.zones
        rows = self._index.worth_listing(placement, self.zones.crs)
        names = [self.zones.names[row] for row in rows]
        return replace(self.zones, names=names, shapes=self.zones.shapes[rows])

    def _require_zones_on(self, placements: Sequence[Placement]) -> None:
        assert self.zones is not None
        reached = [reach(self._zones_of(place).on(place), place) for place in placements]
        if not any(reached):
            self.zones.require_on(placements[:1])

    def _sample_of(self, result: SceneResult) -> TestConfig | None:
        """Find the probability sample with which a map was assessed, if it was."""
        if result.accuracy is None or "estimates" not in result.accuracy:
            return None
        entries = list(self.plan.entries.values())
        is_mosaic = result.name == MOSAIC and self.plan.config.output.mosaic
        if not is_mosaic:
            entries = [self.plan.entries[result.name]]
        entry = next(entry for entry in entries if entry.test)
        assert entry.test is not None
        ignore = entry.test.ignore
        if ignore is None and entry.training:
            ignore = entry.training.ignore
        return entry.test.model_copy(update={"ignore": ignore, "buffer": None})
