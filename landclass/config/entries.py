"""The entries that a config makes into objects, each with its part of the JSON Schema."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, PlainSerializer, TypeAdapter, ValidationInfo

from landclass._util.settings import Listed, options_type
from landclass.classifiers import METHODS, MaximumLikelihood
from landclass.config.fields import folder_of
from landclass.corrections import BUILT_IN, make_correction
from landclass.estimators import make_classifier
from landclass.features import KINDS, make_feature
from landclass.spatial import Spatial

Schema = dict[str, Any]
_TEXT = {"type": "string"}


@dataclass(frozen=True)
class _Entry:
    """An annotation: how to make an entry's object, write it back, and describe it to editors."""

    make: Callable[[Any, Path], Any]
    write: Callable[[Any], Any]
    #: Takes pydantic's handler of JSON Schemas.
    describe: Callable[[Any], Schema]

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        def validate(spec: Any, info: ValidationInfo) -> Any:
            return self.make(spec, folder_of(info))

        return handler(Annotated[Any, AfterValidator(validate), PlainSerializer(self.write)])

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Schema:
        return self.describe(handler)


def _options_schema(kind: Any, handler: Any) -> Schema:
    """Let pydantic define the options of a `Settings` class, and refer to that definition."""
    # pydantic spells out the outermost type in place, so ask for the items of a list.
    options: Any = options_type(kind)
    reference = handler(TypeAdapter(list[options]).core_schema)["items"]
    handler.resolve_ref_schema(reference)["additionalProperties"] = False
    return reference


def _classifier_schema(handler: Any) -> Schema:
    estimator = {"type": "object", "properties": {"estimator": _TEXT}, "required": ["estimator"]}
    forms: list[Schema] = [{"enum": list(METHODS)}, estimator]
    for name, kind in METHODS.items():
        reference = _options_schema(kind, handler)
        definition = handler.resolve_ref_schema(reference)
        definition["properties"]["method"] = {"const": name}
        if kind is not MaximumLikelihood:  # the default method
            definition["required"] = ["method"]
        forms.append(reference)
    return {"anyOf": forms}


def _correction_schema(handler: Any) -> Schema:
    built_in = {
        name: {"anyOf": [_options_schema(kind, handler), {"type": ["string", "null"]}]}
        for name, kind in BUILT_IN.items()
    }
    hook_name = {"type": "string", "pattern": ":"}
    hook = {"type": "object", "properties": {"hook": _TEXT, "fit": _TEXT}, "required": ["hook"]}
    with_options = {"type": "object", "properties": built_in, "additionalProperties": False}
    return {"anyOf": [{"enum": list(BUILT_IN)}, hook_name, hook, with_options]}


def _feature_schema(handler: Any) -> Schema:
    kinds = [_options_schema(kind, handler) for kind in KINDS.values()]
    return {"anyOf": [_TEXT, *kinds, {"type": "object", "required": ["ratio"]}]}


def _make_spatial(spec: Any, folder: Path) -> Spatial:
    if not isinstance(spec, dict):
        raise ValueError("should hold keys with values, as in {smooth: 2}.")
    return Spatial.from_options("it", spec)


ClassifierEntry = Annotated[
    Any,
    _Entry(
        make=make_classifier,
        write=lambda method: {"method": method.method, **method.options()},
        describe=_classifier_schema,
    ),
]
CorrectionEntry = Annotated[
    Any,
    _Entry(make=make_correction, write=lambda step: step.spec(), describe=_correction_schema),
]
FeatureEntry = Annotated[
    Any,
    _Entry(
        make=lambda spec, folder: make_feature(spec),
        write=lambda feature: feature.spec(),
        describe=_feature_schema,
    ),
]
SpatialEntry = Annotated[
    Any,
    _Entry(
        make=_make_spatial,
        write=lambda spatial: spatial.options(),
        describe=lambda handler: _options_schema(Spatial, handler),
    ),
]
Corrections = Annotated[list[CorrectionEntry], Listed]
