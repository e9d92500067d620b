"""What a plain raster or an array needs, and a product's metadata would say.

That is which bands are features by default, which pixels are fill, and how values are scaled.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from landclass._util.notes import Remark
from landclass.corrections.base import Correction
from landclass.corrections.calibration import Scale
from landclass.engine.compute import Compute
from landclass.errors import InputError, listing, plural
from landclass.geometry.placement import Placement
from landclass.geometry.warp import Resampling
from landclass.scenes.fill import IMPOSSIBLE, without_fill
from landclass.scenes.plain import has_quality_name, quality_bands
from landclass.scenes.probe import probe_pixels, values_at
from landclass.scenes.product import Product, placement_at
from landclass.scenes.scene import Scene, TagUse
from landclass.scenes.stages import Rescaled, Scaling, onto
from landclass.scenes.tags import NOTHING_VALID
lazy from landclass.opening.series_fill import FillOnSight, ordinary_patch

#: The patches across a scene, and the pixels in all of them.
_PROBE = 4, 2**14
_NOT_SPECTRAL = re.compile(
    r"""(?ix) (^|[^a-z]) (
        aot | wvp | tci | scl | msk | b?qa | radsat | cldprb | snwprb | datamask | atmos_opacity
        | [sv][az]a | angles? | (sun|solar|view|sensor|satellite|relative)? _? (azimuth|zenith)
        (angles?|mean)? | st_(atran|cdist|drad|emis|emsd|trad|urad)
    ) ([^a-z]|$)"""
)


def plain_scene(
    product: Product,
    used: Sequence[str],
    resolution: float | None,
    resampling: Resampling,
    *,
    find_fill: bool,
    in_stack: bool,
    in_series: bool,
    compute: Compute,
) -> Scene:
    """Put a plain raster's bands on one grid, without fill and scaled as its tags state."""
    layers = {band: opened() for band, opened in product.layers.items()}
    bad = [band for band, layer in layers.items() if layer.valid == NOTHING_VALID]
    good = tuple(band for band in product.info.spectral if band not in bad)
    wanted = [band for band in bad if band in used]
    if wanted or (bad and not good):
        raise InputError(
            f"its bad band list marks {listing(wanted or bad)} as invalid. Leave that out of "
            "'features', or use it anyway with 'nodata: none' (--nodata none)."
        )
    info = product.info.but(spectral=good)
    if bad and not used:
        info = info.but(_left_out(bad, "marked as bad by the file"))
    stored = replace(product, info=info, scaling={})

    # Fill is found before resampling, which would blend it into its neighbours.
    one_grid = len({layer.file.grid for layer in layers.values()}) == 1
    scene = stored.scene(used, None if one_grid else resolution, resampling)
    scene = tidied(scene, used, find_fill, in_stack, compute, in_series)
    if one_grid and resolution:
        place = placement_at([scene.grid], [scene.grid], resolution)
        scene = resampled(scene, place, resampling)
    return scaled(scene, product.scaling)


def resampled(scene: Scene, place: Placement, resampling: Resampling) -> Scene:
    """Bring a scene onto `place`, together with its masks."""
    moved = onto(scene, place, resampling)
    move = partial(onto, target=place, combine=np.max)
    moved.info = moved.info.but(masks=tuple(mask.moved(move) for mask in scene.info.masks))
    return moved


def scaled(scene: Scene, scaling: Scaling) -> Scene:
    """Apply each band's gain and offset, if there are any."""
    if not scaling:
        return scene
    return Rescaled(scene, scaling, scene.info.but(scaling=scaling))


def tidied(
    scene: Scene,
    used: Sequence[str],
    find_fill: bool,
    in_stack: bool,
    compute: Compute,
    in_series: bool = False,
) -> Scene:
    """Set aside the bands that are no default features, and make undeclared fill invalid.

    `scene` holds stored values. Notes on its bands are added only if `used` names none.
    """
    bands = scene.info.spectral
    if not bands:
        return scene
    # A band that `sensor` took for panchromatic may be a quality layer.
    wanted = [band for band in scene.bands if band in bands or band == "pan"]
    patch = ordinary_patch(scene, wanted) if in_series else None
    if patch is None:
        rows, columns = probe_pixels(scene.grid.shape, *_PROBE)
        probed = dict(zip(wanted, values_at(scene, rows, columns, compute, wanted).T))
    else:
        probed = dict(zip(wanted, patch))
    blank = [0, *IMPOSSIBLE] if find_fill else []
    empty = [band for band in bands if _is_empty(probed[band], blank)]
    if len(empty) == len(bands):  # the probe met no ground at all
        empty = []
    # A cloud mask without a cloud is all 0, and still a quality layer.
    flags = quality_bands(
        {
            band: values
            for band, values in probed.items()
            if band not in empty or has_quality_name(band)
        }
    )
    empty = [band for band in empty if band not in flags]
    spectral = _without(bands, [*empty, *flags])
    others = [band for band in spectral if _NOT_SPECTRAL.search(band)]
    if len(others) == len(spectral):
        others = []
    spectral = _without(spectral, others)

    notes = []
    if not used:
        notes = [
            f"Band '{band}' looks like a quality layer, so it is not a feature. "
            f"To use it, add to the scene: {line}"
            for band, line in flags.items()
        ]
        if empty:
            notes.append(_left_out(empty, "empty"))
        if others:
            notes.append(_left_out(others, "not spectral"))
    scene.info = scene.info.but(*notes, spectral=spectral)
    if not find_fill or not spectral:
        return scene
    if patch is not None:
        return FillOnSight(scene, _PROBE, compute)
    # In a stack's single-band member, such as a DEM, 0 is a value: the sea.
    zero_is_data = in_stack and len(scene.bands) == 1
    return without_fill(scene, np.array([probed[band] for band in spectral]), zero_is_data, compute)


def _is_empty(values: np.ndarray, blank: Sequence[float]) -> bool:
    return bool((np.isnan(values) | np.isin(values, blank)).all())


def _without(bands: Sequence[str], others: Collection[str]) -> tuple[str, ...]:
    return tuple(band for band in bands if band not in others)


def _left_out(bands: Sequence[str], reason: str) -> str:
    count = plural(len(bands), "band")
    return f"The default features leave out {count} as {reason}: {listing(bands)}."


def tags_to_apply(
    tags: Scaling, use: TagUse, corrections: Sequence[Correction]
) -> tuple[dict[str, tuple[float, float]], list[str]]:
    """Choose which of the bands' tagged gains and offsets apply, and give notes on the rest."""
    applied = dict(tags)
    notes: list[str] = []
    for step in corrections:
        if not isinstance(step, Scale):
            continue
        replaced = {band: applied.pop(band) for band in list(applied) if step.replaces_tags(band)}
        if not replaced:
            continue
        note = f"'scale' takes the place of the scale and offset tags ({_described(replaced)})."
        agrees = all(pair == (step.gain, step.offset) for pair in replaced.values())
        notes.append(Remark(note) if agrees else note)
    if applied and use != TagUse.ALL:
        note = (
            "The model was trained on stored numbers, so the scale and offset tags "
            f"({_described(applied)}) were not applied. If the training scene was scaled in "
            "another way, train anew."
        )
        return {}, [*notes, note]
    return applied, notes


def _described(tags: Scaling) -> str:
    pairs = dict.fromkeys(tags.values())
    return listing([f"gain {gain:g}, offset {offset:g}" for gain, offset in pairs], 2)
