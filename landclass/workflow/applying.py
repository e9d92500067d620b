"""Applying a saved model to one scene, as `landclass classify` does."""

from collections.abc import Sequence
from pathlib import Path

from landclass._util import wording
from landclass._util.json_values import to_json
from landclass.config.schema import GridConfig, Method, SourceConfig
from landclass.engine.compute import Compute
from landclass.maps.unmapped import unmapped_ground
from landclass.maps.writing import save_map
from landclass.models.model import Model
from landclass.opening.sources import open_source
from landclass.outputs.destinations import map_files, require_free
from landclass.workflow import steps


def classify_to_file(
    model_path: Path,
    hooks: Path | None,
    source: SourceConfig,
    path: Path,
    extras: Sequence[str],
    percent: bool,
    allow_mismatch: bool,
    compute: Compute,
    force: bool,
) -> list[str]:
    """Write a scene's map by a saved model, and return the notes about it."""
    model = Model.load(model_path, hooks)
    scene = open_source(source, source.default_name, compute, model.recipe)
    inputs = [str(model_path), str(source.path), *scene.info.sources, *model.recipe.files]
    require_free(map_files(path, extras, model.legend.names), inputs, force)

    method = Method(allow_mismatch=allow_mismatch)
    fitted = steps.apply_saved(model, scene, method, GridConfig(), extras, compute)
    features, grid = fitted.prepared.features, fitted.prepared.opened.grid
    written = save_map(steps.classify(fitted), grid, path, inputs, compute, percent)
    gaps = to_json(unmapped_ground(written, [scene], compute, features))
    if not gaps["causes"]:
        return list(fitted.notes)
    return [*fitted.notes, wording.unmapped_summary(gaps)]
