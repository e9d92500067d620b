"""Places to label next, over all the scenes of a config."""

from numbers import Integral
from pathlib import Path
from typing import Any

lazy import geopandas
lazy import pandas

from landclass.batch.plan import Plan
from landclass.config.schema import Config
from landclass.errors import InputError
from landclass.truth.formats import is_raster
from landclass.workflow import steps, suggesting
from landclass.workflow.suggesting import Suggestions

_MOST_PLACES = 1000


def suggest(config: Config, path: Path | None, count: int, seed: int, force: bool) -> Suggestions:
    """Fit each scene's model, and share `count` places evenly among the scenes."""
    if not isinstance(count, Integral) or not 1 <= count <= _MOST_PLACES:
        raise InputError(f"n: {count!r} is no number of places. Give 1 to {_MOST_PLACES:,}.")
    if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise InputError(f"seed: {seed!r} cannot be used. Give a whole number, such as 0 or 1.")
    plan = Plan(config)
    plan.check_scenes()
    plan.require_all_sound()
    if path:
        suggesting.require_suggestions_free(path, plan.input_files, force)

    frames: list[Any] = []
    doubts, notes, pool_is_judged = [], [], False
    for done, name in enumerate(plan.entries):
        opened, pool = plan.open_with_pool(name)
        fitted = steps.fit(steps.prepare(opened, plan.compute), plan.compute, pool)
        notes += fitted.notes
        if fitted.training and not (pool and pool_is_judged):
            doubts.append(suggesting.doubtful_training(fitted.training))
        pool_is_judged = pool_is_judged or pool is not None

        missing, scenes_left = count - sum(map(len, frames)), len(plan.entries) - done
        if share := -(-missing // scenes_left):
            frame = suggesting.places_on(fitted, share, seed, frames, plan.compute)
            if frame is not None:
                frames.append(frame)
    if not frames:
        raise InputError(
            "no valid ground lies away from edges and from the training and test data, so there "
            "is nothing to suggest. Check the masks, or use a larger scene."
        )

    def joined(parts: list[Any]) -> Any:
        moved = [suggesting.in_system_of(part, frames[0]) for part in parts if len(part)]
        return pandas.concat(moved, ignore_index=True) if moved else geopandas.GeoDataFrame()

    places, doubtful = joined(frames), joined(doubts).drop_duplicates(ignore_index=True)
    field = frames[0].columns[0]
    if len(places) < count:
        notes.append(
            f"Only {len(places)} of {count} places lie apart, and away from edges and the truth."
        )
    notes += _joining_notes(config)
    found = Suggestions(places, doubtful, field, list(dict.fromkeys(notes)))
    if path:
        suggesting.write_suggestions(found, path, plan.input_files)
    return found


def _joining_notes(config: Config) -> list[str]:
    """Say what would keep the labelled places out of this config's training data."""
    notes = []
    for training in (entry.training for entry in config.scenes if entry.training):
        if training.where:
            notes.append(
                f"'where' will judge these places too. Give them the fields that "
                f'"{training.where}" asks for, or add "OR suggested IS NOT NULL" to it.'
            )
        if is_raster(training.path):
            notes.append(
                "A label raster cannot be listed beside other files. To train on both it and "
                "these places, turn it into polygons with `landclass vectorise`."
            )
    return notes
