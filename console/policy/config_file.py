"""The file that `apply` reads (docs/apply.md). A new key is a new field on one of these models."""

import re
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from console.policy import yaml_tree
from console.policy.levels import Risk
from console.policy.yaml_tree import BadFile

_MOST_ERRORS = 20


def _whole(value: Any) -> Any:
    # Left to pydantic, 30.000 would be thirty; much of the world means thirty thousand by it.
    if not re.fullmatch(r"\s*[+-]?\d[\d_]*\s*", str(value)):
        raise PydanticCustomError("whole", "Input should be a whole number in plain digits, such as 30000")
    return value


Whole = Annotated[int, Field(ge=0, le=2**31 - 1), BeforeValidator(_whole)]
RiskName = Annotated[Risk, BeforeValidator(lambda text: text.lower() if isinstance(text, str) else text)]
Name = Annotated[str, Field(min_length=1, max_length=200)]


def _or_empty(value: Any) -> Any:
    """A heading with nothing under it mentions nothing."""
    return {} if value is None else value


class Section(BaseModel):
    """Defaults are never applied: only `given()` keys count, so the rest is left as it is."""

    model_config = ConfigDict(frozen=True)
    not_supported: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def expand(cls, value: Any) -> Any:
        """Turns a short form into the mapping that it stands for."""
        return _or_empty(value)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, value: Any) -> Any:
        value = cls.expand(value)
        keys = {"keys": ", ".join(cls.model_fields)}
        if not isinstance(value, dict):
            raise PydanticCustomError("section", "Input should be a mapping with any of: {keys}", keys)
        for key in sorted(value, key=lambda key: key not in cls.not_supported):
            if key in cls.not_supported:
                raise PydanticCustomError("key", "not supported by this version", {"key": key})
            if key not in cls.model_fields:
                raise PydanticCustomError(
                    "key", "unknown key; the keys here are: {keys}", keys | {"key": key}
                )
        return value

    def given(self, *, without: set[str] | None = None) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True, exclude=without)


class Budget(Section):
    model_calls: Whole = 0
    tokens: Whole = 0
    steps: Whole = 0


class Rule(Section):
    risk: RiskName | None = None
    timeout: Annotated[float, Field(ge=0.01, le=86_400, allow_inf_nan=False)] | None = None
    idempotent: bool = False

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"risk": value} if isinstance(value, str) else value


Rules = Annotated[dict[Name, Rule], BeforeValidator(_or_empty)]


class AgentConfig(Section):
    not_supported = ("prompt", "mcp_servers")

    description: str | None = None
    budget: Budget = Budget()
    approval_expiry: Annotated[Whole, Field(ge=1)] | None = None
    tools: Rules = {}
    nodes: Rules = {}


class ConfigFile(Section):
    not_supported = ("mcp_servers",)

    agents: Annotated[dict[Name, AgentConfig], BeforeValidator(_or_empty)] = {}


def parse(content: bytes) -> ConfigFile:
    """Raises `BadFile`, with a line for each fault."""
    try:
        return _validate(yaml_tree.read(content))
    except BadFile as error:
        # Text copied from a web page has them, and no editor shows them.
        before, found, _ = content.partition("\N{NO-BREAK SPACE}".encode())
        if not found:
            raise
        line = before.count(b"\n") + 1
        raise BadFile(
            f"{error}\nline {line}: has a no-break space, which YAML does not take as a space"
        ) from error


def _validate(tree: yaml_tree.Tree) -> ConfigFile:
    try:
        return ConfigFile.model_validate(tree.value)
    except ValidationError as error:
        faults = [_describe(tree, fault) for fault in error.errors()[:_MOST_ERRORS]]
        raise BadFile("\n".join(faults)) from error


def _describe(tree: yaml_tree.Tree, fault: ErrorDetails) -> str:
    if fault["type"] == "key":
        return f"{tree.place((*fault['loc'], fault['ctx']['key']))}: {fault['msg']}"
    match fault["input"]:
        case str(text):
            found = repr(text[:60])
        case None:
            found = "nothing"
        case other:
            found = "a list" if isinstance(other, list) else "a mapping"
    return f"{tree.place(fault['loc'])}: {fault['msg'].removeprefix('Input ')} (found {found})"
