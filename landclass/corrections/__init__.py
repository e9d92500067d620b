"""Radiometric corrections: the built-in ones and users' hooks."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from landclass._util.notes import Remark
from landclass._util.paths import is_local, locate
from landclass.corrections.base import Correction
from landclass.corrections.calibration import EmpiricalLine, Scale, Toa
from landclass.corrections.haze import Cost, Dos1
from landclass.corrections.normalise import Normalise
from landclass.corrections.terrain import Terrain
from landclass.engine.compute import Compute
from landclass.errors import InputError, choices, concerning
from landclass.scenes.scene import Scene, Stage
lazy from landclass.corrections.hooks import Hook

BUILT_IN: dict[str, type[Correction]] = {
    kind.name: kind for kind in (Scale, Toa, Dos1, Cost, EmpiricalLine, Normalise, Terrain)
}


def make_correction(spec: Any, folder: Path | None) -> Correction:
    """Make a correction from its entry in a config.

    Parameters
    ----------
    spec : str, mapping, callable or Correction
        One of ``name``, ``{name: {options}}``, ``{method: name, options}``, or a hook.
    folder : Path or None
        Paths are relative to it. With None, as for a model file, hooks cannot run.

    Examples
    --------
    >>> make_correction({"dos1": {"percentile": 0.1}}, None).percentile
    0.1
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
    name, options = _name_and_options(spec)
    kind = _built_in(name)
    if kind is None:
        raise InputError(f"'{name}' is not a correction. {choices(name, [*BUILT_IN, 'hook'])}")
    for key in kind.file_options:
        if folder is not None and isinstance(options.get(key), str | Path):
            options[key] = locate(options[key], folder)
    return kind.from_options(name, options)


def _built_in(name: str) -> type[Correction] | None:
    return BUILT_IN.get(name.lower().replace("normalize", "normalise"))


def _name_and_options(spec: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    options = dict(spec)
    for key in ("method", "name"):
        if key in options:
            name = str(options.pop(key))
            return name, options
    name = next(iter(options))
    nested = options.pop(name) or {}
    kind = _built_in(name)
    if kind and kind.file_options and isinstance(nested, str | Path):
        nested = {kind.file_options[0]: nested}  # as in {terrain: dem.tif}
    if not isinstance(nested, Mapping):
        raise InputError(f"'{name}' takes named options. Write {{{name}: {{option: value}}}}.")
    return name, {**options, **nested}


def _subject(correction: Correction) -> str:
    return "corrections" if isinstance(correction, Hook) else correction.name


def check_corrections(scene: Scene, corrections: Sequence[Correction]) -> None:
    """Refuse corrections that lack a file or cannot suit the scene, without reading pixels."""
    for correction in corrections:
        with concerning(_subject(correction)):
            for file in correction.files():
                if is_local(file) and not os.path.exists(file):
                    raise InputError(f"{file}: no such file. Check the path.")
            if not correction.needless(scene.info):
                correction.check(scene)


def correct(scene: Scene, corrections: Sequence[Correction], compute: Compute) -> Scene:
    """Fit and apply each correction in turn, unless the scene has had it.

    The result is still lazy.
    """
    for correction in corrections:
        if reason := correction.needless(scene.info):
            scene = Stage(scene, scene.info.but(Remark(f"Skipped '{correction.name}': {reason}.")))
            continue
        with concerning(_subject(correction)):
            correction.check(scene)
            fitted = correction.fit(scene, compute)
            record = {"correction": correction.spec(), "fitted": correction.record(fitted)}
            sources = (*scene.info.sources, *correction.files())
            info = scene.info.but(fitted=(*scene.info.fitted, record), sources=sources, fill=None)
            scene = correction.apply(scene, fitted, info)
    return scene
