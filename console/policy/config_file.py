"""The file that `apply` reads (docs/apply.md). A new key is a new field on one of these models."""

import re
from decimal import Decimal
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from console.policy import yaml_tree
from console.policy.budgets import PRESETS
from console.policy.levels import Risk
from console.policy.yaml_tree import BadFile

_MOST_ERRORS = 20


def _whole(value: Any) -> Any:
    # Left to pydantic, 30.000 would be thirty; much of the world means thirty thousand by it.
    if not re.fullmatch(r"\s*[+-]?\d[\d_]*\s*", str(value)):
        raise PydanticCustomError("whole", "Input should be a whole number in plain digits, such as 30000")
    return value


def _reference(value: Any) -> Any:
    if not (found := re.fullmatch(r"env:\s*([A-Za-z_]\w*)", str(value), re.ASCII)):
        raise PydanticCustomError(
            "reference", "Input should name a variable, as in env:MY_API_KEY; type a key itself in the admin"
        )
    return found[1]


_ANY_CASE = BeforeValidator(lambda text: text.lower() if isinstance(text, str) else text)

Whole = Annotated[int, Field(ge=0, le=2**31 - 1), BeforeValidator(_whole)]
Count = Annotated[Whole, Field(ge=1)]
Seconds = Annotated[float, Field(ge=0.01, le=86_400, allow_inf_nan=False)]
Dollars = Annotated[Decimal, Field(ge=0, lt=10**8, decimal_places=6)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
KeyVariable = Annotated[str, BeforeValidator(_reference)]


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
        return self.model_dump(exclude_unset=True, exclude=without)


class Removable(Section):
    """Removed by a word, not by `null`, which is also what commenting out its lines leaves."""

    remove: bool = False

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"remove": True} if str(value).lower() == "remove" else _or_empty(value)

    def given(self, *, without: set[str] | None = None) -> dict[str, Any]:
        return super().given(without={"remove", *(without or ())})


class Budget(Section):
    model_calls: Whole = 0
    tokens: Whole = 0
    steps: Whole = 0
    cost: Dollars | None = None
    seconds: Whole = 0
    preset: Annotated[Literal["summary", "analysis"], _ANY_CASE] | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"preset": value} if isinstance(value, str) else _or_empty(value)

    def given(self, *, without: set[str] | None = None) -> dict[str, Any]:
        return PRESETS.get(self.preset or "", {}) | super().given(without={"preset", *(without or ())})


class Rule(Section):
    risk: Annotated[Risk, _ANY_CASE] | None = None
    timeout: Seconds | None = None
    idempotent: bool = False
    max_calls: Whole | None = None
    polling: bool = False
    fallback: Name | None = None
    cache_seconds: Count | None = None
    cache_shared: bool = False

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"risk": value} if isinstance(value, str) else value


Rules = Annotated[dict[Name, Rule], BeforeValidator(_or_empty)]


class Degradation(Section):
    """A list of these is a whole set of rules, so here the defaults do apply."""

    metric: Annotated[Literal["provider_errors", "task_failures", "rejections", "hourly_spend"], _ANY_CASE]
    threshold: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    window_minutes: Count = 10
    min_samples: Count = 10
    drop_to: Annotated[Literal["L1", "L2"], BeforeValidator(lambda text: str(text).upper())] = "L2"


class ProviderConfig(Removable):
    base_url: str | None = None
    api_key: KeyVariable | None = None
    models: list[Name] = []
    requests_per_minute: Count | None = None
    tokens_per_minute: Count | None = None
    concurrent_calls: Count | None = None


class PriceConfig(Removable):
    input: Dollars = Decimal(0)
    output: Dollars = Decimal(0)


class QuotaConfig(Removable):
    daily_tasks: Count | None = None
    daily_tokens: Annotated[int, Field(ge=0, le=2**63 - 1), BeforeValidator(_whole)] | None = None
    daily_cost: Dollars | None = None
    submissions_per_minute: Count = 1


class Quotas(Section):
    everyone: QuotaConfig = QuotaConfig()
    users: Annotated[dict[Name, QuotaConfig], BeforeValidator(_or_empty)] = {}


class AgentConfig(Section):
    not_supported = ("prompt", "mcp_servers")

    description: str | None = None
    budget: Budget = Budget()
    over_budget: Annotated[Literal["stop", "ask"], _ANY_CASE] = "stop"
    on_loop: Annotated[Literal["stop", "hand_over"], _ANY_CASE] = "stop"
    max_branches: Count = 1
    daily_spend_cap: Dollars | None = None
    over_quota: Annotated[Literal["wait", "cheaper"], _ANY_CASE] = "wait"
    cheaper_model: Name | None = None
    fallback_model: Name | None = None
    fallback_provider: Name | None = None
    silence_timeout: Seconds = 1
    reply_timeout: Seconds = 1
    model_cache_seconds: Count | None = None
    approval_expiry: Count | None = None
    api_keys: Annotated[dict[Name, KeyVariable | None], BeforeValidator(_or_empty)] = {}
    degradation: list[Degradation] | None = None
    tools: Rules = {}
    nodes: Rules = {}


class ConfigFile(Section):
    not_supported = ("mcp_servers",)

    agents: Annotated[dict[Name, AgentConfig], BeforeValidator(_or_empty)] = {}
    providers: Annotated[dict[Name, ProviderConfig], BeforeValidator(_or_empty)] = {}
    prices: Annotated[dict[Name, PriceConfig], BeforeValidator(_or_empty)] = {}
    quotas: Quotas = Quotas()
    degradation: list[Degradation] | None = None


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
    if fault["type"] == "missing":
        return f"{tree.place(fault['loc'])}: is needed"
    match fault["input"]:
        case str() if {"api_key", "api_keys"} & set(fault["loc"]):
            found = "other text"  # It may be the key.
        case str(text):
            found = repr(text[:60])
        case None:
            found = "nothing"
        case other:
            found = "a list" if isinstance(other, list) else "a mapping"
    return f"{tree.place(fault['loc'])}: {fault['msg'].removeprefix('Input ')} (found {found})"
