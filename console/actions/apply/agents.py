"""An agent's limits, keys and rules."""

from itertools import zip_longest

from console.actions import argument_rules, vault
from console.actions.apply import definitions
from console.actions.apply.applied import Applied, Change, stored_or_new
from console.actions.configuration import configure
from console.actions.errors import Invalid, some_of
from console.actions.submissions import find_agent
from console.models import (
    Agent,
    AgentKey,
    DegradationRule,
    Provider,
    ToolRule,
)
from console.policy.config_file import (
    AgentConfig,
    Degradation,
    Rule,
)

_BUDGET_COLUMNS = {key: f"budget_{key}" for key in ("model_calls", "tokens", "steps", "cost", "seconds")}


def _find_provider(path: str, name: str) -> Provider:
    if provider := Provider.objects.filter(name=name).first():
        return provider
    known = some_of(Provider.objects.values_list("name", flat=True))
    raise Invalid(f"{path}: There is no provider “{name}”. The providers are: {known}.")


def apply_agent(name: str, wanted: AgentConfig, applied: Applied) -> None:
    path = f"agents.{name}"
    try:
        agent = find_agent(name)
    except Invalid as error:
        hint = "Agents come from the file that AGENTOPS_GRAPHS names, or are defined here with a prompt."
        raise Invalid(f"{path}: {error} {hint}") from error
    given = wanted.given(
        without={"budget", "tools", "nodes", "api_keys", "degradation", *definitions.VERSION_KEYS}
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
    apply_degradation(f"{path}.degradation", agent, wanted.degradation, applied)


def _apply_key(agent: Agent, provider: str, variable: str | None, applied: Applied) -> None:
    path = f"agents.{agent}.api_keys.{provider}"
    key = stored_or_new(AgentKey, agent=agent, provider=_find_provider(path, provider))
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
    known = some_of(discovered.values_list("name", flat=True))
    rule = rules.filter(name=name).first()
    if rule is None:
        if kind == ToolRule.Kind.NODE:
            why = "Its graph does not load." if agent.load_error else f"Its nodes are: {known}."
            raise Invalid(f"{path}: “{agent}” has no node “{name}”. {why}")
        # A tool that a node calls by hand is discovered only when it is first called.
        note = f"{path}: no tool of this name has been discovered yet; the rule waits for it. Known: {known}."
        if not discovered.exists():
            note = (
                f"agents.{agent}: its rules are saved, and hold for its tools once a worker has found them."
            )
        if note not in applied.notes:
            applied.notes.append(note)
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


def apply_degradation(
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
