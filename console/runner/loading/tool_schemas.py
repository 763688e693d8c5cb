"""A tool's JSON schema, with the defaults that pydantic leaves out of it: those of a `default_factory`."""

import inspect
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from ...protocol.keys import DEFAULT_FACTORY_KEY
from ...protocol.values import to_masked_json

_BUILT_IN = (list, dict, set, frozenset, tuple, str, int, float, bool, OrderedDict)

# Each factory whose value is in a schema, with that value.
FactoryValues = list[tuple[Callable[[], Any], Any]]


def schema_of(model: Any, made: FactoryValues) -> dict[str, Any]:
    """Adds to `made` the factories that it calls."""
    if not issubclass(model, BaseModel):
        return model.schema()  # A model of pydantic 1.

    class WithFactories(GenerateJsonSchema):
        def default_schema(self, schema: Any) -> dict[str, Any]:
            if (factory := schema.get("default_factory")) is None:
                return super().default_schema(schema)
            if not schema.get("default_factory_takes_data") and _is_constant(factory):
                made.append((factory, to_masked_json(value := factory())))
                schema = {**schema, "default": value}
            name = getattr(factory, "__name__", type(factory).__name__)
            return super().default_schema(schema) | {DEFAULT_FACTORY_KEY: name}

    return model.model_json_schema(schema_generator=WithFactories)


def factory_values_unchanged(made: FactoryValues) -> bool:
    """A factory may copy a module's setting, which the module can change."""
    return all(to_masked_json(factory()) == value for factory, value in made)


def _is_constant(factory: Any, depth: int = 5) -> bool:
    """Whether it only puts data together. Calling it twice would not tell: a date is the same all day."""
    if depth == 0:
        return False
    if isinstance(factory, type):
        if issubclass(factory, BaseModel):
            inner: list[Any] = [field.default_factory for field in factory.model_fields.values()]
        elif is_dataclass(factory):
            inner = [field.default_factory for field in fields(factory)]
        else:
            return factory in _BUILT_IN
        return all(each in (None, MISSING) or _is_constant(each, depth - 1) for each in inner)
    if inspect.isbuiltin(factory):
        return factory.__name__ == "copy" and _is_data(factory.__self__)
    if not inspect.isfunction(factory) or any(map(inspect.iscode, factory.__code__.co_consts)):
        return False
    uses = inspect.getclosurevars(factory)
    values = [*uses.nonlocals.values(), *uses.globals.values(), *uses.builtins.values()]
    values += [*(factory.__defaults__ or ()), *(factory.__kwdefaults__ or {}).values()]
    # `unbound` holds the names of attributes and imports.
    return uses.unbound <= {"copy"} and all(_is_data(one) or _is_constant(one, depth - 1) for one in values)


def _is_data(value: Any) -> bool:
    if type(value) in (list, tuple, set, frozenset, dict):
        return all(map(_is_data, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, str | int | float)
