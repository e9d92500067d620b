"""Finding spectral change between two scenes, as `landclass detect` does."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from landclass._util.notes import Remark
from landclass.corrections.alteration import fit_alteration
from landclass.engine.compute import Compute
from landclass.errors import InputError, concerning, listing
from landclass.geometry.placement import delivery_grid
from landclass.maps.class_map import ClassMap
from landclass.maps.coverage import Coverage, coverage_reducer
from landclass.maps.detection import LEGEND, Changed, Magnitude, Noise, choose_threshold
from landclass.maps.detection_probe import pixels_to_fit, rank_correlation
from landclass.opening.reading import stated_names
from landclass.outputs import overwriting as kinds
from landclass.outputs.destinations import map_files, require_free
from landclass.outputs.layout import Layout
from landclass.outputs.sidecars import write_sidecars
from landclass.outputs.staging import staged
from landclass.outputs.writer import write_scene
from landclass.scenes.probe import probe
from landclass.scenes.scene import Scene, find_band
from landclass.scenes.stages import Joined, on_grid, onto

_CHANGED_FILE = "changed.tif"
_MAGNITUDE_FILE = "magnitude.tif"
_MAGNITUDE_LAYOUT = Layout(
    ["magnitude"], np.dtype(np.float32), np.nan, tags={kinds.EXTRA_TAG: "magnitude"}
)
_MAGNITUDE_KIND = kinds.Kind(
    "magnitude raster", kinds.MAP.extensions, (*kinds.ANY_COG.marks, b'EXTRA">magnitude<')
)
_PROBES_ACROSS = 16
_LEAST_PIXELS_PER_BAND = 20
_LEAST_CORRELATION = 0.2


@dataclass(frozen=True)
class Detection:
    """What `detect` found, and where it is written.

    Attributes
    ----------
    changed, magnitude : pathlib.Path
        The map of 1 for unchanged and 2 for changed, and the raster that was cut to make it.
    threshold : float
        The magnitude above which a pixel counts as changed.
    bands : list of str
        The bands that were compared, by their names in the first scene.
    pixels, hectares : dict
        The ground that is "unchanged", "changed" and "left out", on the first scene's grid.
    notes : list of str
        What was left out, and why.
    """

    changed: Path
    magnitude: Path
    threshold: float
    bands: list[str]
    pixels: dict[str, int]
    hectares: dict[str, float]
    notes: list[str]


def detect(
    before: Scene,
    after: Scene,
    folder: Path,
    compute: Compute,
    *,
    use: Sequence[str] | None = None,
    threshold: float | None = None,
    force: bool = False,
) -> Detection:
    """Write where the spectra of two scenes differ into `folder`, on the first one's grid."""
    if threshold is not None and not 0 < threshold < np.inf:
        raise InputError(f"threshold: {threshold} is no magnitude. Give one above 0, such as 2.")
    inputs = [*before.info.sources, *after.info.sources]
    require_free(_files(folder), inputs, force)

    notes = [
        type(note)(f"{scene.info.name}: {note}")
        for scene in (before, after)
        for note in scene.info.notes
    ]
    matches = _matching_bands(before, after, use, notes)
    with concerning(after.info.name):
        aligned = onto(after, before.placement, "bilinear")
    resampled = after.grid != before.grid
    if resampled:
        notes.append(Remark(f"{after.info.name} was brought onto the grid of {before.info.name}."))
    matches, values = _probe_pair(before, aligned, matches, compute, notes)

    if rank_correlation(values) < _LEAST_CORRELATION:
        raise InputError(
            f"{before.info.name} and {after.info.name} have too little in common to tell what "
            "changed. Check that they show the same ground and line up, and mask their clouds."
        )
    varied, start = pixels_to_fit(values)
    first, second = np.hsplit(varied, 2)
    alteration = fit_alteration(first, second, start)
    noise = Noise.of(alteration, varied)
    magnitude = Magnitude(_pair(before, aligned, matches), alteration, noise, resampled)
    if threshold is None:
        probed = probe(magnitude, magnitude.bands, compute, _PROBES_ACROSS)
        ordered = np.sort(probed[:, 0])
        crowd = round(len(ordered) * (1 - len(varied) / len(values)))  # the steadiest pixels
        threshold = choose_threshold(ordered[crowd:], noise)

    coverage = _write(Changed(magnitude, threshold), folder, inputs, compute)
    positions = {"unchanged": 0, "changed": 1, "left out": -1}
    pixels = {name: int(coverage.pixels[at]) for name, at in positions.items()}
    hectares = {name: float(coverage.hectares[at]) for name, at in positions.items()}
    if pixels["left out"]:
        share = pixels["left out"] / sum(pixels.values())
        notes.append(
            f"{pixels['left out']:,} pixels ({share:.1%}) are left out, since one of the scenes "
            "is masked there, has no data or does not reach them."
        )
    paths = folder / _CHANGED_FILE, folder / _MAGNITUDE_FILE
    return Detection(*paths, threshold, list(matches), pixels, hectares, notes)


def _files(folder: Path) -> dict[Path, kinds.Kind]:
    if not folder.is_dir() and (folder.exists() or folder.suffix.lower() in kinds.MAP.extensions):
        raise InputError(
            f"{folder}: names a file, but detect writes into a folder. "
            "Give a folder's name, such as detected."
        )
    return map_files(folder / _CHANGED_FILE) | {folder / _MAGNITUDE_FILE: _MAGNITUDE_KIND}


def _matching_bands(
    before: Scene, after: Scene, use: Sequence[str] | None, notes: list[str]
) -> dict[str, str]:
    """Give the second scene's name for each band to compare."""
    if use:
        return {before.band(name): after.band(name) for name in use}
    ours, theirs = before.info.spectral, after.info.spectral
    found = {band: find_band(band, theirs) for band in ours}
    matches = {band: other for band, other in found.items() if other is not None}
    counted = [scene for scene in (before, after) if stated_names(scene.bands) is None]
    # Names such as b5 that only count bands say nothing about which of the other's they are.
    if counted and not (len(counted) == 2 and matches.keys() == {*ours} == {*theirs}):
        matches = dict(zip(ours, theirs)) if len(ours) == len(theirs) else {}
        notes.append(
            f"The bands of {counted[0].info.name} have no names, so they were matched in order."
        )
    if not matches:
        raise InputError(
            f"the bands cannot be matched: {before.info.name} has {listing(ours)}, and "
            f"{after.info.name} has {listing(theirs)}. Name each scene's bands in order with "
            "--bands, given twice (in Python, open_scene(path, bands=[...]))."
        )
    alone = [band for band in ours if band not in matches]
    alone += [band for band in theirs if band not in matches.values()]
    if alone:
        notes.append(f"Only one of the scenes has {listing(alone)}, so that is not compared.")
    return matches


def _pair(before: Scene, after: Scene, matches: dict[str, str]) -> Scene:
    """Join the first scene's bands and then the second's, both in the order of `matches`."""
    origins = {f"1.{band}": (before, band) for band in matches}
    origins |= {f"2.{band}": (after, other) for band, other in matches.items()}
    return Joined(origins, before.info)


def _probe_pair(
    before: Scene, after: Scene, matches: dict[str, str], compute: Compute, notes: list[str]
) -> tuple[dict[str, str], np.ndarray]:
    """Keep the bands that vary in both scenes, and give their (pixels, 2 * bands) probe."""
    pair = _pair(before, after, matches)
    values = probe(pair, pair.bands, compute, _PROBES_ACROSS)
    values = values[np.isfinite(values).all(axis=1)].astype(float)
    names = f"{before.info.name} and {after.info.name}"
    if len(values) < _LEAST_PIXELS_PER_BAND * len(matches):
        raise InputError(
            f"{names} share too few valid pixels. Check their masks and nodata values, or crop "
            "both to the ground that they share with --aoi (in Python, aoi=...)."
        )
    varies = (np.ptp(values, axis=0) > 0).reshape(2, -1).all(axis=0)
    if not varies.any():
        raise InputError(f"{names}: one of them holds a single value. Check the files.")
    flat = [band for band, is_varied in zip(matches, varies) if not is_varied]
    if flat:
        notes.append(f"{listing(flat)} holds a single value in a scene, so it is not compared.")
    kept = {band: other for band, other in matches.items() if band not in flat}
    return kept, values[:, np.tile(varies, 2)]


def _write(changed: Changed, folder: Path, inputs: Sequence[str], compute: Compute) -> Coverage:
    grid = delivery_grid(changed.placement)
    with staged(folder, inputs) as stage:
        rasters = {
            stage / _CHANGED_FILE: ClassMap(changed, LEGEND).layout,
            stage / _MAGNITUDE_FILE: _MAGNITUDE_LAYOUT,
        }
        counting = coverage_reducer(LEGEND, grid)
        (coverage,) = write_scene(on_grid(changed, grid), rasters, compute, [counting])
        write_sidecars(stage / _CHANGED_FILE, LEGEND, coverage.pixels)
    return coverage
