"""Parses and validates an evaluation case from a form, a request body or a row of a file."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from console.config.schema.sections import whole_number
from console.policy import limits
from console.policy.json_text import json_fault
from console.policy.schemas import schema_problem
from console.protocol.values import as_list, sanitize_value

MAX_CASES = 1000  # In a set.
Outcome = Literal["succeeded", "handed_over", "gave_up"]

_TOOL = re.compile(r"[\s,;|，；、]*([^\s,;|，；、{}\[\]]+)\s*")
_DECODER = json.JSONDecoder()
_ALIASES = {
    "input": ("request", "question", "prompt", "message", "query", "输入", "问题"),
    "name": ("title", "case", "名称"),
    "user": ("end_user",),
    "intent": ("expected_intent", "意图"),
    "contains": ("answer_contains", "包含"),
    "json_schema": ("schema",),
    "tools_called": ("tools", "expected_tools"),
    "model_labelled": ("model_labeled",),
}
_KEY_BY_ALIAS = {other: name for name, others in _ALIASES.items() for other in others}
_IGNORED_HEADINGS = (
    "id",
    "note",
    "notes",
    "comment",
    "comments",
    "remarks",
    "description",
    "language",
    "tags",
    "备注",
)
_FIELD = re.compile(r"\s*fields?\s*[.:]\s*(\S.*?)\s*", re.IGNORECASE)


class BadCase(Exception):
    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


def _from_json(value: Any) -> Any:
    """Parse text as JSON: a CSV cell holds as text what JSON Lines holds as a value."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"is not valid JSON: {json_fault(error)}") from error


def _parse_texts(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith('["'):
        value = _from_json(value)
    parts = re.split(r"[\n|]", value) if isinstance(value, str) else value
    texts = (str(part) if type(part) in (int, float) else part for part in as_list(parts))
    return [text.strip() if isinstance(text, str) else text for text in texts if str(text).strip()]


def _parse_tools(value: Any) -> Any:
    """Accept `lookup, refund {"amount": 10}`, or a list of such texts or of `{name, args}`."""
    if isinstance(value, list):
        return [tool for item in value for tool in (_parse_tools(item) if isinstance(item, str) else [item])]
    if not isinstance(value, str):
        return [value]
    if value.lstrip().startswith("["):
        return _parse_tools(_from_json(value))
    tools, at, text = [], 0, value.rstrip(" \n,;|，；、")
    while at < len(text):
        if not (name := _TOOL.match(text, at)):
            raise ValueError('should be names of tools, as in: lookup_order, refund {"amount": 10}')
        args: Any = {}
        at = name.end()
        if text.startswith("{", at):
            try:
                args, at = _DECODER.raw_decode(text, at)
            except (ValueError, RecursionError) as error:
                cause = f"has arguments for {name[1][:60]} that are not valid JSON: {json_fault(error)}"
                raise ValueError(cause) from error
        tools.append({"name": name[1], "args": args})
    return tools


def _parse_schema(value: Any) -> Any:
    if problem := schema_problem(schema := _from_json(value)):
        raise ValueError(f"is not a JSON Schema: {problem}")
    return schema


def _parse_whole_number(value: Any) -> Any:
    """Accept 2000.0, which a data frame writes in a column that has missing values."""
    return whole_number(str(value).removesuffix(".0"))


def _normalize_word(value: Any) -> Any:
    return re.sub(r"[\s-]+", "_", value.strip().lower()) if isinstance(value, str) else value


class _StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class ToolUse(_StrictModel):
    name: Annotated[str, Field(min_length=1, max_length=200)]
    args: dict[str, Any] = {}  # Only these are compared. The call may have others too.

    def __str__(self) -> str:
        return f"{self.name} {json.dumps(self.args, ensure_ascii=False)}" if self.args else self.name


_Tools = Annotated[list[ToolUse], Field(max_length=50), BeforeValidator(_parse_tools)]
_Settings = Annotated[dict[str, Any], BeforeValidator(_from_json)]
_Limit = Annotated[int, Field(ge=0, lt=2**31), BeforeValidator(_parse_whole_number)]


class Checks(_StrictModel):
    outcome: Annotated[Outcome, BeforeValidator(_normalize_word)] = "succeeded"
    intent: Annotated[str, Field(max_length=200)] = ""
    fields: Annotated[dict[str, Any], BeforeValidator(_from_json)] = {}
    contains: Annotated[list[str], Field(max_length=50), BeforeValidator(_parse_texts)] = []
    json_schema: Annotated[dict[str, Any], BeforeValidator(_parse_schema)] | None = None
    tools_called: _Tools = []
    tools_not_called: _Tools = []
    max_model_calls: _Limit | None = None
    max_tokens: _Limit | None = None
    max_cost: Annotated[float, Field(ge=0)] | None = None
    max_seconds: Annotated[float, Field(ge=0)] | None = None
    judge: Annotated[str, Field(max_length=5000)] = ""

    @model_validator(mode="after")
    def _check_tools_consistent(self) -> "Checks":
        if both := [tool for tool in self.tools_called if tool in self.tools_not_called]:
            raise ValueError(f"{both[0].name} cannot be both called and not called")
        return self


class CaseSpec(Checks):
    input: Any
    name: Annotated[str, Field(max_length=200)] = ""
    history: Annotated[list[dict[str, Any]], BeforeValidator(_from_json)] = []
    user: str = ""
    context: _Settings = {}
    config: _Settings = {}
    metadata: _Settings = {}
    model_labelled: bool = False

    @property
    def checks(self) -> dict[str, Any]:
        return self.model_dump(include=set(Checks.model_fields), exclude_defaults=True)

    @property
    def input_candidates(self) -> list[Any]:
        """Possible meanings of the input, likeliest first. JSON text may be a graph's input or a message."""
        if type(self.input) in (int, float):
            return [str(self.input)]
        if isinstance(self.input, str) and self.input.startswith(("{", "[")):
            with suppress(ValueError, BadCase):
                value = sanitize_value(_require_storable(_from_json(self.input)))
                return [value] if isinstance(value, dict) and "messages" in value else [value, self.input]
        return [self.input]


def key_for_heading(heading: str) -> str | None:
    """Return the case key for a heading: "" for an ignored column, and None for an unknown one."""
    if field := _FIELD.fullmatch(heading):
        return f"fields.{field[1]}"
    word = _normalize_word(heading)
    word = _KEY_BY_ALIAS.get(word, word)
    return word if word in CaseSpec.model_fields else "" if word in _IGNORED_HEADINGS else None


def unknown_key_error(heading: str) -> BadCase:
    known = ", ".join(["input", *(key for key in CaseSpec.model_fields if key != "input")])
    return BadCase(f"“{heading[:60]}” is not known. A case has: {known}, fields.NAME, notes.")


def parse_case(given: Mapping[str, Any]) -> CaseSpec:
    """Validate one case. An empty value means that the check is not made."""
    values: dict[str, Any] = {}
    for heading, value in given.items():
        if (key := key_for_heading(heading)) is None:
            raise unknown_key_error(heading)
        value = value.strip() if isinstance(value, str) else value
        if key and value not in ("", None):
            if key in values:
                raise BadCase(f"{key}: is given twice", key)
            values[key] = value
    if "input" not in values:
        raise BadCase("input: is empty", "input")
    fields = {key[7:]: values.pop(key) for key in list(values) if key.startswith("fields.")}
    try:
        case = CaseSpec.model_validate(sanitize_value(_require_storable(values)))
    except ValidationError as error:
        first = error.errors()[0]
        field, cause = str(next(iter(first["loc"]), "")), first["msg"]
        cause = cause.removeprefix("Input ").removeprefix("Value error, ")
        found = f" (found “{first['input'][:60]}”)" if isinstance(first["input"], str) else ""
        raise BadCase(f"{field}: {cause}{found}" if field else cause, field or None) from error
    case.fields = case.fields | _require_storable(fields)
    # Check again, since validation has parsed the JSON inside text values.
    return case.model_copy(update=sanitize_value(_require_storable(dict(case))))


def _require_storable(value: Any, depth: int = limits.JSON_DEPTH) -> Any:
    """Return the value, or raise `BadCase` if the database or a checkpoint cannot store it."""
    if depth == 0:
        raise BadCase(f"is nested deeper than the limit of {limits.JSON_DEPTH} levels")
    if (isinstance(value, float) and value - value != 0) or (
        isinstance(value, int) and value not in limits.JSON_INTEGERS
    ):
        raise BadCase("holds a number that is not finite, or does not fit in 64 bits")
    inside = value.args if isinstance(value, ToolUse) else value
    for item in inside.values() if isinstance(inside, dict) else inside if isinstance(inside, list) else ():
        _require_storable(item, depth - 1)
    return value
