"""Checks a person's JSON against the schema of a tool, a question or a graph's input."""

import re
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from console.policy.faults import quoted, schema_fault
from console.policy.json_text import json_fault
from console.protocol.values import as_list


class Problem(NamedTuple):
    text: str
    key: str = ""  # The outermost key that is wrong or missing, if one is.


def validation_error(value: Any, schema: dict[str, Any], *, closed: bool = False) -> str | None:
    problem = find_problem(value, schema, closed=closed)
    return problem.text if problem else None


def find_problem(value: Any, schema: dict[str, Any], *, closed: bool = False) -> Problem | None:
    """Return why the value is invalid, or None. `closed` also refuses keys that the schema does not name."""
    from jsonschema.exceptions import best_match
    from jsonschema.validators import Draft202012Validator, validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    if closed and "properties" in schema:
        schema = {"additionalProperties": False, **schema}
    try:
        # With an empty registry, a `$ref` in a tool's schema cannot make us fetch an address.
        validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
        error = best_match(validator.iter_errors(value))
        return None if error is None else _describe(error)
    except Unresolvable as missing:
        return Problem(_("the schema refers to %(ref)s, which is not part of it") % {"ref": missing.ref})
    except Exception:  # jsonschema does not check the schema, and may raise anything on an invalid one.
        return Problem(_("the schema itself cannot be used"))


def schema_problem(schema: Any) -> str | None:
    """Return why this is no JSON Schema, or None."""
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        return _describe(error).text
    except RecursionError as error:
        return json_fault(error)
    return None


def _describe(error: Any) -> Problem:
    from jsonschema.exceptions import best_match

    keyword, path = str(error.validator), [*error.absolute_path]
    limit = error.validator_value
    if error.context:  # Of `anyOf` or `oneOf`, as for an optional value.
        wrong_types = [one for one in error.context if one.validator == "type" and not one.relative_path]
        ruled_out = {one.relative_schema_path[0] for one in wrong_types}
        if closest := best_match(
            one for one in error.context if one.relative_schema_path[0] not in ruled_out
        ):
            return _describe(closest)
        keyword, limit = "type", [kind for one in wrong_types for kind in as_list(one.validator_value)]
    elif keyword == "required":
        path.append(next(key for key in limit if key not in error.instance))
    elif keyword == "additionalProperties":
        path.append(_unknown_key(error.instance, error.schema))
    where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")
    text = schema_fault(quoted(where) if path else _("it"), keyword, limit)
    return Problem(text, str(path[0]) if path else "")


def _unknown_key(value: Any, schema: Any) -> str:
    names, patterns = schema.get("properties", ()), schema.get("patternProperties", ())
    return next(key for key in value if key not in names and not any(re.search(one, key) for one in patterns))
