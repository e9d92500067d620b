"""Scenes as the Python API hands them out and takes them in, read as a model was trained."""

import copy
import json
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from landclass.config import validate
from landclass.config.sources import ARRAY_KEYS, NO_MASK, MaskConfig, SourceConfig
from landclass.corrections.base import Correction
from landclass.corrections.calibration import Scale
from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning, plural
from landclass.geometry.placement import Placement
from landclass.opening.rasters import mask_by_values, raster_mask, raster_masks, within_polygons
from landclass.opening.reading import (
    WHOLE,
    Reading,
    from_dicts,
    reading_of_whole,
    stated_names,
    to_dicts,
)
from landclass.opening.sources import Recipe, complete, corrected, open_source
from landclass.opening.tidying import resampled, scaled, tags_to_apply, tidied
from landclass.scenes.arrays import ArrayScene, to_array, to_scene
from landclass.scenes.masks import Coded, Masked, Rule
from landclass.scenes.plain import require_distinct
from landclass.scenes.product import placement_at
from landclass.scenes.scene import Scene, TagUse, find_band
from landclass.scenes.sensors import common_names, sensor_named
from landclass.scenes.stages import Rescaled, Scaling, onto

#: The attribute that tells how an array was read. Slices and copies inherit it.
_READ_AS = "landclass_reading"
#: The attribute of an array that was opened with ``mask="none"``.
_UNMASKED = "landclass_unmasked"
#: The attribute with the gains and offsets that a plain raster's tags gave.
_TAGS = "landclass_scaling"
# The arguments of `open_array`, by the scene that came of them
_OPENED: weakref.WeakKeyDictionary[Scene, tuple[SourceConfig, Sequence[Correction]]] = (
    weakref.WeakKeyDictionary()
)


def open_array(
    source: SourceConfig, corrections: Sequence[Correction], compute: Compute
) -> xr.DataArray:
    """Open a source as a lazy, corrected (band, y, x) array that remembers how it was read."""
    scene = _open(source, Recipe(corrections=corrections), compute)
    if corrections and not source.stack and all(isinstance(step, Scale) for step in corrections):
        scale = [step.spec() for step in corrections]
        reading = scene.info.readings[WHOLE].model_copy(update={"scale": scale})
        scene.info = scene.info.but(readings={WHOLE: reading})
    _OPENED[scene] = source, corrections
    attrs: dict[str, Any] = {_READ_AS: json.dumps(to_dicts(scene.info.readings) or {WHOLE: {}})}
    if any(mask.band == NO_MASK for mask in source.mask):
        attrs[_UNMASKED] = 1
    tags = _applied_tags(scene)
    if tags and not corrections:
        attrs[_TAGS] = json.dumps(tags)
    return to_array(scene, compute, floats=True, precise=True, **attrs)


def _applied_tags(scene: Scene) -> Scaling:
    """Give the scaling that came from a plain raster's tags. A product's has units."""
    return {} if scene.info.units else scene.info.scaling


def scene_of(array: Any, stated: Mapping[str, Any], recipe: Recipe, compute: Compute) -> Scene:
    """Turn a (band, y, x) array into the scene to train on or to classify.

    It is read by the `stated` keys of a scene's entry, and otherwise as `recipe` remembers. An
    unchanged array from `open_array` is opened again from its files.
    """
    scene = to_scene(array)
    if isinstance(scene, ArrayScene):
        readings = from_dicts(json.loads(array.attrs.get(_READ_AS, "{}")))
        flags = [mask.band for mask in reading_of_whole(readings).mask]
        spectral = tuple(band for band in scene.bands if band not in flags)
        scene.info = scene.info.but(readings=readings, spectral=spectral)
    trained = reading_of_whole(recipe.readings)
    needs_stored = recipe.tag_use(trained) != TagUse.ALL or any(
        isinstance(step, Scale) for step in recipe.corrections
    )
    remembers = to_dicts(
        {
            name: own.model_copy(update={"scale_tags": False})
            for name, own in recipe.readings.items()
        }
    )
    if not isinstance(scene, ArrayScene) and not stated and not remembers:
        scaled_by_tags = reading_of_whole(scene.info.readings).scale_tags
        if scene not in _OPENED or not (recipe.first_release or (needs_stored and scaled_by_tags)):
            return scene
    entry = validate(SourceConfig, {"path": "array", **stated})
    if scene in _OPENED:
        source, corrections = _OPENED[scene]
        changes = {key: getattr(entry, key) for key in stated}
        changes["mask"] = [*source.mask, *entry.mask]
        source = source.model_copy(update=changes)
        if not corrections:  # those of the recipe follow, and may take the place of tags
            return open_source(source, source.default_name, compute, replace(recipe, features=()))
        again = replace(recipe, features=(), corrections=corrections, members={})
        return _open(source, again, compute)
    if not isinstance(scene, ArrayScene):
        scene = ArrayScene(array)
    if array.attrs.get(_UNMASKED):
        entry.mask.append(MaskConfig(band=NO_MASK))
    with concerning(f"scene '{scene.info.name}'"):
        applied_tags = json.loads(array.attrs.get(_TAGS, "{}"))
        return _read_as(scene, entry, recipe, applied_tags, compute)


def open_array_entry(entry: SourceConfig, name: str, recipe: Recipe, compute: Compute) -> Scene:
    """Open a config's scene that was given as an array."""
    stated = {
        key: getattr(entry, key) for key in ARRAY_KEYS if getattr(entry, key) not in (None, [])
    }
    scene = copy.copy(scene_of(entry.array, stated, recipe, compute))
    scene.info = scene.info.but(name=name)
    return scene


def _open(source: SourceConfig, recipe: Recipe, compute: Compute) -> Scene:
    scene = open_source(source, source.default_name, compute, recipe)
    return corrected(scene, complete(recipe, scene), scene.bands, compute)


def _read_as(
    array: ArrayScene, entry: SourceConfig, recipe: Recipe, applied_tags: Scaling, compute: Compute
) -> Scene:
    """Name, resample and mask an array's bands as the entry states or the model remembers."""
    applied = reading_of_whole(array.info.readings)  # by `open_scene`, earlier
    trained = reading_of_whole(recipe.readings)
    names = dict(zip(array.bands, _band_names(array.bands, entry, trained)))
    array.bands = tuple(names.values())
    applied_tags = {names[band]: (g, o) for band, (g, o) in applied_tags.items() if band in names}
    nodata = entry.nodata
    if nodata is None and applied.nodata is None:
        nodata = trained.nodata_for(array.declared_nodata)
    if nodata is not None:
        array.nodata = None if nodata == "none" else nodata

    stated = list(entry.mask)
    if applied.mask:  # the array is masked already, so the model's masks are not needed
        stated.append(MaskConfig(band=NO_MASK))
    masks = trained.masks_for(stated, lambda band: find_band(band, array.bands) is not None)
    flags = [array.band(str(mask.band)) for mask in masks if mask.by_own_band]
    flags += [names[band] for band in names if band not in array.info.spectral]
    spectral = tuple(band for band in array.bands if band not in flags)
    array.info = array.info.but(spectral=spectral)
    find_fill = "none" not in (nodata, applied.nodata) and not applied_tags
    used = array.bands if recipe.features else ()
    scene = tidied(array, used, find_fill, False, compute)
    scene = _scaled_as_trained(scene, array.tagged_scaling(), applied_tags, recipe)

    resolution = applied.resolution or trained.resolution_for(array.grid.crs)
    place = placement_at([array.grid], [array.grid], resolution)
    scene = resampled(scene, place, trained.resampling or "nearest")
    rasters = []
    for mask in raster_masks(masks):
        if mask.by_own_band:
            codes_by = partial(_coded, array.stored_band(str(mask.band)), place)
            name = f"band '{mask.band}'"
            rasters.append(mask_by_values(mask, name, codes_by, array.declared_nodata, scene))
        else:
            rasters.append(raster_mask(mask, None, scene, array.grid))
    if rasters:
        scene = Masked(scene, rasters)
    by_band = [
        mask.model_copy(update={"band": array.band(str(mask.band))})
        for mask in raster_masks(masks)
        if mask.by_own_band
    ]
    if by_band:  # so that a model remembers them
        reading = reading_of_whole(scene.info.readings).model_copy(update={"mask": by_band})
        scene.info = scene.info.but(readings={**scene.info.readings, WHOLE: reading})
    return within_polygons(scene, entry)


def _coded(band: Scene, place: Placement, rule: Rule) -> Scene:
    return onto(Coded(band, rule), place, combine=np.max)


def _scaled_as_trained(scene: Scene, due: Scaling, applied: Scaling, recipe: Recipe) -> Scene:
    """Apply the scaling that is still `due`, or undo the `applied` where stored numbers count."""
    tag_use = recipe.tag_use(reading_of_whole(recipe.readings))
    wanted, notes = tags_to_apply(due or applied, tag_use, recipe.with_remembered_scale())
    readings = dict(scene.info.readings)
    floats = np.dtype(scene.info.dtype).kind == "f"
    if not readings and (wanted or floats) and tag_use == TagUse.ALL:
        # An array from `open_scene` is float whatever its file holds, and says so itself.
        readings[WHOLE] = Reading(scale_tags=True)
    scene.info = scene.info.but(*notes, readings=readings, tag_use=tag_use)
    if due:
        return scaled(scene, wanted)
    undone = {
        band: (1 / gain, -offset / gain)
        for band, (gain, offset) in applied.items()
        if band not in wanted
    }
    return Rescaled(scene, undone) if undone else scene


def _band_names(own: Sequence[str], entry: SourceConfig, trained: Reading) -> Sequence[str]:
    if entry.bands and len(entry.bands) != len(own):
        raise InputError(
            f"has {plural(len(own), 'band')}, but 'bands' lists {len(entry.bands)}. "
            "Name every band in the array's order."
        )
    stated = stated_names(own)
    names = entry.bands or trained.names_for(stated, len(own)) or stated
    sensor = entry.sensor or trained.sensor
    if sensor:
        names = common_names(names or len(own), sensor_named(sensor))
    require_distinct(names or own)
    return names or own
