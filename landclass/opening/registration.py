"""Co-registration: moving a scene to where a reference says that its ground is."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from affine import Affine

from landclass._util.notes import Remark
from landclass.engine.compute import Compute
from landclass.errors import InputError
from landclass.geometry.control import ControlFit, ControlPoints
from landclass.geometry.matching import Motion, consensus, edges, find_shift
from landclass.geometry.placement import Placement
from landclass.grid import Window, apply, compose
from landclass.scenes.probe import spread_windows
from landclass.scenes.scene import Scene
from landclass.scenes.stages import onto

# Windows across, their side, and how closely they must agree: large ones find the shift
# roughly, and small ones, cut out around that, exactly.
_PASSES = (3, 384, 4.0), (7, 96, 0.75)
_MOST_BANDS = 6
_LEAST_TIES = 4


@dataclass(frozen=True)
class Registration:
    """Where a scene was found to lie, with the figures for `run.json` and the reference's files."""

    placement: Placement
    record: dict[str, Any]
    sources: tuple[str, ...]

    def applied_to(self, scene: Scene) -> Scene:
        """Return the same pixels in their corrected place."""
        record = self.record
        motion = "a shift" if record["model"] == "shift" else "an affine"
        note = Remark(
            f"Registered by {motion}: the centre moved {record['columns']:+.2f} columns and "
            f"{record['rows']:+.2f} rows ({record['tie_points']} tie points, RMSE "
            f"{record['rmse_pixels']:.2f} pixels)."
        )
        moved = scene.at(self.placement)
        sources = (*scene.info.sources, *self.sources)
        moved.info = moved.info.but(note, registration=record, sources=sources)
        return moved


def register(scene: Scene, reference: Scene, model: Motion, compute: Compute) -> Registration:
    """Find where a scene lies, from tie points on a reference."""
    if scene.grid.crs is None or scene.info.control:
        raise InputError(
            "only a scene that is roughly in place can be registered. Use 'gcps' alone."
        )
    reference = onto(reference, scene.placement, "bilinear")
    shared = _overlap(scene, reference)
    fit = None
    for across, side, within in _PASSES:
        side = min(side, max(min(shared.shape) * (3 if fit is None else 2) // 4, 32))
        windows = [
            *dict.fromkeys(
                w.moved(*shared[:2])
                for w in spread_windows(Window(0, 0, *shared.shape), across, side)
            )
        ]
        centres = np.array([(w.left + w.right, w.top + w.bottom) for w in windows]) / 2
        guesses = np.zeros_like(centres) if fit is None else fit.shifts(centres)
        found = compute.map(
            partial(_tie, scene, reference), [*zip(windows, guesses)], "Finding tie points"
        )
        ties = np.array([tie for tie in found if tie is not None]).reshape(-1, 4)
        if len(ties):
            fit = consensus(ties[:, :2], ties[:, 2:], "auto" if fit is None else model, within)
    agreeing = int(fit.agree.sum()) if fit and len(ties) else 0
    if fit is None or agreeing < max(min(_LEAST_TIES, len(windows)), len(ties) / 2):
        raise InputError(
            f"there is no reliable match: {len(ties)} of {len(windows)} windows gave a tie "
            f"point, and {agreeing} of those agree. Check that both show the same clear ground "
            "within about 100 pixels, or place the scene with 'gcps'."
        )
    if model == "affine" and fit.model != model:
        raise InputError(f"{agreeing} tie points are too few for an affine. Use 'model: shift'.")
    place, grid = scene.placement, scene.grid
    columns, rows = fit.shifts(np.array([grid.shape[::-1]]) / 2)[0].tolist()
    if fit.model == "shift":
        place = replace(
            place,
            grid=replace(
                grid, transform=compose(grid.transform, Affine.translation(columns, rows))
            ),
            image=place.image or grid,
        )
    else:
        pixels, moved = ties[fit.agree, :2], (ties[:, :2] + ties[:, 2:])[fit.agree]
        names = tuple(str(n + 1) for n in range(agreeing))
        on_image = np.column_stack(apply(~place.from_image, *pixels.T))
        points = ControlPoints(on_image, np.column_stack(grid.to_map(*moved.T)), names, grid.crs)
        place = replace(place, control=ControlFit(points, (place.image or grid).shape, 1))
    record = {
        "model": fit.model,
        "columns": columns,
        "rows": rows,
        "tie_points": agreeing,
        "rejected": len(windows) - agreeing,
        "rmse_pixels": fit.rmse,
    }
    return Registration(place, record, reference.info.sources)


def _overlap(scene: Scene, reference: Scene) -> Window:
    """The part of the scene that the reference reaches."""
    warp = getattr(reference, "warp", None)
    if warp is None:
        return scene.grid.window
    x, y = warp.source.to_map(*warp.source.grid.outline(), scene.grid.crs)
    columns, rows = np.nan_to_num(scene.grid.to_pixel(x, y)).clip(-1, 1e9)
    return Window.around(rows, columns).clipped(scene.grid.window)


def _tie(scene: Scene, reference: Scene, item: tuple[Window, np.ndarray]) -> np.ndarray | None:
    """A place in the scene and its shift, in columns and rows."""
    (window, shift), whole = item, scene.grid.window
    for _ in range(3):  # until what is left is under a pixel, where the taper pulls least
        across, down = np.round(shift).astype(int).tolist()
        there = window.moved(down, across).clipped(whole)
        if there.size < window.size / 2:
            return None
        here = there.moved(-down, -across)
        rest = find_shift(
            *(
                edges(s.read(w, s.info.spectral[:_MOST_BANDS]))
                for s, w in ((reference, there), (scene, here))
            )
        )
        if rest is None:
            return None
        shift = rest + np.array([across, down])
        if np.abs(rest).max() < 0.7:
            break
    return np.array([(here.left + here.right) / 2, (here.top + here.bottom) / 2, *shift])
