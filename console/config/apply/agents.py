"""Applies an agent's limits, API keys and rules."""

from itertools import zip_longest

from console import vault
from console.actions.approvals import argument_rules
from console.actions.configuration import configure
from console.config.apply import definitions
from console.config.apply.applied import ApplyResult, Change, get_or_build
from console.config.schema.config_file import AgentConfig, DegradationConfig, ToolRuleConfig
from console.errors import Invalid, format_choices
from console.models import (
    Agent,
    AgentKey,
    DegradationRule,
    Provider,
    ToolRule,
)
from console.queries.agents import find_agent
from console.queries.argument_rules import InvalidRule, RuleSpecs, rules_of, warnings

_BUDGET_COLUMNS = {key: f"budget_{key}" for key in ("model_calls", "tokens", "steps", "cost", "seconds")}


def _find_provider(path: str, name: str) -> Provider:
    if provider := Provider.objects.filter(name=name).first():
        return provider
    known = format_choices(Provider.objects.values_list("name", flat=True))
    raise Invalid(f"{path}: There is no provider “{name}”. The providers are: {known}.")


def apply_agent(name: str, wanted: AgentConfig, result: ApplyResult) -> None:
    path = f"agents.{name}"
    try:
        agent = find_agent(name)
    except Invalid as error:
        hint = "Agents come from the file that AGENTOPS_GRAPHS names, or are defined here with a prompt."
        raise Invalid(f"{path}: {error} {hint}") from error
    given = wanted.given(
        without={"budget", "tools", "nodes", "api_keys", "degradation", "archived", *definitions.VERSION_KEYS}
    )
    if wanted.fallback_provider:
        given["fallback_provider"] = _find_provider(f"{path}.fallback_provider", wanted.fallback_provider)
    result.set(path, agent, given)
    result.set(f"{path}.budget", agent, wanted.budget.given(), _BUDGET_COLUMNS)
    for kind, rules in ((ToolRule.Kind.TOOL, wanted.tools), (ToolRule.Kind.NODE, wanted.nodes)):
        for rule_name, rule in rules.items():
            _apply_rule(agent, kind, rule_name, rule, result)
    for provider, variable in wanted.api_keys.items():
        _apply_api_key(agent, provider, variable, result)
    apply_degradation(f"{path}.degradation", agent, wanted.degradation, result)


def _apply_api_key(agent: Agent, provider: str, variable: str | None, result: ApplyResult) -> None:
    path = f"agents.{agent}.api_keys.{provider}"
    key = get_or_build(AgentKey, agent=agent, provider=_find_provider(path, provider))
    before = vault.describe(key.api_key)
    if variable is None:
        result.remove(path, key)
    elif configure(key, {"api_key": vault.env_reference(variable)}, actor=result.actor):
        result.changes.append(Change(path, before, key.api_key))


def _apply_rule(
    agent: Agent, kind: ToolRule.Kind, name: str, wanted: ToolRuleConfig, result: ApplyResult
) -> None:
    path = f"agents.{agent}.{kind}s.{name}"
    rules = agent.rules.filter(kind=kind)
    # A tool rule without a schema belongs to a tool that has not been discovered yet.
    discovered = rules.exclude(schema={}) if kind == ToolRule.Kind.TOOL else rules
    known = format_choices(discovered.present().values_list("name", flat=True))
    rule = rules.filter(name=name).first()
    if rule is None:
        if kind == ToolRule.Kind.NODE:
            hint = "Its graph does not load." if agent.load_error else f"Its nodes are: {known}."
            raise Invalid(f"{path}: “{agent}” has no node “{name}”. {hint}")
        # A tool that a node calls directly is discovered only when it is first called.
        note = f"{path}: no tool of this name has been discovered yet; the rule waits for it. Known: {known}."
        if not discovered.exists():
            note = (
                f"agents.{agent}: its rules are saved, and hold for its tools once a worker has found them."
            )
        if note not in result.notes:
            result.notes.append(note)
        rule = ToolRule(agent=agent, kind=kind, name=name)
    if wanted.fallback and not discovered.filter(name=wanted.fallback).exists():
        result.notes.append(f"{path}.fallback: no tool of this name has been discovered yet. Known: {known}.")
    result.set(path, rule, wanted.given(without={"rules"}))
    if wanted.rules is not None:
        _apply_argument_rules(f"{path}.rules", rule, [one.model_dump() for one in wanted.rules], result)


def _apply_argument_rules(path: str, tool: ToolRule, wanted: RuleSpecs, result: ApplyResult) -> None:
    before = rules_of(tool)
    try:
        argument_rules.set_rules(tool, wanted, actor=result.actor)
    except InvalidRule as error:
        raise Invalid(f"{path}.{error.index}.{error.key}: {error.cause}") from error
    except Invalid as error:
        raise Invalid(f"{path}: {error}") from error
    for index, pair in enumerate(zip_longest(before, rules_of(tool))):
        if pair[0] != pair[1]:
            old, new = (one and {key: value for key, value in one.items() if value} for one in pair)
            result.changes.append(Change(f"{path}.{index}", old, new))
    result.notes += [f"{path}: {one}" for one in warnings(tool, list(tool.argument_rules.all()))]


def apply_degradation(
    path: str, agent: Agent | None, wanted: list[DegradationConfig] | None, result: ApplyResult
) -> None:
    """Replace the whole list of degradation rules, since they have no names to match by."""
    if wanted is None:
        return
    rules, kept_ids = DegradationRule.objects.filter(agent=agent), []
    for index, config in enumerate(wanted):
        if (rule := rules.filter(**config.model_dump()).first()) is None:
            result.set(f"{path}.{index}", rule := DegradationRule(agent=agent), config.model_dump())
        kept_ids.append(rule.pk)
    for rule in rules.exclude(pk__in=kept_ids):
        result.remove(path, rule)
