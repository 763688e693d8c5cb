"""Checks a person's JSON against the schema of a tool, a question or a graph's input."""

from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable


def validation_error(value: Any, schema: dict[str, Any], *, closed: bool = False) -> str | None:
    """Return why the value is invalid, or None. `closed` also refuses keys that the schema does not name."""
    if closed and "properties" in schema:
        schema = {"additionalProperties": False, **schema}
    try:
        # With an empty registry, a `$ref` in a tool's schema cannot make us fetch an address.
        validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
        error = best_match(validator.iter_errors(value))
    except Unresolvable as missing:
        return f"the schema refers to {missing.ref}, which is not part of it"
    except Exception:  # jsonschema does not check the schema, and may raise anything on an invalid one.
        return "the schema itself cannot be used"
    if error is None:
        return None
    where = ".".join(map(str, error.absolute_path))
    return f"{where}: {error.message[:300]}" if where else error.message[:300]
