"""The file that `apply` reads (docs/reference/apply.md). A new key is a new field on one of these models."""

from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError
from pydantic_core import ErrorDetails

from console.config.schema import mcp
from console.config.schema.definition import Definition, LibraryPrompt
from console.config.schema.notifications import ChannelConfig, WebhookHostConfig
from console.config.schema.schedules import ScheduleConfig
from console.config.schema.sections import (
    ANY_CASE,
    Count,
    Dollars,
    Duration,
    EndUser,
    KeyVariable,
    Name,
    Removable,
    Seconds,
    Section,
    WholeNumber,
    or_empty,
    whole_number,
)
from console.config.schema.tool_settings import DatabaseConfig, WebConfig
from console.formats import yaml_tree
from console.formats.yaml_tree import BadFile
from console.policy.budgets import PRESETS
from console.policy.levels import Risk

_MAX_ERRORS = 20


class Budget(Section):
    model_calls: WholeNumber | None = None
    tokens: WholeNumber | None = None
    steps: WholeNumber | None = None
    cost: Dollars | None = None
    seconds: WholeNumber | None = None
    preset: Annotated[Literal["summary", "analysis"], ANY_CASE] | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"preset": value} if isinstance(value, str) else or_empty(value)

    def given(self, *, without: set[str] | None = None) -> dict[str, Any]:
        return PRESETS.get(self.preset or "", {}) | super().given(without={"preset", *(without or ())})


class ArgumentRuleConfig(Section):
    """A list of these replaces the whole set of rules, so here the defaults do apply."""

    when: str = ""
    effect: Annotated[Literal["run", "ask", "refuse"], ANY_CASE] = "ask"
    spot_check: WholeNumber = 0
    approvals: Count = 1
    group: Name | None = None
    not_requester: bool = False
    expiry: Count | None = None
    escalate_after: WholeNumber | None = None
    escalate_to: Name | None = None


class GroupConfig(Removable):
    members: list[Name] | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"members": value} if isinstance(value, list) else super().expand(value)


class ToolRuleConfig(Section):
    risk: Annotated[Risk, ANY_CASE] | None = None
    timeout: Seconds | None = None
    idempotent: bool = False
    max_calls: WholeNumber | None = None
    polling: bool = False
    fallback: Name | None = None
    cache_seconds: Duration | None = None
    cache_shared: bool = False
    rules: list[ArgumentRuleConfig] | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"risk": value} if isinstance(value, str) else value


Rules = Annotated[dict[Name, ToolRuleConfig], BeforeValidator(or_empty)]


class DegradationConfig(Section):
    """A list of these replaces the whole set of rules, so here the defaults do apply."""

    metric: Annotated[Literal["provider_errors", "task_failures", "rejections", "hourly_spend"], ANY_CASE]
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
    daily_tokens: Annotated[int, Field(ge=0, le=2**63 - 1), BeforeValidator(whole_number)] | None = None
    daily_cost: Dollars | None = None
    submissions_per_minute: Count = 1


class Quotas(Section):
    everyone: QuotaConfig = QuotaConfig()
    users: Annotated[dict[Name, QuotaConfig], BeforeValidator(or_empty)] = {}
    end_users: Annotated[dict[EndUser, QuotaConfig], BeforeValidator(or_empty)] = {}


class AgentConfig(Definition):
    description: str | None = None
    archived: bool = False
    queue: Name = ""
    graph: Name | None = None
    configurable: Annotated[dict[str, Any], BeforeValidator(yaml_tree.parse_settings)] | None = None
    note: str | None = None
    draft: bool = False
    budget: Budget = Budget()
    over_budget: Annotated[Literal["stop", "ask"], ANY_CASE] = "stop"
    on_loop: Annotated[Literal["stop", "hand_over"], ANY_CASE] = "stop"
    max_branches: Count = 1
    daily_spend_cap: Dollars | None = None
    over_quota: Annotated[Literal["wait", "cheaper"], ANY_CASE] = "wait"
    cheaper_model: Name | None = None
    fallback_model: Name | None = None
    fallback_provider: Name | None = None
    timeouts: Annotated[Literal["patient", "strict"], ANY_CASE] = "patient"
    silence_timeout: Seconds | None = None
    reply_timeout: Seconds | None = None
    requesters_answer: bool = False
    open_keys: Annotated[list[Name], BeforeValidator(lambda keys: keys or [])] = []
    store_writes: Annotated[Literal["private", "shared"], ANY_CASE] = "private"
    model_cache_seconds: Duration | None = None
    approval_expiry: Duration | None = None
    api_keys: Annotated[dict[Name, KeyVariable | None], BeforeValidator(or_empty)] = {}
    degradation: list[DegradationConfig] | None = None
    tools: Rules = {}
    nodes: Rules = {}


class Redaction(Section):
    """Each list replaces all custom entries. The built-in ones always apply."""

    fields: list[str] | None = None
    patterns: list[str] | None = None


class RetentionConfig(Section):
    payloads_days: Count | None = None
    events_days: Count | None = None
    checkpoints_days: Count | None = None
    tasks_days: Count | None = None
    cases_days: Count | None = None


class ConfigFile(Section):
    agents: Annotated[dict[Name, AgentConfig], BeforeValidator(or_empty)] = {}
    providers: Annotated[dict[Name, ProviderConfig], BeforeValidator(or_empty)] = {}
    prices: Annotated[dict[Name, PriceConfig], BeforeValidator(or_empty)] = {}
    prompts: Annotated[dict[Name, LibraryPrompt], BeforeValidator(or_empty)] = {}
    mcp_servers: Annotated[dict[Name, mcp.ServerConfig], BeforeValidator(or_empty)] = {}
    quotas: Quotas = Quotas()
    schedules: Annotated[dict[Name, ScheduleConfig], BeforeValidator(or_empty)] = {}
    web: WebConfig = WebConfig()
    databases: Annotated[dict[Name, DatabaseConfig], BeforeValidator(or_empty)] = {}
    groups: Annotated[dict[Name, GroupConfig], BeforeValidator(or_empty)] = {}
    channels: Annotated[dict[Name, ChannelConfig], BeforeValidator(or_empty)] = {}
    webhook_hosts: Annotated[dict[Name, WebhookHostConfig], BeforeValidator(or_empty)] = {}
    allowed_origins: list[str] | None = None  # It replaces them all.
    redaction: Redaction = Redaction()
    retention: RetentionConfig = RetentionConfig()
    degradation: list[DegradationConfig] | None = None


def parse(content: bytes) -> ConfigFile:
    """Raises `BadFile`, with a line for each error."""
    try:
        return _validate(yaml_tree.read(content))
    except BadFile as error:
        # Text copied from a web page has no-break spaces, and no editor shows them.
        before, found, _ = content.partition("\N{NO-BREAK SPACE}".encode())
        if not found:
            raise
        line = before.count(b"\n") + 1
        raise BadFile(
            f"{error}\nline {line}: has a no-break space, which YAML does not take as a space"
        ) from error


def _validate(tree: yaml_tree.Tree) -> ConfigFile:
    if (servers := mcp.servers_from_client_config(tree.value)) is not None:
        own_keys = {key: value for key, value in tree.value.items() if key in ConfigFile.model_fields}
        lines = {
            ("mcp_servers", *path[1:]): n
            for path, n in tree.lines.items()
            if path[:1] and path[0] in mcp.CLIENT_CONFIG_KEYS
        }
        tree = yaml_tree.Tree(own_keys | {"mcp_servers": servers}, tree.lines | lines)
    try:
        return ConfigFile.model_validate(tree.value)
    except ValidationError as error:
        messages = [_format_error(tree, details) for details in error.errors()[:_MAX_ERRORS]]
        raise BadFile("\n".join(messages)) from error


def _format_error(tree: yaml_tree.Tree, details: ErrorDetails) -> str:
    if details["type"] == "key":
        return f"{tree.location((*details['loc'], details['ctx']['key']))}: {details['msg']}"
    if details["type"] == "missing":
        return f"{tree.location(details['loc'])}: is needed"
    match details["input"]:
        case str() if {"api_key", "api_keys", "mcp_servers", "channels", "databases", "webhook_hosts"} & set(
            details["loc"]
        ):
            found = "other text"  # It may be a secret, so it is not quoted.
        case str(text):
            found = repr(text[:60])
        case None:
            found = "nothing"
        case other:
            found = "a list" if isinstance(other, list) else "a mapping"
    return f"{tree.location(details['loc'])}: {details['msg'].removeprefix('Input ')} (found {found})"
