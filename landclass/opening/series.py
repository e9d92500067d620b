"""Opening a series: each date as a scene of its own, then all on one grid and in one season."""

import copy
import datetime
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

from landclass._util.memory import release_freed_memory
from landclass._util.notes import Remark
from landclass.config.sources import ARRAY_KEYS, NO_MASK, MaskConfig, SourceConfig
from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning, listing, plural
from landclass.geometry.placement import Placement
from landclass.opening.reading import WHOLE, Reading, reading_of_whole
from landclass.opening.recipe import Recipe
from landclass.opening.remembering import describe_as_trained
from landclass.opening.series_bands import assemble_date, bands_read
from landclass.opening.series_listing import Area, Listed, list_dates
from landclass.scenes.masks import AOI_REASONS, Mask
from landclass.scenes.scene import Scene, SceneInfo, find_band
from landclass.scenes.stages import Cropped
from landclass.series import defaults
from landclass.series.correcting import merged_notes, shared_value
from landclass.series.dates import Tile
from landclass.series.layout import common_placement, placed
from landclass.series.scene import Series
from landclass.series.season import Every, Season
from landclass.truth.regions import Region
lazy from landclass.opening.arrays import scene_of

#: Words of the notes on a single scene's bands. A clear or cloudy date may be wrong about them.
_FLAGS, _ASIDE = "looks like a quality layer", "The default features leave out"


def open_series(
    source: SourceConfig, name: str, compute: Compute, recipe: Recipe, area: Area | None
) -> Series:
    """Open a series as stored, in the season that `recipe` remembers or else in its own."""
    every_scene = list_dates(source, area)
    with concerning(f"series '{name}'"):
        trained = reading_of_whole(recipe.readings).season
        listed, year, notes = _in_season(every_scene, source, trained)
        used_of = cache(partial(bands_read, recipe.features))  # most dates have the same bands
        scenes = [_open_date(item, recipe, used_of, compute) for item in listed]
        release_freed_memory()  # of the many short passes that probed the dates
        place, outside = _placement(scenes, source)
        tiles = _tiles(listed, scenes, place)
        if len(tiles) < len(listed):
            missing = plural(len(listed) - len(tiles), "scene")
            notes.append(Remark(f"Left out {missing} beside the area of interest."))
        bands, spectral, band_notes = _shared_bands(tiles)
        tiles = [_named(tile, bands) for tile in tiles]

        dates = sorted({tile.date for tile in tiles})
        season, choice = trained, None
        if season is None:
            season, choice = _own_season(source, dates, spectral, recipe)
        notes = [*every_scene.notes, *notes, *band_notes, *([choice.remark] if choice else [])]
        info = _info(name, tiles, season, notes, outside).at(place)
        extra = choice.features if choice else ()
        return Series(place.grid, info, tiles, season, year, bands, spectral, outside, extra)


def _in_season(
    listed: Sequence[Listed], source: SourceConfig, trained: Season | None
) -> tuple[Sequence[Listed], int, list[str]]:
    """Keep the scenes in a model's season. Give also the year in which it starts, and notes."""
    dates = [_day(item) for item in listed]
    if trained is None:
        return listed, (source.dates or dates)[0].year, []
    stated = {"composite": source.composite, "every": Every.of(source.every)}
    for key, value in stated.items():
        own = getattr(trained, key)
        if value is not None and value != own:
            known = f"'{key}: {own}'" if own else f"no '{key}'"
            raise InputError(
                f"has '{key}: {value}', but the model was trained with {known}. "
                f"Remove '{key}', so that the model's applies, or train anew."
            )
    year, notes = trained.year_for(dates)
    kept = [item for item in listed if trained.holds(year, _day(item))]
    if len(kept) < len(listed):
        outside = plural(len(listed) - len(kept), "scene")
        notes.append(Remark(f"Left out {outside} outside the model's season."))
    return kept, year, notes


def _day(item: Listed) -> datetime.date:
    assert item.date is not None  # the listing refuses a scene without one
    return item.date


def _own_season(
    source: SourceConfig, dates: Sequence[datetime.date], spectral: Sequence[str], recipe: Recipe
) -> tuple[Season, defaults.Choice | None]:
    """Make the season that the keys state. A model of single scenes takes one image."""
    span = source.dates or (dates[0], dates[-1])
    if source.composite or source.every or recipe.trained:
        return Season.over(span, dates, source.composite or "median", Every.of(source.every)), None
    choice = defaults.choose(dates, spectral, summarise=not recipe.features)
    return Season.over(span, dates, choice.composite, choice.every), choice


def _open_date(
    item: Listed, recipe: Recipe, used_of: Callable[..., list[str]], compute: Compute
) -> Scene:
    entry = item.entry
    with concerning(f"date {item.date}"):
        if item.array is not None:
            keys = {key: getattr(entry, key) for key in ARRAY_KEYS}
            stated = {key: value for key, value in keys.items() if value not in (None, [])}
            scene = copy.copy(scene_of(item.array, stated, recipe, compute))
            return _with_band_masks(scene, entry.mask, reading_of_whole(recipe.readings))
        trained = reading_of_whole(recipe.readings)
        steps = recipe.with_remembered_scale() if entry.corrections is None else entry.corrections
        product, entry = describe_as_trained(
            entry, item.name, trained, recipe.tag_use(trained), steps
        )
        used = used_of(tuple(product.layers), product.info.spectral)
        return assemble_date(product, entry, used, compute)


def _with_band_masks(scene: Scene, stated: Sequence[MaskConfig], trained: Reading) -> Scene:
    """Record the masks by an array's own bands, as a file's reading does."""
    masks = [
        mask.model_copy(update={"band": band})
        for mask in [mask for mask in stated if mask.by_own_band] or trained.mask
        if mask.band != NO_MASK and (band := find_band(str(mask.band), scene.bands))
    ]
    reading = reading_of_whole(scene.info.readings).model_copy(update={"mask": masks})
    scene.info = scene.info.but(readings={WHOLE: reading})
    return scene


def _placement(scenes: Sequence[Scene], source: SourceConfig) -> tuple[Placement, Mask | None]:
    """Find the series' pixels: those of its area of interest, with its mask, or else of all."""
    place = common_placement([scene.placement for scene in scenes])
    if not source.aoi:
        return place, None
    region = Region(source.aoi.path, source.aoi.layer, source.aoi.crs, place, outside=True)
    codes = Cropped(region, region.extent)
    return codes.placement, Mask("the area of interest", codes, AOI_REASONS)


def _tiles(listed: Sequence[Listed], scenes: Sequence[Scene], place: Placement) -> list[Tile]:
    tiles = []
    for item, scene in zip(listed, scenes):
        entry = item.entry
        # Nearest would undo the fraction of a pixel that registration found.
        resampling = entry.resampling or ("bilinear" if entry.register_to else "nearest")
        with concerning(f"date {item.date} ({item.name})"):
            found = placed(scene, place, resampling)
        if found:
            moved, window, corner = found
            tiles.append(Tile(item.name, _day(item), moved, window, {}, corner, entry.corrections))
    if not tiles:
        raise InputError("none of its dates reaches the area of interest. Check 'aoi'.")
    return tiles


def _shared_bands(tiles: Sequence[Tile]) -> tuple[list[str], list[str], list[str]]:
    """List the bands that all dates have and the spectral ones, with notes on those that some lack.

    A band is spectral if it is on most dates, since a cloudy or empty one shows little.
    """
    first = tiles[0]
    bands = list(first.scene.bands)
    for tile in tiles:
        bands = [band for band in bands if find_band(band, tile.scene.bands)]
    votes = Counter(
        band
        for tile in tiles
        for band in bands
        if find_band(band, tile.scene.bands) in tile.scene.info.spectral
    )
    masks = [str(mask.band) for tile in tiles for mask in _reading(tile).mask]
    bands = [band for band in bands if band not in masks]
    spectral = [band for band in bands if 2 * votes[band] > len(tiles)]
    if not spectral:
        other = next((tile for tile in tiles if tile.scene.bands != first.scene.bands), tiles[-1])
        raise InputError(
            f"its dates share no spectral band: {first.title} has {listing(first.scene.bands)}, "
            f"and {other.title} has {listing(other.scene.bands)}. Give them common names with "
            "'sensor' or 'bands'."
        )
    _require_named_alike(tiles)
    lacking = {
        band: next(other for other in tiles if not find_band(band, other.scene.bands))
        for tile in tiles
        for band in tile.scene.info.spectral
        if not find_band(band, [*bands, *masks])
    }
    notes = [
        f"The series leaves out the band '{band}', which {tile.title} lacks."
        for band, tile in lacking.items()
    ]
    aside = [band for band in bands if band not in spectral]
    if aside:
        notes.append(
            Remark(f"The default features leave out {listing(aside)}, as empty or not spectral.")
        )
    flags = [note for tile in tiles for note in tile.scene.info.notes if _FLAGS in note]
    if flags and not any(map(_is_masked, tiles)):
        notes.append(
            f"No date is masked, so clouds count as clear. Band {flags[0].split()[1]} looks like a "
            "quality layer: name it under 'mask', with its values for cloud under 'drop'."
        )
    return bands, spectral, notes


def _is_masked(tile: Tile) -> bool:
    return any(not mask.expensive for mask in tile.scene.info.masks)  # fill is found from the bands


def _require_named_alike(tiles: Sequence[Tile]) -> None:
    """Refuse to match bands by their numbers alone where the dates have unequal counts of them."""
    numbered = {
        len(tile.scene.bands): tile
        for tile in tiles
        if all(band == f"b{n}" for n, band in enumerate(tile.scene.bands, 1))
    }
    if len(numbered) > 1:
        counts = [f"{tile.title} has {count}" for count, tile in numbered.items()]
        raise InputError(
            f"its bands have no names, and their numbers differ: {listing(counts)}. List each "
            "kind of file as an entry of the series, with its own 'bands' or 'sensor'."
        )


def _named(tile: Tile, bands: Sequence[str]) -> Tile:
    return replace(tile, names={band: tile.scene.band(band) for band in bands})


def _reading(tile: Tile) -> Reading:
    return reading_of_whole(tile.scene.info.readings)


def _info(
    name: str, tiles: Sequence[Tile], season: Season, notes: Sequence[str], outside: Mask | None
) -> SceneInfo:
    """Describe the series by what all of its dates agree on."""
    infos = [tile.scene.info for tile in tiles]
    readings = [_reading(tile) for tile in tiles]
    keys = {
        key: getattr(readings[0], key)
        for key in Reading.model_fields
        if all(getattr(own, key) == getattr(readings[0], key) for own in readings)
    }
    keys |= {"season": season, "scale_tags": any(own.scale_tags for own in readings)}
    sources = [*info.sources for info in infos]
    sources += outside.codes.info.sources if outside else ()
    return SceneInfo(
        name,
        (),
        sensor=shared_value(info.sensor for info in infos),
        units=shared_value(info.units for info in infos),
        scaling=shared_value(info.scaling for info in infos) or {},
        date=tiles[0].date + (tiles[-1].date - tiles[0].date) // 2,
        tag_use=infos[0].tag_use,
        masks=(outside,) if outside else (),
        readings={WHOLE: Reading(**keys)},
        sources=tuple(dict.fromkeys(sources)),
        notes=(*notes, *merged_notes([(tile.date, _notes_of(tile)) for tile in tiles])),
    )


def _notes_of(tile: Tile) -> list[str]:
    """List a date's notes, but for those on its default features, which are the series' affair."""
    return [note for note in tile.scene.info.notes if _FLAGS not in note and _ASIDE not in note]
