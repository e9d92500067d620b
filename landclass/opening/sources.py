"""A scene or a stack of them, opened; then corrected and turned into features."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from landclass.config.sources import MemberConfig, SourceConfig
from landclass.corrections import check_corrections, correct, make_correction
from landclass.corrections.base import Correction
from landclass.corrections.calibration import Scale
from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning
from landclass.features import FeatureScene, bands_used, bind, make_feature
from landclass.features.base import SUMMARY, Feature
from landclass.opening.rasters import assemble
from landclass.opening.reading import WHOLE, Reading, reading_of_whole
from landclass.opening.recipe import Recipe as Recipe
from landclass.opening.registration import Registration
from landclass.opening.remembering import describe_as_trained
from landclass.scenes.scene import Scene, Selected, find_band
from landclass.scenes.stages import Joined, onto
from landclass.series.scene import Series
lazy from landclass.opening.series import open_series
lazy from landclass.opening.series_listing import Area
lazy from landclass.series.correcting import check_dates, corrected_series
lazy from landclass.series.summaries import for_each_period


class Stack(Joined):
    """Dates and layers on the first one's grid, with bands such as ``may.red``."""

    def __init__(
        self, name: str, members: Mapping[str, Scene], entries: Mapping[str, MemberConfig]
    ) -> None:
        self.members, self.entries = members, entries
        first = next(iter(members.values()))
        origins: dict[str, tuple[Scene, str]] = {}
        spectral, notes, masks, fitted = [], [], [], []
        for member, scene in members.items():
            entry = entries[member]
            with concerning(f"stack member '{member}'"):
                # Nearest would undo the fraction of a pixel that registration found.
                part = onto(
                    scene,
                    first.placement,
                    entry.resampling or ("bilinear" if entry.register_to else "nearest"),
                )
            names = _stacked_names(member, scene.bands)
            origins |= {outer: (part, band) for band, outer in names.items()}
            spectral += [names[band] for band in scene.info.spectral]
            notes += [type(note)(f"{member}: {note}") for note in scene.info.notes]
            masks += [replace(mask, name=f"{mask.name} of {member}") for mask in scene.info.masks]
            fitted += [{"member": member, **record} for record in scene.info.fitted]
        registered = {
            member: scene.info.registration
            for member, scene in members.items()
            if scene.info.registration
        }
        info = replace(
            first.info,
            name=name,
            spectral=tuple(spectral),
            notes=tuple(notes),
            masks=tuple(masks),
            fitted=tuple(fitted),
            registration=registered or None,
            readings={member: scene.info.readings[WHOLE] for member, scene in members.items()},
            calibration={},
            scaling={},
        )
        super().__init__(origins, info)

    def member_bands(self, member: str, bands: Sequence[str]) -> list[str]:
        names = _stacked_names(member, self.members[member].bands)
        return [band for band, outer in names.items() if outer in bands]


def _stacked_names(member: str, bands: Sequence[str]) -> dict[str, str]:
    """A layer of one unnamed band, such as a DEM, goes by the member's name alone."""
    return {band: member if tuple(bands) == ("b1",) else f"{member}.{band}" for band in bands}


def open_source(
    source: SourceConfig,
    name: str,
    compute: Compute,
    recipe: Recipe | None = None,
    registrations: dict[str, Registration] | None = None,
    area: Area | None = None,
) -> Scene:
    """Open a scene as stored, with the bands that `recipe` needs, and read as it remembers.

    Co-registrations are kept in `registrations`, so that opening it again need not repeat them.
    `area` gives the shapes over which to search a catalogue for a series that has no `aoi`.
    """
    recipe = recipe or Recipe()
    if source.series:
        return open_series(source, name, compute, recipe, area)
    _require_no_periods(recipe, name)
    if not source.stack:
        trained = reading_of_whole(recipe.readings)
        product, source = describe_as_trained(
            source, name, trained, recipe.tag_use(trained), recipe.with_remembered_scale()
        )
        used = _used(recipe.features, list(product.layers), product.info.spectral)
        return assemble(product, source, used, compute, None, registrations)
    entries: dict[str, MemberConfig] = {}
    products = {}
    for member, entry in source.members().items():
        trained = recipe.readings.get(member, Reading())
        read = partial(describe_as_trained, entry, member, trained, recipe.tag_use(trained))
        steps: Sequence[Correction] | None = entry.corrections
        if steps is None:
            steps = recipe.members.get(member)
        products[member], entries[member] = read(steps or ())
        if steps is None and recipe.corrections and len(products[member].layers) > 1:
            products[member], entries[member] = read(recipe.corrections)  # shared: not for a DEM
    names = {
        member: _stacked_names(member, list(product.layers)) for member, product in products.items()
    }
    spectral = [
        names[member][band]
        for member, product in products.items()
        for band in product.info.spectral
    ]
    used = _used(recipe.features, [*own.values() for own in names.values()], spectral)
    members: dict[str, Scene] = {}
    for member, entry in entries.items():
        target = entry.register_to.to if entry.register_to else ""
        reference = None if os.path.exists(target) else members.get(os.path.basename(target))
        own = [band for band, outer in names[member].items() if outer in used]
        members[member] = assemble(products[member], entry, own, compute, reference, registrations)
    return Stack(name, members, entries)


def _used(features: Sequence[Feature], bands: Sequence[str], spectral: Sequence[str]) -> list[str]:
    if not features:
        return []
    used = bands_used(bind(features, bands, spectral))
    _require_no_summary(used, bands)
    return used


def _require_no_periods(recipe: Recipe, name: str) -> None:
    season = recipe.season
    if recipe.features and season and season.every:
        raise InputError(
            f"scene '{name}' is no series, but the model was trained on one, with composites "
            f"every {season.every}. Give the dates of one season as 'series' in a config "
            "(in Python, open_scene(series=...))."
        )


def _require_no_summary(used: Sequence[str], bands: Sequence[str]) -> None:
    summaries = [band for band in used if band not in bands and SUMMARY.fullmatch(band)]
    if summaries:
        raise InputError(
            f"the feature '{summaries[0]}' needs the dates of a series. Give the scene as "
            "'series', or in Python as an unchanged array from open_scene(series=...)."
        )


def complete(recipe: Recipe, scene: Scene) -> Recipe:
    """With its defaults filled in and the scene's reading recorded, and checked against it."""
    features = recipe.features or [make_feature(band) for band in scene.info.spectral]
    if isinstance(scene, Series):
        if not recipe.features:
            features = [*features, *map(make_feature, scene.extra_features)]
        features = for_each_period(features, scene.date_bands, scene.season)
    features = bind(features, scene.bands, scene.info.spectral)
    if isinstance(scene, Series):
        scene.summaries(bands_used(features))  # which refuses what the dates cannot give
    else:
        _require_no_summary(bands_used(features), scene.bands)
    if not isinstance(scene, Stack):
        corrections = [*_missing_scale(recipe, scene), *recipe.corrections]
        if isinstance(scene, Series):
            check_dates(scene, corrections)
        else:
            check_corrections(scene, corrections)
        return replace(
            recipe,
            features=features,
            corrections=corrections,
            members={},
            readings=scene.info.readings,
        )
    members = {}
    for name, member in scene.members.items():
        own = scene.entries[name].corrections
        shared = recipe.corrections if len(member.bands) > 1 else ()  # not for a DEM
        members[name] = recipe.members.get(name, shared) if own is None else own
        with concerning(f"stack member '{name}'"):
            check_corrections(member, members[name])
    return replace(
        recipe, features=features, corrections=(), members=members, readings=scene.info.readings
    )


def _missing_scale(recipe: Recipe, scene: Scene) -> list[Correction]:
    """The scaling that the training array had been given, unless this scene gets its own."""
    has_own = scene.info.fitted or reading_of_whole(scene.info.readings).scale
    if has_own or any(isinstance(step, Scale) for step in recipe.corrections):
        return []
    return [make_correction(spec, None) for spec in reading_of_whole(recipe.readings).scale]


def corrected(scene: Scene, recipe: Recipe, bands: Sequence[str], compute: Compute) -> Scene:
    """Fit the corrections of a complete recipe, on no more than `bands` need."""
    if isinstance(scene, Series):
        correct_date = partial(_corrected, compute=compute)
        return corrected_series(scene, recipe.corrections, bands, correct_date, compute)
    if not isinstance(scene, Stack):
        return _corrected(scene, recipe.corrections, bands, compute)
    members = {}
    for name, member in scene.members.items():
        own = scene.member_bands(name, bands)
        with concerning(f"stack member '{name}'"):
            members[name] = (
                _corrected(member, recipe.members[name], own, compute) if own else member
            )
    return Stack(scene.info.name, members, scene.entries)


def _corrected(
    scene: Scene, corrections: Sequence[Correction], bands: Sequence[str], compute: Compute
) -> Scene:
    if corrections and not any(correction.mixes_bands for correction in corrections):
        named = [
            find_band(band, scene.bands) or band
            for step in corrections
            for band in getattr(step, "bands", None) or ()
        ]
        scene = Selected(scene, [*bands, *named])
    return correct(scene, corrections, compute)


def prepare_features(scene: Scene, recipe: Recipe, compute: Compute) -> FeatureScene:
    """What both training and mapping read."""
    scene = corrected(scene, recipe, bands_used(recipe.features), compute)
    return FeatureScene(scene, [feature.measured(scene, compute) for feature in recipe.features])
