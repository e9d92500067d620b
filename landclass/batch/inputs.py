"""The truth and models of a config, each read once, and the one legend that serves them all."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from landclass.config.schema import Config, SceneConfig, TruthConfig
from landclass.errors import InputError, NoPixels, concerning
from landclass.geometry.placement import Placement
from landclass.legend import ClassSettings, Legend, as_label, label_key
from landclass.models.labels import class_settings, load_truth, with_raster_legends, with_synonyms
from landclass.models.model import Model
from landclass.truth.formats import is_raster
from landclass.truth.reading import Truth
from landclass.workflow.steps import Inputs


def truth_key(truth: TruthConfig | None) -> Any:
    """Equal for two entries that name the same labels."""
    if truth is None:
        return None
    source = repr(truth.path) if isinstance(truth.path, str | list) else id(truth.path)
    ignore = None if truth.ignore is None else tuple(truth.ignore)
    return source, truth.layer, truth.field, truth.crs, truth.where, truth.encoding, ignore


def load_inputs(
    config: Config, place: Callable[[SceneConfig, Model | None], Placement]
) -> tuple[Legend, dict[str, Inputs | InputError]]:
    """A scene whose own files are bad gets their error; if all scenes do, it is raised.

    `place` opens a scene to find where it lies. Only a label raster needs that.
    """
    read: dict[Any, Any] = {}
    misses: list[NoPixels] = []

    def once(key: Any, load: Callable[[], Any]) -> Any:
        if key not in read:
            read[key] = load()
        return read[key]

    def truth_of(
        entry: SceneConfig, own: TruthConfig | None, model: Model | None, ignored: list[str]
    ) -> Truth | None:
        if own is None:
            return None
        load = partial(load_truth, own, ignored, config.classes)
        if is_raster(own.path):
            return load(place(entry, model))
        return once((truth_key(own), *ignored), load)

    def of(entry: SceneConfig) -> tuple[Any, ...]:
        model = once(entry.model, partial(Model.load, entry.model)) if entry.model else None
        ignored = _ignored(entry)
        try:
            training = truth_of(entry, entry.training, model, ignored)
        except NoPixels as error:
            if not (entry.training and entry.training.scope == "batch"):
                raise
            misses.append(error)
            training = None  # the other scenes lend theirs
        if training and training.names:
            ignored = with_synonyms(ignored, training.names)
        return training, truth_of(entry, entry.test, model, ignored), model

    found, failed = {}, {}
    for entry in config.scenes:
        try:
            found[entry.name] = of(entry)
        except InputError as error:
            failed[entry.name] = error
    if not found:
        raise next(iter(failed.values()))
    truths = {id(truth): truth for truth, _, _ in found.values() if truth}.values()
    if misses and not truths:
        raise misses[0]
    tests = {id(test): test for _, test, _ in found.values() if test}.values()
    held_out = [test for test in tests if not test.is_raster]
    models = {id(model): model for _, _, model in found.values() if model}.values()
    wishes = class_settings(config.classes, [*_ignored(entry) for entry in config.scenes])
    wishes = with_raster_legends(wishes, truths)
    labels = [*truth.labels for truth in truths]
    codes, renamed = set(labels), {}
    saved_classes = [(item, model.legend) for model in models for item in model.legend]
    for item, saved in saved_classes:
        siblings = set(saved.names) - {item.name}  # one may differ only by a stop
        asked = next(
            (
                name
                for name, wish in wishes.items()
                if (label_key(name) == label_key(item.name) and name not in siblings)
                or wish.code == as_label(item.name)
            ),
            item.name,
        )
        wish = wishes.get(asked, ClassSettings())
        wishes[asked] = ClassSettings(
            item.code if wish.code is None else wish.code,
            wish.colour or item.colour,
            wish.parts or item.parts,
        )
        labels += item.parts or [item.code if item.code in codes else item.name]
        renamed[item.name] = asked
    with concerning(next(iter(truths)).name if truths else "classes"):
        legend = Legend.from_labels(labels, wishes)
    stated = {entry.code for entry in config.classes.values()} | codes
    inherited = {*model.legend.invented for model in models} - stated
    legend = replace(legend, invented=legend.invented | inherited)

    def under_legend(model: Model | None) -> Model | None:
        if model is None:
            return None
        names = [renamed[model.legend.names[at]] for at in model.trained]
        if len(set(trained := legend.positions(names).tolist())) < len(names):
            raise InputError(
                "classes: a saved model's classes cannot be merged. Train anew with 'from'."
            )
        return replace(model, legend=legend, trained=trained)

    inputs = {}
    for name, (training, test, model) in found.items():
        model = once(("under the legend", id(model)), partial(under_legend, model))
        gives_way_to = held_out if training and training.is_raster else ()
        inputs[name] = Inputs(legend, training, test, model, held_out=gives_way_to)
    return legend, {**inputs, **failed}


def _ignored(entry: SceneConfig) -> list[str]:
    return (entry.training.ignore if entry.training else None) or []
