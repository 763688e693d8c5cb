"""Makes the configuration match a file, all or nothing."""

from dataclasses import dataclass, field
from typing import Any

from django.db import transaction
from django.db.models import Model

from console.actions.access import Actor, require
from console.actions.configuration import configure
from console.actions.errors import Invalid
from console.actions.submissions import find_agent
from console.models import Agent, ToolRule
from console.policy.config_file import AgentConfig, ConfigFile, Rule
from console.policy.roles import Verb


@dataclass(frozen=True)
class Change:
    path: str
    before: Any
    after: Any


@dataclass
class Applied:
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@transaction.atomic
def apply_config(config: ConfigFile, *, actor: Actor) -> Applied:
    require(actor, Verb.CONFIGURE)
    # Two files applied at once take turns, whatever order they name their agents in.
    list(Agent.objects.select_for_update(no_key=True).filter(name__in=config.agents).values("pk"))
    applied = Applied()
    for name, wanted in config.agents.items():
        _apply_agent(name, wanted, applied, actor)
    return applied


def _apply_agent(name: str, wanted: AgentConfig, applied: Applied, actor: Actor) -> None:
    path = f"agents.{name}"
    try:
        agent = find_agent(name)
    except Invalid as error:
        hint = "Agents come from the file that AGENTOPS_GRAPHS names."
        raise Invalid(f"{path}: {error} {hint}") from error
    applied.changes += _set(agent, wanted.given(without={"budget", "tools", "nodes"}), path, actor)
    applied.changes += _set(agent, wanted.budget.given(), f"{path}.budget", actor, prefix="budget_")
    for kind, rules in ((ToolRule.Kind.TOOL, wanted.tools), (ToolRule.Kind.NODE, wanted.nodes)):
        for rule_name, rule in rules.items():
            _apply_rule(agent, kind, rule_name, rule, applied, actor)


def _apply_rule(
    agent: Agent, kind: ToolRule.Kind, name: str, wanted: Rule, applied: Applied, actor: Actor
) -> None:
    path = f"agents.{agent}.{kind}s.{name}"
    rules = agent.rules.filter(kind=kind)
    rule = rules.filter(name=name).first()
    if rule is None:
        known = ", ".join(rules.values_list("name", flat=True)[:30]) or "none"
        if kind == ToolRule.Kind.NODE:
            why = "Its graph does not load." if agent.load_error else f"Its nodes are: {known}."
            raise Invalid(f"{path}: “{agent}” has no node “{name}”. {why}")
        # A tool that a node calls by hand is discovered only when it is first called.
        applied.notes.append(
            f"{path}: no tool of this name has been discovered yet; the rule waits for it. Known: {known}."
        )
        rule = ToolRule(agent=agent, kind=kind, name=name)
    applied.changes += _set(rule, wanted.given(), path, actor)


def _set(row: Model, given: dict[str, Any], path: str, actor: Actor, prefix: str = "") -> list[Change]:
    before = {key: getattr(row, prefix + key) for key in given}
    # An empty value in the file is NULL in a number's column, and "" in a text's.
    after = {key: "" if new is None and isinstance(before[key], str) else new for key, new in given.items()}
    try:
        configure(row, {prefix + key: value for key, value in after.items()}, actor=actor)
    except Invalid as error:
        raise Invalid(f"{path}: {error}") from error
    return [Change(f"{path}.{key}", before[key], after[key]) for key in given if before[key] != after[key]]
