"""Radiometric corrections: the built-in ones and users' hooks."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from landclass.compute import Compute
from landclass.corrections.base import Correction
from landclass.corrections.haze import Dos1
from landclass.corrections.hooks import Hook
from landclass.errors import InputError, choices, concerning
from landclass.paths import locate
from landclass.scenes.scene import Scene

BUILT_IN: dict[str, type[Correction]] = {kind.name: kind for kind in (Dos1,)}


def make_correction(spec: Any, folder: Path | None) -> Correction:
    """From ``name``, ``{name: {options}}``, ``{method: name, options}``, or a hook.

    Paths are relative to `folder`. Without one, as for a model file, hooks cannot run.
    """
    if isinstance(spec, Correction):
        return spec
    if callable(spec) or (isinstance(spec, str) and ":" in spec):
        spec = {"hook": spec}
    if isinstance(spec, str):
        spec = {spec: {}}
    if not isinstance(spec, Mapping) or not spec:
        raise InputError(f"{spec!r} is not a correction. {choices(spec, BUILT_IN)}")
    if "hook" in spec:
        return Hook.from_spec(spec, folder)
    options = dict(spec)
    if key := next((key for key in ("method", "name") if key in options), None):
        name = str(options.pop(key))
    else:
        name = next(iter(options))
        nested = options.pop(name) or {}
        if not isinstance(nested, Mapping):
            raise InputError(f"'{name}' takes named options. Write {{{name}: {{option: value}}}}.")
        options |= nested
    kind = BUILT_IN.get(name.lower().replace("normalize", "normalise"))
    if kind is None:
        raise InputError(f"'{name}' is not a correction. {choices(name, [*BUILT_IN, 'hook'])}")
    for key in kind.file_options:
        if folder is not None and isinstance(options.get(key), str | Path):
            options[key] = locate(options[key], folder)
    return kind.from_options(name, options)


def correct(scene: Scene, corrections: Sequence[Correction], compute: Compute) -> Scene:
    """Fit and apply each correction in turn. The result is still lazy."""
    for correction in corrections:
        with concerning("corrections" if isinstance(correction, Hook) else correction.name):
            correction.check(scene)
            fitted = correction.fit(scene, compute)
            record = {"correction": correction.spec(), "fitted": correction.record(fitted)}
            sources = (*scene.info.sources, *correction.files())
            info = scene.info.but(fitted=(*scene.info.fitted, record), sources=sources)
            scene = correction.apply(scene, fitted, info)
    return scene
