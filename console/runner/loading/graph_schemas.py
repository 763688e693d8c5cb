"""The JSON schemas of a graph's input and of its context."""

import inspect
import weakref
from typing import Any

from langgraph.pregel import Pregel
from pydantic import BaseModel

from ...protocol.type_hints import hinted_properties
from ...protocol.values import to_masked_json

_input_schemas: weakref.WeakKeyDictionary[type, dict[str, Any]] = weakref.WeakKeyDictionary()


def input_schema(graph: Pregel) -> dict[str, Any]:
    """Lenient where LangGraph is: a TypedDict's keys are all optional, and messages take many forms."""
    declared = getattr(getattr(graph, "builder", None), "input_schema", None)
    if not (isinstance(declared, type) and issubclass(declared, dict)):
        return _input_schema(graph, declared)
    if declared not in _input_schemas:  # Graphs share their state's class, and messages are slow to describe.
        _input_schemas[declared] = _input_schema(graph, declared)
    return _input_schemas[declared]


def _input_schema(graph: Pregel, declared: Any) -> dict[str, Any]:
    try:
        schema = to_masked_json(graph.get_input_jsonschema())
    except Exception:  # A type that JSON cannot describe; the keys can still be checked.
        schema = {
            "type": "object",
            "properties": hinted_properties(declared, getattr(declared, "__annotations__", ())),
        }
    if not schema.get("properties"):
        return {"type": schema["type"]} if schema.get("type") in ("array", "string") else {}
    if isinstance(declared, type) and issubclass(declared, dict):
        schema.pop("required", None)
    if "messages" in schema["properties"]:
        schema["properties"]["messages"] = {}
    if "$ref" not in str(schema["properties"]):
        schema.pop("$defs", None)
    return schema


def context_schema(graph: Pregel) -> dict[str, Any]:
    if graph.context_schema is None:
        return {}
    try:
        schema = to_masked_json(graph.get_context_jsonschema() or {})
    except Exception:  # A type that JSON cannot describe; the keys can still be offered.
        return {
            "type": "object",
            "properties": hinted_properties(graph.context_schema, context_fields(graph.context_schema)),
        }
    if issubclass(graph.context_schema, dict):  # LangGraph does not check a TypedDict.
        schema.pop("required", None)
    return schema


def context_fields(schema: Any) -> list[str]:
    classes = reversed(getattr(schema, "__mro__", ()))
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        return list(schema.model_fields)
    return list({name: None for cls in classes for name in inspect.get_annotations(cls)})
