"""The config's JSON Schema, for editors. Each annotation describes its own short forms."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from landclass.config.schema import Config

# pydantic leaves a limit that follows a validator under its own name, which no editor knows.
_LIMITS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}


def _with_standard_limits(node: Any) -> Any:
    if isinstance(node, list):
        return [_with_standard_limits(item) for item in node]
    if isinstance(node, dict):
        return {_LIMITS.get(key, key): _with_standard_limits(item) for key, item in node.items()}
    return node


class _WithoutFieldTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    """Return the JSON Schema of a config, as docs/config.schema.json holds it."""
    schema = Config.model_json_schema(schema_generator=_WithoutFieldTitles)
    schema = _with_standard_limits(schema)
    class_keys = schema["$defs"]["ClassConfig"]["properties"]
    class_keys["color"] = class_keys["colour"]
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema, "title": "landclass config"}
