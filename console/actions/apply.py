"""Makes the configuration match a file, all or nothing."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import starmap, zip_longest
from pathlib import Path
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Model

from console.actions import apply_definitions, argument_rules, groups, vault
from console.actions.access import Actor, require
from console.actions.apply_schedules import apply_schedules
from console.actions.configuration import BadValue, configure, remove
from console.actions.errors import Conflict, Invalid
from console.actions.notifications.apply import apply_notifications
from console.actions.submissions import find_agent
from console.actions.tool_settings import apply_tool_settings
from console.models import (
    Agent,
    AgentKey,
    DegradationRule,
    Price,
    Provider,
    Quota,
    RedactionRule,
    Retention,
    ToolRule,
)
from console.policy.config_file import (
    AgentConfig,
    ConfigFile,
    Degradation,
    GroupConfig,
    ProviderConfig,
    Removable,
    Rule,
)
from console.policy.roles import Verb

_BUDGET_COLUMNS = {key: f"budget_{key}" for key in ("model_calls", "tokens", "steps", "cost", "seconds")}


@dataclass(frozen=True)
class Change:
    path: str
    before: Any
    after: Any


@dataclass
class Applied:
    actor: Actor
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def set(
        self, path: str, row: Model, given: dict[str, Any], columns: Mapping[str, str] | None = None
    ) -> None:
        """`columns` names the column of each key that is called otherwise."""
        names = {key: (columns or {}).get(key, key) for key in given}
        before: dict[str, Any] = {key: getattr(row, name, None) for key, name in names.items()}
        # An empty value in the file is NULL in a number's column, and "" in a text's.
        after = {
            key: "" if new is None and isinstance(before[key], str) else new for key, new in given.items()
        }
        try:
            configure(row, {names[key]: value for key, value in after.items()}, actor=self.actor)
        except BadValue as error:
            key = next((key for key, name in names.items() if name == error.field), error.field)
            missing = row._state.adding and key not in given
            raise Invalid(f"{path}.{key}: {'is needed' if missing else error.cause}") from error
        for key in given:
            if before[key] != after[key]:
                hide = vault.describe if key in vault.columns(row) else lambda value: value
                self.changes.append(Change(f"{path}.{key}", hide(before[key]), hide(after[key])))

    def set_or_remove(self, path: str, row: Model, wanted: Removable, given: dict[str, Any]) -> None:
        if wanted.remove:
            self.remove(path, row)
        else:
            self.set(path, row, given)

    def check_variable(self, path: str, variable: str, check: Callable[[str], Any]) -> Any:
        """What `check` makes of a secret. The workers may have a variable that this process lacks."""
        try:
            return check(vault.reveal(vault.refer_to(variable)))
        except vault.Unreadable:
            self.notes.append(f"{path}: {variable} is not set here, so it was not checked. Workers need it.")
            return None
        except Invalid as error:
            raise Invalid(f"{path}: {variable}: {error}") from error

    def remove(self, path: str, row: Model) -> None:
        if row._state.adding:
            return
        self.changes.append(Change(path, str(row), None))
        try:
            remove(row, actor=self.actor)
        except Conflict as error:
            raise Invalid(f"{path}: {error}") from error


@transaction.atomic
def apply_config(config: ConfigFile, *, actor: Actor, folder: Path | None = None) -> Applied:
    """`folder` is where the file lies."""
    require(actor, Verb.CONFIGURE)
    # Two files applied at once take turns, whatever order they name things in.
    list(Agent.objects.select_for_update(no_key=True).filter(name__in=config.agents).values("pk"))
    list(Provider.objects.select_for_update(no_key=True).filter(name__in=config.providers).values("pk"))
    applied = Applied(actor)
    for name, provider in config.providers.items():
        if not provider.remove:
            _apply_provider(name, provider, config, applied)
    for name, group in config.groups.items():
        if not group.remove:
            _apply_group(name, group, applied)
    applied.changes += starmap(Change, apply_definitions.define(config, folder or Path.cwd(), actor))
    for name, agent in config.agents.items():
        _apply_agent(name, agent, applied)
    for path, row, wanted in _prices_and_quotas(config):
        if wanted.remove or wanted.given():
            applied.set_or_remove(path, row, wanted, wanted.given())
    apply_notifications(config, applied)
    apply_tool_settings(config, applied)
    apply_schedules(config, applied)
    _apply_degradation("degradation", None, config.degradation, applied)
    _apply_redaction(config.redaction.given(), applied)
    if ages := config.retention.given():
        applied.set("retention", _row(Retention, pk=1), ages)
    # Last, when the agents have let go of them.
    for name, group in config.groups.items():
        if group.remove:
            _apply_group(name, group, applied)
    applied.changes += starmap(Change, apply_definitions.remove(config, actor))
    for name, provider in config.providers.items():
        if provider.remove and name == Provider.DEFAULT:
            raise Invalid(f"providers.{name}: It cannot be removed. Set its keys to null instead.")
        if provider.remove:
            applied.remove(f"providers.{name}", _row(Provider, name=name))
    return applied


def _row(table: type[Model], **identity: Any) -> Any:
    return table._default_manager.filter(**identity).first() or table(**identity)


def _apply_provider(name: str, wanted: ProviderConfig, config: ConfigFile, applied: Applied) -> None:
    provider, given = _row(Provider, name=name), wanted.given()
    if wanted.api_key:
        given["api_key"] = vault.refer_to(wanted.api_key)
    if provider.pk and (given.get("base_url", provider.base_url) or "") != provider.base_url:
        # Keys do not follow an address. Those that the file gives again are set again with their agents.
        again = [agent for agent, its in config.agents.items() if name in its.api_keys]
        for key in provider.agent_keys.filter(agent__name__in=again):
            applied.remove(f"agents.{key.agent}.api_keys.{name}", key)
    if given:
        applied.set(f"providers.{name}", provider, given, {"models": "model_names"})


def _find_provider(path: str, name: str) -> Provider:
    if provider := Provider.objects.filter(name=name).first():
        return provider
    known = ", ".join(Provider.objects.values_list("name", flat=True)[:30]) or "none"
    raise Invalid(f"{path}: There is no provider “{name}”. The providers are: {known}.")


def _prices_and_quotas(config: ConfigFile) -> Iterator[tuple[str, Model, Removable]]:
    for model, price in config.prices.items():
        yield f"prices.{model}", _row(Price, model=model), price
    yield "quotas.everyone", _row(Quota, user=None), config.quotas.everyone
    for name, quota in config.quotas.users.items():
        if (user := User.objects.filter(username=name).first()) is None:
            raise Invalid(f"quotas.users.{name}: There is no such user. The command `token` adds one.")
        yield f"quotas.users.{name}", _row(Quota, user=user), quota


def _apply_agent(name: str, wanted: AgentConfig, applied: Applied) -> None:
    path = f"agents.{name}"
    try:
        agent = find_agent(name)
    except Invalid as error:
        hint = "Agents come from the file that AGENTOPS_GRAPHS names, or are defined here with a prompt."
        raise Invalid(f"{path}: {error} {hint}") from error
    given = wanted.given(
        without={"budget", "tools", "nodes", "api_keys", "degradation", *apply_definitions.VERSION_KEYS}
    )
    if wanted.fallback_provider:
        given["fallback_provider"] = _find_provider(f"{path}.fallback_provider", wanted.fallback_provider)
    applied.set(path, agent, given)
    applied.set(f"{path}.budget", agent, wanted.budget.given(), _BUDGET_COLUMNS)
    for kind, rules in ((ToolRule.Kind.TOOL, wanted.tools), (ToolRule.Kind.NODE, wanted.nodes)):
        for rule_name, rule in rules.items():
            _apply_rule(agent, kind, rule_name, rule, applied)
    for provider, variable in wanted.api_keys.items():
        _apply_key(agent, provider, variable, applied)
    _apply_degradation(f"{path}.degradation", agent, wanted.degradation, applied)


def _apply_key(agent: Agent, provider: str, variable: str | None, applied: Applied) -> None:
    path = f"agents.{agent}.api_keys.{provider}"
    key = _row(AgentKey, agent=agent, provider=_find_provider(path, provider))
    before = vault.describe(key.api_key)
    if variable is None:
        applied.remove(path, key)
    elif configure(key, {"api_key": vault.refer_to(variable)}, actor=applied.actor):
        applied.changes.append(Change(path, before, key.api_key))


def _apply_rule(agent: Agent, kind: ToolRule.Kind, name: str, wanted: Rule, applied: Applied) -> None:
    path = f"agents.{agent}.{kind}s.{name}"
    rules = agent.rules.filter(kind=kind)
    # A tool's rule that has no schema is itself still waiting for its tool.
    discovered = rules.exclude(schema={}) if kind == ToolRule.Kind.TOOL else rules
    known = ", ".join(discovered.values_list("name", flat=True)[:30]) or "none"
    rule = rules.filter(name=name).first()
    if rule is None:
        if kind == ToolRule.Kind.NODE:
            why = "Its graph does not load." if agent.load_error else f"Its nodes are: {known}."
            raise Invalid(f"{path}: “{agent}” has no node “{name}”. {why}")
        # A tool that a node calls by hand is discovered only when it is first called.
        applied.notes.append(
            f"{path}: no tool of this name has been discovered yet; the rule waits for it. Known: {known}."
        )
        rule = ToolRule(agent=agent, kind=kind, name=name)
    if wanted.fallback and not discovered.filter(name=wanted.fallback).exists():
        applied.notes.append(
            f"{path}.fallback: no tool of this name has been discovered yet. Known: {known}."
        )
    applied.set(path, rule, wanted.given(without={"rules"}))
    if wanted.rules is not None:
        _apply_argument_rules(f"{path}.rules", rule, [one.model_dump() for one in wanted.rules], applied)


def _apply_argument_rules(path: str, tool: ToolRule, wanted: argument_rules.Wanted, applied: Applied) -> None:
    before = argument_rules.rules_of(tool)
    try:
        argument_rules.set_rules(tool, wanted, actor=applied.actor)
    except argument_rules.BadRule as error:
        raise Invalid(f"{path}.{error.index}.{error.key}: {error.cause}") from error
    except Invalid as error:
        raise Invalid(f"{path}: {error}") from error
    for index, pair in enumerate(zip_longest(before, argument_rules.rules_of(tool))):
        if pair[0] != pair[1]:
            old, new = (one and {key: value for key, value in one.items() if value} for one in pair)
            applied.changes.append(Change(f"{path}.{index}", old, new))
    applied.notes += [
        f"{path}: {one}" for one in argument_rules.warnings(tool, list(tool.argument_rules.all()))
    ]


def _apply_group(name: str, wanted: GroupConfig, applied: Applied) -> None:
    group = groups.approver_groups().filter(name=name).first()
    before, after = group and groups.member_names(group), None
    try:
        if not wanted.remove:
            members = (before or []) if wanted.members is None else wanted.members
            after = groups.member_names(groups.save_group(name, members, actor=applied.actor))
        elif group:
            groups.remove_group(group, actor=applied.actor)
    except (Invalid, Conflict) as error:
        raise Invalid(f"groups.{name}: {error}") from error
    if before != after:
        applied.changes.append(Change(f"groups.{name}", before, after))


def _apply_redaction(lists: dict[str, list[str] | None], applied: Applied) -> None:
    for key, texts in lists.items():
        if texts is None:
            continue
        rules = RedactionRule.objects.filter(kind=(kind := key.removesuffix("s")))
        for rule in rules.exclude(text__in=texts):
            applied.remove(f"redaction.{key}", rule)
        for index, text in enumerate(texts):
            if not rules.filter(text=text).exists():
                applied.set(f"redaction.{key}.{index}", RedactionRule(kind=kind), {"text": text})


def _apply_degradation(
    path: str, agent: Agent | None, wanted: list[Degradation] | None, applied: Applied
) -> None:
    """These rules have no names, so a list stands for all of them."""
    if wanted is None:
        return
    rules, kept = DegradationRule.objects.filter(agent=agent), []
    for index, one in enumerate(wanted):
        if (rule := rules.filter(**one.model_dump()).first()) is None:
            applied.set(f"{path}.{index}", rule := DegradationRule(agent=agent), one.model_dump())
        kept.append(rule.pk)
    for rule in rules.exclude(pk__in=kept):
        applied.remove(path, rule)
