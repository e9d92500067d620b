"""How much of the ground got no class, and why.

The ground of interest is what lies on a scene, inside its `aoi` and on the output grid. So the
blank corners of a warped map or of a mosaic are not unmapped, while a cloud is.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from landclass._util.wording import unmapped_entry
from landclass.engine.compute import Compute
from landclass.features import FeatureScene, bands_used, uses_floors
from landclass.geometry.areas import PixelAreas
from landclass.grid import Window
from landclass.maps.class_map import ClassMap
from landclass.maps.coverage import tally
from landclass.opening.sources import Stack
from landclass.scenes.masks import AOI_REASONS, Mask
from landclass.scenes.probe import probe_pixels, values_at
from landclass.scenes.scene import Reader, Scene, SceneInfo
from landclass.scenes.stages import on_grid, onto
from landclass.series.scene import Series

_NODATA = "nodata in the scene"
_NEVER_CLEAR = "never clear in the series"
#: The codes of `_Causes`. Those of the masks' reasons follow.
_OF_NO_INTEREST, _UNMASKED = 0, 1


def unmapped_ground(
    class_map: ClassMap,
    scenes: Iterable[Scene],
    compute: Compute,
    prepared: FeatureScene | None = None,
    masked: Mapping[str, Mapping[str, float]] | None = None,
) -> dict[str, Any]:
    """Measure the ground that a written map leaves without a class.

    Masks are read again only if the map has gaps, and bands only at a few thousand pixels.

    Parameters
    ----------
    class_map : ClassMap
        The written map.
    scenes : iterable of Scene
        What it was made from, as `open_source` gives them: one scene, or those of a mosaic
        that have gaps. They are not looked at if the map has no nodata.
    compute : Compute
        Where to do the work.
    prepared : FeatureScene, optional
        The features of a single scene. They tell a stack's members and a DEM apart.
    masked : mapping, optional
        That scene's `masked_shares`, which spare reading a lone mask again.

    Returns
    -------
    dict
        The `unmapped` entry of `run.json`: `pixels`, `hectares`, `share` and `causes`.
    """
    coverage = class_map.coverage(compute)
    sizes = np.array([coverage.pixels, coverage.hectares])
    causes = {"unclassified": sizes[:, -2]}
    if coverage.pixels[-1] and class_map.may_have_gaps:
        names = ["", _NODATA]
        used = bands_used(prepared.asked) if prepared else None
        layers = [_Causes(scene, used, names) for scene in scenes]
        gaps = _gaps(class_map, layers, len(names), masked, compute)
        causes |= {name: gaps[:, code] for code, name in enumerate(names) if code > _UNMASKED}
        origins = {_cause_of_nodata([layer.scene for layer in layers]): 1.0}
        if prepared and gaps[0, _UNMASKED]:
            origins = _nodata_origins(layers[0], prepared, compute)
        causes |= {name: share * gaps[:, _UNMASKED] for name, share in origins.items()}
    return unmapped_entry(sizes[:, :-2].sum(axis=1).tolist(), _as_lists(causes))


def _cause_of_nodata(scenes: Sequence[Scene]) -> str:
    """Name the gaps that no mask explains. A date's own mask leaves none in a series."""
    kinds = {_NEVER_CLEAR if isinstance(scene, Series) else _NODATA for scene in scenes}
    return " or ".join(sorted(kinds)) or _NODATA


def _as_lists(causes: Mapping[str, np.ndarray]) -> dict[str, list[float]]:
    return {name: size.tolist() for name, size in causes.items()}


class _Causes(Scene):
    """For each pixel of a scene, the code of the first mask that drops it.

    A code is a position in `names`, which the scenes of a mosaic share and add to.
    """

    def __init__(self, scene: Scene, used: Sequence[str] | None, names: list[str]) -> None:
        super().__init__(scene.grid, ("cause",), SceneInfo("causes", ()).at(scene.placement))
        self.scene = scene
        self.masks: list[tuple[Mask, list[int]]] = []
        for mask in _masks_of(scene, used):
            if mask.reasons == AOI_REASONS:
                self.masks.append((mask, [_OF_NO_INTEREST]))
                continue
            causes = [f"{reason} by {mask.name}" for reason in mask.reasons]
            names += [cause for cause in causes if cause not in names]
            self.masks.append((mask, [names.index(cause) for cause in causes]))

    def load(self, window: Window, bands: Sequence[str]) -> Reader:
        causes = np.full((1, *window.shape), _UNMASKED, np.float32)
        for mask, codes in self.masks:
            reasons = mask.codes.read(window)
            if mask.beyond:
                reasons = np.nan_to_num(reasons, nan=1)
            for number, code in enumerate(codes, 1):
                dropped = reasons == number
                if code != _OF_NO_INTEREST:
                    dropped &= causes == _UNMASKED
                causes[dropped] = code
        return lambda part: causes[:, *part.within(window)]


def _masks_of(scene: Scene, used: Sequence[str] | None) -> list[Mask]:
    """On the scene's own pixels, without those of a stack's members that no feature reads."""
    if not isinstance(scene, Stack):
        return list(scene.info.masks)
    masks = []
    for name, member in scene.members.items():
        if used is not None and not scene.member_bands(name, used):
            continue
        for mask in member.info.masks:
            codes = onto(mask.codes.at(member.placement), scene.placement, combine=np.max)
            masks.append(Mask(f"{mask.name} of {name}", codes, mask.reasons, mask.beyond))
    return masks


def _gaps(
    class_map: ClassMap,
    layers: Sequence[_Causes],
    codes: int,
    masked: Mapping[str, Mapping[str, float]] | None,
    compute: Compute,
) -> np.ndarray:
    """(2, codes): the pixels and hectares of the map's nodata, by cause."""
    if not layers:
        return np.zeros((2, codes))
    grid = class_map.grid
    areas = PixelAreas(grid)
    placed = [on_grid(layer, grid) for layer in layers]
    as_counted = (
        placed == layers[:1] and len(layers[0].masks) < 2 and not isinstance(layers[0].scene, Stack)
    )
    measured = not any(mask.expensive for mask, _ in layers[0].masks)
    if as_counted and measured and masked is not None and areas.uniform is not None:
        gaps = np.zeros((2, codes))
        for mask, own in layers[0].masks:
            gaps[0, own] = np.round(np.array([*masked[mask.name].values()]) * grid.window.size)
        gaps[0, _UNMASKED] = max(class_map.coverage(compute).pixels[-1] - gaps[0].sum(), 0)
    else:
        count = partial(_count_gaps, class_map, placed, codes, areas)
        windows = list(grid.window.tiles(*class_map.window_shape(compute, extra_bytes=20)))
        gaps = np.sum(compute.map(count, windows, "Measuring gaps"), 0)
    if areas.uniform is not None:
        gaps[1] = gaps[0] * areas.uniform
    return gaps


def _count_gaps(
    class_map: ClassMap,
    layers: Sequence[Scene],
    codes: int,
    areas: PixelAreas,
    window: Window,
) -> np.ndarray:
    blank = np.isnan(class_map.read(window, class_map.bands[:1]))
    if not blank.any():
        return np.zeros((2, codes))
    causes = np.full(blank.shape, _OF_NO_INTEREST, np.int32)
    for layer in layers:
        found = layer.read(window)
        np.copyto(causes, np.nan_to_num(found), "unsafe", where=causes == _OF_NO_INTEREST)
    causes[~blank] = _OF_NO_INTEREST
    return tally(causes, window, codes, areas)


def _nodata_origins(causes: _Causes, prepared: FeatureScene, compute: Compute) -> dict[str, float]:
    """Where the gaps that no mask explains come from, as shares found on a sample of pixels."""
    scene, used = causes.scene, bands_used(prepared.asked)
    suspects: dict[str, tuple[Scene, Sequence[str]]] = {}
    if isinstance(scene, Stack):
        for name in scene.members:
            if own := [band for band in used if band == name or band.startswith(f"{name}.")]:
                suspects[f"nodata in {name}"] = scene, own
    else:
        suspects[_cause_of_nodata([scene])] = scene, used
    if prepared.info.has("terrain"):
        suspects["gaps in the DEM"] = prepared.source, used
    if uses_floors(prepared.asked):
        suspects["an undefined feature"] = prepared, prepared.bands
    if len(suspects) == 1:
        return dict.fromkeys(suspects, 1.0)

    rows, columns = probe_pixels(scene.grid.shape, 8, 1 << 14)
    unexplained = values_at(causes, rows, columns, compute)[:, 0] == _UNMASKED
    counts = {}
    for cause, (source, bands) in suspects.items():
        invalid = np.isnan(values_at(source, rows, columns, compute, bands)).any(axis=1)
        counts[cause] = np.count_nonzero(invalid & unexplained)
        unexplained &= ~invalid
    total = sum(counts.values())
    if not total:  # the sample missed them all
        return {" or ".join(suspects): 1.0}
    return {cause: count / total for cause, count in counts.items()}
