"""The config's JSON Schema, with the short forms that the validators allow."""

import dataclasses
from typing import Any, cast

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from landclass.classifiers import METHODS, MaximumLikelihood
from landclass.config.schema import Config
from landclass.corrections import BUILT_IN
from landclass.features import KINDS
from landclass.spatial import Spatial

_TEXT = {"type": "string"}
# By the name of the function that reads the short form
_ALSO = {
    "as_text": ["number", "boolean"],
    "_alone": ["string"],
    "_mask_entry": ["string"],
    "_class_entry": ["string", "integer", "null"],
}


class _WithShortForms(GenerateJsonSchema):
    def function_before_schema(self, schema: Any) -> Any:
        full, name = super().function_before_schema(schema), schema["function"]["function"].__name__
        if name == "_expand":
            full["items"] = {"anyOf": [full["items"], _TEXT]}
        if name in ("as_list", "_expand"):
            return {"anyOf": [full, full["items"]]}
        if name == "_no_auto":
            return {"anyOf": [full, {"const": "auto"}]}
        return {"anyOf": [full, {"type": _ALSO[name]}]} if name in _ALSO else full

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _options(kind: Any, **more: Any) -> dict[str, Any]:
    fields = {
        field.name: TypeAdapter(cast(Any, field.type)).json_schema(schema_generator=_WithShortForms)
        for field in dataclasses.fields(kind)
    }
    return {"type": "object", "properties": more | fields, "additionalProperties": False}


def json_schema() -> dict[str, Any]:
    schema = Config.model_json_schema(schema_generator=_WithShortForms)
    classifiers = [
        _options(kind, method={"const": name})
        | {"required": ["method"] * (kind is not MaximumLikelihood)}
        for name, kind in METHODS.items()
    ]
    built_in = {
        name: {"anyOf": [_options(kind), {"type": ["string", "null"]}]}
        for name, kind in BUILT_IN.items()
    }
    features = [_options(kind) | {"required": [key]} for key, kind in KINDS.items()]
    definitions = schema["$defs"]
    definitions |= {
        "classifier": {"anyOf": [{"enum": list(METHODS)}, *classifiers]},
        "spatial": _options(Spatial),
        "correction": {
            "anyOf": [
                {"enum": list(BUILT_IN)},
                {"type": "string", "pattern": ":"},
                {"type": "object", "properties": built_in | {"hook": _TEXT, "fit": _TEXT}},
            ]
        },
        "feature": {"anyOf": [_TEXT, *features, {"type": "object", "required": ["ratio"]}]},
    }
    for section in schema, *definitions.values():
        keys = section.get("properties", {})
        for key in keys.keys() & {"classifier", "spatial"}:
            keys[key] = {"$ref": f"#/$defs/{key}"}
        for key in keys.keys() & {"corrections", "features"}:
            one = {"$ref": f"#/$defs/{key[:-1]}"}
            keys[key] = {"anyOf": [{"type": "array", "items": one}, one]}
        if "colour" in keys:
            keys["color"] = keys["colour"]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "landclass config",
    }
