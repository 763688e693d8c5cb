"""Words for what jsonschema and pydantic find wrong with a value.

Each is a clause about `name`. None quotes the value, which may be long or hold a secret.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext_lazy, pgettext_lazy

from console.protocol.values import as_list

_MAX_CHOICES = 20
_TYPES = {
    "string": pgettext_lazy("type of a value", "text"),
    "integer": gettext_lazy("a whole number"),
    "number": gettext_lazy("a number"),
    "boolean": gettext_lazy("true or false"),
    "array": gettext_lazy("a list"),
    "object": gettext_lazy("a JSON object"),
    "null": "null",
}
_BOUNDS = {
    "minimum": gettext_lazy("%(name)s must be at least %(limit)s"),
    "maximum": gettext_lazy("%(name)s must be at most %(limit)s"),
    "exclusiveMinimum": gettext_lazy("%(name)s must be more than %(limit)s"),
    "exclusiveMaximum": gettext_lazy("%(name)s must be less than %(limit)s"),
    "multipleOf": gettext_lazy("%(name)s must be a multiple of %(limit)s"),
    "pattern": gettext_lazy("%(name)s must match the pattern %(limit)s"),
    "minLength": ngettext_lazy(
        "%(name)s needs at least %(limit)s character", "%(name)s needs at least %(limit)s characters", "limit"
    ),
    "maxLength": ngettext_lazy(
        "%(name)s may have at most %(limit)s character",
        "%(name)s may have at most %(limit)s characters",
        "limit",
    ),
    "minItems": ngettext_lazy(
        "%(name)s needs at least %(limit)s item", "%(name)s needs at least %(limit)s items", "limit"
    ),
    "maxItems": ngettext_lazy(
        "%(name)s may have at most %(limit)s item", "%(name)s may have at most %(limit)s items", "limit"
    ),
    "uniqueItems": gettext_lazy("%(name)s has the same item twice"),
    "required": gettext_lazy("%(name)s is missing"),
    "additionalProperties": gettext_lazy("%(name)s is not known"),
}
_BOUNDS |= {"minProperties": _BOUNDS["minItems"], "maxProperties": _BOUNDS["maxItems"]}

# Pydantic's type of error, and the keyword of JSON Schema that means the same.
_KEYWORDS = {
    "greater_than_equal": "minimum",
    "less_than_equal": "maximum",
    "greater_than": "exclusiveMinimum",
    "less_than": "exclusiveMaximum",
    "string_too_short": "minLength",
    "string_too_long": "maxLength",
    "too_short": "minItems",
    "too_long": "maxItems",
    "missing": "required",
    "extra_forbidden": "additionalProperties",
}
_TYPE_BY_FIRST_WORD = {
    "int": "integer",
    "whole": "integer",
    "float": "number",
    "finite": "number",
    "bool": "boolean",
    "string": "string",
    "list": "array",
    "dict": "object",
    "model": "object",
}


def schema_fault(name: str, keyword: str, limit: Any = None) -> str:
    """`keyword` is JSON Schema's, and `limit` is its value in the schema."""
    if keyword == "type":
        kinds = _(" or ").join(str(_TYPES.get(kind, kind)) for kind in dict.fromkeys(as_list(limit)))
        return _("%(name)s must be %(what)s") % {"name": name, "what": kinds}
    if keyword == "const" or (keyword == "enum" and len(limit) == 1):
        only = [limit] if keyword == "const" else limit
        return _("%(name)s must be %(what)s") % {"name": name, "what": _choices(only)}
    if keyword == "enum":
        return _("%(name)s must be one of %(choices)s") % {"name": name, "choices": _choices(limit)}
    if keyword in _BOUNDS:
        return _BOUNDS[keyword] % {"name": name, "limit": limit[:200] if isinstance(limit, str) else limit}
    return _("%(name)s is not in a form that is allowed") % {"name": name}


def model_fault(name: str, error: Mapping[str, Any]) -> str | None:
    """Word one of pydantic's errors, or return None if a validator of our own has worded it."""
    if keyword := _KEYWORDS.get(error["type"]):
        context = error.get("ctx", {})
        limit = next(
            (context[key] for key in ("ge", "le", "gt", "lt", "min_length", "max_length") if key in context),
            0,
        )
        return schema_fault(name, keyword, int(limit) if limit == int(limit) else limit)
    kind = _TYPE_BY_FIRST_WORD.get(error["type"].partition("_")[0])
    return kind and schema_fault(name, "type", kind)


def quoted(name: Any) -> str:
    return f"“{str(name)[:200]}”"


def _choices(values: Iterable[Any]) -> str:
    texts = [quoted(one) if isinstance(one, str) else json.dumps(one)[:200] for one in values]
    return ", ".join(texts[:_MAX_CHOICES] + ["…"] * (len(texts) > _MAX_CHOICES))
