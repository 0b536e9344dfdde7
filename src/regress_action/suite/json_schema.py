"""A JSON Schema of regress.yml, for editors. The loader has the last word."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from regress_action.suite.loader import Kinds
from regress_action.suite.schema import SuiteSpec
from regress_action.suite.values import Spec

_SCALAR = {"type": ["string", "number", "boolean"]}


class _AsTyped(GenerateJsonSchema):
    """Allows what the loader does: short forms, one item for a list, and any scalar for text."""

    def model_schema(self, schema: Any) -> dict[str, Any]:
        mapping: dict[str, Any] = super().model_schema(schema) | {"patternProperties": {"^x-": {}}}
        mapping["properties"].pop("reference", None)
        has_short_form = schema["cls"].from_short_form.__func__ is not Spec.from_short_form.__func__  # type: ignore[attr-defined]
        return mapping | {"type": ["object", "null", *([*_SCALAR["type"], "array"] * has_short_form)]}

    def list_schema(self, schema: Any) -> dict[str, Any]:
        listed = super().list_schema(schema)
        return {"anyOf": [listed, listed["items"]]}

    def str_schema(self, schema: Any) -> dict[str, Any]:
        return super().str_schema(schema) | _SCALAR

    def float_schema(self, schema: Any) -> dict[str, Any]:
        # Some YAML readers take 1e-4 for text.
        return super().float_schema(schema) | {"type": ["number", "string"]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def suite_schema(registry: Kinds) -> dict[str, Any]:
    kinds = {name: registry[name].spec_type for name in registry.names()}
    models: list[type[Spec]] = [SuiteSpec, *kinds.values()]
    references, top = models_json_schema([(one, "validation") for one in models], schema_generator=_AsTyped)
    definitions = top["$defs"]
    for model in kinds.values():
        definitions[model.__name__].pop("required", None)  # A target's overrides may give them.
    definitions["LoopSpace"]["type"].append("boolean")
    suite: dict[str, Any] = definitions.pop(SuiteSpec.__name__)
    suite["properties"]["cases"]["additionalProperties"] = {
        "allOf": [
            {
                "if": {"properties": {"kind": {"const": name}}, "required": ["kind"] * (name != "command")},
                "then": references[model, "validation"],
            }
            for name, model in kinds.items()
        ]
    }
    dialect = {"$schema": GenerateJsonSchema.schema_dialect}
    return dialect | suite | {"title": "regress.yml", "$defs": definitions}
