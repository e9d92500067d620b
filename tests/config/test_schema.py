"""The published JSON Schema: that it is current, and that it judges configs as the loader does."""

import json

import jsonschema
import pytest
from ruamel.yaml import YAML

from landclass.classifiers import METHODS
from landclass.config import load_config
from landclass.config.json_schema import json_schema
from landclass.errors import InputError
from tests.support import ROOT, load

PUBLISHED = load(ROOT / "docs" / "config.schema.json")
CURRENT = json.loads(json.dumps(json_schema()))
VALIDATORS = [jsonschema.Draft202012Validator(schema) for schema in (PUBLISHED, CURRENT)]
BASE = {"scenes": "a.tif", "training": {"path": "t.gpkg", "field": "label"}}
RULES = {
    *("type", "enum", "default", "required", "pattern", "minLength", "minItems", "maxItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minProperties"),
}


def rules(node, definitions, path=()):
    """Every (path, rule, value), however a version of pydantic nests, names and orders them."""
    if isinstance(node, bool):
        return set() if node else {(path, "forbidden", "")}
    found = set()
    for key, value in node.items():
        if key == "$ref":
            found |= rules(definitions[value.rpartition("/")[2]], definitions, path)
        elif key in ("anyOf", "allOf"):
            for branch in value:
                found |= rules(branch, definitions, path)
        elif key == "properties":
            method = value.get("method", {}).get("const", "")
            for name, part in value.items():
                found |= rules(part, definitions, (*path, method, name))
        elif key in ("items", "additionalProperties"):
            found |= rules(value, definitions, (*path, key))
        elif key == "const":
            found.add((path, "enum", value))
        elif key in RULES:
            items = value if isinstance(value, list) else [value]
            found |= {(path, key, str(item) if isinstance(item, dict) else item) for item in items}
    return found


def test_the_published_schema_is_current():
    assert rules(PUBLISHED, PUBLISHED["$defs"]) == rules(CURRENT, CURRENT["$defs"])


@pytest.mark.parametrize(("key", "value"), [("maximum", 7), ("type", "string"), ("default", 3)])
def test_the_comparison_notices_a_changed_rule(key, value):
    changed = json.loads(json.dumps(CURRENT))
    changed["$defs"]["Spatial"]["properties"]["majority"][key] = value
    assert rules(changed, changed["$defs"]) != rules(CURRENT, CURRENT["$defs"])


@pytest.mark.parametrize(
    "keys",
    [
        *({"classifier": {"method": method}} for method in METHODS),
        {"classifier": {"reject": 0.01, "priors": {"water": 2}}},
        {"classifier": {"method": "neural_network", "hidden": 8}},
        {"classifier": {"estimator": "sklearn.svm:SVC", "C": 3}},
        {"scenes": ["a.tif", {"path": "b.tif", "name": 2020, "gcps": "b.points"}]},
        {"scenes": {"stack": {"may": "a.tif", "sep": {"path": "b.tif", "register": "may"}}}},
        {"classes": {"water": 5, "sand": "yellow", "crop": {"color": "green"}, "road": None}},
        {"mask": "none", "aoi": "area.gpkg", "output": "maps"},
        {"mask": [{"band": "qa", "bits": 3}, "clouds.tif"]},
        {"features": ["ndvi", {"pca": 3}, {"texture": "std", "band": "nir"}]},
        {"corrections": ["dos1", {"scale": {"gain": 2}}]},
        {"compute": {"chunk": "auto", "workers": 2}, "spatial": {"smooth": 1.5, "sieve": 4}},
        {"spatial": {"sieve": "0.5 ha"}},
    ],
    ids=str,
)
def test_a_good_config_passes_the_schema_and_the_loader(keys):
    load_config(BASE | keys)
    for validator in VALIDATORS:
        validator.validate(BASE | keys)


@pytest.mark.parametrize(
    "keys",
    [
        {"trainig": {}},
        {"scenes": []},
        {"classifier": "forest"},
        {"classifier": {"method": "box", "k": 1}},
        {"classifier": {"method": "box", "coverage": 2}},
        {"classifier": {"trees": 10}},
        {"classifier": {"reject": 1}},
        {"classifier": {"subclasses": 33}},
        {"classifier": {"estimator": 3}},
        {"spatial": {"smooth": "x"}},
        {"spatial": {"sieve": 10_001}},
        {"spatial": {"sieve": "2 acres"}},
        {"corrections": "dos2"},
        {"corrections": {"dos2": {}}},
        {"corrections": {"dos1": {"colour": 1}}},
        {"features": []},
        {"features": {"pca": 0}},
        {"compute": {"workers": 0}},
        {"compute": {"chunk": "large"}},
        {"mask": {"band": "qa", "bits": 24}},
        {"test": {"path": "t.gpkg", "field": "label", "design": "systematic"}},
    ],
    ids=str,
)
def test_a_bad_config_fails_the_schema_and_the_loader(keys):
    with pytest.raises(InputError):
        load_config(BASE | keys)
    assert not any(validator.is_valid(BASE | keys) for validator in VALIDATORS)


@pytest.mark.parametrize("path", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda p: p.name)
def test_the_shipped_configs_pass(path):
    for validator in VALIDATORS:
        validator.validate(YAML(typ="safe").load(path))
