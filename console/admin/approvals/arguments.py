"""The form in which a person edits a call's arguments, made from the tool's JSON schema."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from console.admin.action_forms import ActionForm, parse_json
from console.policy.faults import quoted
from console.policy.invisible import escape_invisible
from console.protocol.values import as_list

ABSENT: Any = object()
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}


@dataclass(frozen=True)
class Argument:
    field: str  # Named by position: an argument's own name could clash with the form's other fields.
    name: str
    value: Any
    required: bool
    types: list[str]
    choices: list[Any]
    description: str
    default: Any  # ABSENT if there is no known default.

    @property
    def kind(self) -> str:
        """`choice`, `text`, `number` or `json`. A value that violates its schema is edited as JSON."""
        if self.choices:
            return "choice"
        if self.value is ABSENT or self.value is None:
            allowed = [name for name in self.types if name != "null"]
            json_type = allowed[0] if len(allowed) == 1 else None
        else:
            json_type = _JSON_TYPES.get(type(self.value))
        if json_type == "string" and (not self.types or "string" in self.types):
            return "text"
        if json_type in ("integer", "number") and (not self.types or {"integer", "number"} & set(self.types)):
            return "number"
        return "json"

    @property
    def text(self) -> str:
        """The value as its form field shows it, with line breaks normalized as a browser does."""
        if self.value is ABSENT or (self.value is None and self.kind != "json"):
            return ""
        if self.kind == "text":
            return self.value.replace("\r\n", "\n").replace("\r", "\n")
        return escape_invisible(
            json.dumps(self.value, ensure_ascii=False, indent=2 if self.kind == "json" else None)
        )

    @property
    def default_if_empty(self) -> list[Any]:
        """`[default]` if an empty field gets the default, else `[]`. An emptied text stays ""."""
        uses_default = self.kind != "text" or self.value is ABSENT
        return (
            [self.default] if uses_default and self.default is not ABSENT and self.value is not None else []
        )

    @property
    def rows(self) -> int:
        return min(12, self.text.count("\n") + len(self.text) // 70 + 1)

    @property
    def options(self) -> list[tuple[str, str]]:
        """Each choice as JSON, with its label. The current value is included even if the schema lacks it."""
        options = {json.dumps(choice, ensure_ascii=False): choice for choice in self.choices}
        labels = {text: choice if isinstance(choice, str) else text for text, choice in options.items()}
        if not self.required or "null" in self.types:
            labels = {"": "", **labels}
        return list((labels if self.text in labels else {self.text: self.text, **labels}).items())

    def read(self, text: str) -> Any:
        if text == self.text:
            return self.value
        if self.kind == "text":
            return text
        if not text.strip():
            return None if self.required and "null" in self.types else ABSENT
        if self.kind != "number":
            return parse_json(text, subject=quoted(self.name))
        with suppress(ValueError):
            return int(text)
        with suppress(ValueError):
            if math.isfinite(number := float(text)):
                return number
        if "integer" in self.types and "number" not in self.types:
            raise ValidationError(_("%(name)s must be a whole number.") % {"name": quoted(self.name)})
        raise ValidationError(_("%(name)s must be a number, such as 12.5.") % {"name": quoted(self.name)})


def build_arguments(args: dict[str, Any], schema: dict[str, Any]) -> list[Argument]:
    """List the arguments, required ones first in the tool's order: jsonb keeps list order, not key order."""
    properties, required = schema.get("properties", {}), schema.get("required", [])
    result = []
    for position, name in enumerate(dict.fromkeys([*required, *args, *properties])):
        parts = _alternatives(properties.get(name), schema)
        result.append(
            Argument(
                field=f"argument-{position}",
                name=name,
                value=args.get(name, ABSENT),
                required=name in required,
                types=schema_types(properties.get(name), schema),
                choices=_choices(parts),
                description=next((part["description"] for part in parts if "description" in part), ""),
                default=next((part["default"] for part in parts[:1] if "default" in part), ABSENT),
            )
        )
    return result


class ArgumentField(forms.Field):
    """An argument that is not sent keeps its value."""

    def __init__(self, argument: Argument) -> None:
        super().__init__(required=False)
        self.argument = argument

    def to_python(self, value: str | None) -> Any:
        return self.argument.value if value is None else self.argument.read(value.replace("\r\n", "\n"))


def read_posted_arguments(
    args: dict[str, Any], schema: dict[str, Any], data: Mapping[str, Any]
) -> dict[str, Any]:
    arguments, form = build_arguments(args, schema), ActionForm(data)
    form.fields = {argument.field: ArgumentField(argument) for argument in arguments}
    cleaned = form.validated()
    values = {argument.name: cleaned[argument.field] for argument in arguments}
    return {name: value for name, value in values.items() if value is not ABSENT}


def schema_types(part: Any, root: dict[str, Any]) -> list[str]:
    declared = [one["type"] for one in _alternatives(part, root) if "type" in one]
    return list(dict.fromkeys(name for one in declared for name in as_list(one)))


def _choices(parts: list[dict[str, Any]]) -> list[Any]:
    """Return the allowed values if the schema enumerates them all, else an empty list."""
    choices = []
    for part in parts:
        if "enum" in part or part.get("type") == "boolean":
            choices += part.get("enum", [True, False])
        elif part.get("type", "null") != "null":
            return []
    return [choice for choice in choices if choice is not None]


def _alternatives(part: Any, root: dict[str, Any], depth: int = 4) -> list[dict[str, Any]]:
    """Flatten a schema and its `$ref`, `anyOf` and `oneOf`, which pydantic uses for enums and optionals."""
    if not isinstance(part, dict) or depth == 0:
        return []
    referred = root.get("$defs", {}).get(str(part.get("$ref")).removeprefix("#/$defs/"))
    inner = [referred, *part.get("anyOf", []), *part.get("oneOf", [])]
    return [part, *(one for each in inner for one in _alternatives(each, root, depth - 1))]
