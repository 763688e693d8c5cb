"""Tools' classes, limits and rules as a file that `apply` reads."""

from typing import Any

import yaml
from django.db.models import Prefetch
from django.utils.translation import gettext as _

from console.config.schema.config_file import ArgumentRuleConfig, ToolRuleConfig
from console.errors import NotFound
from console.models import ArgumentRule, ToolRule
from console.policy.roles import Verb
from console.queries.access import Actor, require
from console.queries.argument_rules import GROUP_KEYS, as_mapping
from console.queries.names import agent_ids, of_agent

_RULE_DEFAULTS = ArgumentRuleConfig().model_dump(exclude={"effect"})
_TOOL_DEFAULTS = ToolRuleConfig().model_dump(exclude={"rules"})


def export_rules(*, actor: Actor, agent: str = "") -> str:
    """It names the approver groups that its rules need, and leaves their members as they are."""
    require(actor, Verb.OBSERVE)
    if agent and not agent_ids(agent):
        raise NotFound(_("There is no such agent."))
    tools = ToolRule.objects.select_related("agent").only("agent__name", "kind", "name", *_TOOL_DEFAULTS)
    tools = tools.prefetch_related(
        Prefetch("argument_rules", ArgumentRule.objects.select_related(*GROUP_KEYS))
    )
    # `apply` refuses a rule for a node that is gone.
    tools = tools.exclude(kind=ToolRule.Kind.NODE, presence=ToolRule.Presence.REMOVED)
    agents: dict[str, Any] = {}
    groups: set[str] = set()
    for tool in tools.filter(of_agent(agent)).order_by("agent__name", "-kind", "name"):
        values = {key: getattr(tool, key) for key in _TOOL_DEFAULTS}
        settings = _without(values, _TOOL_DEFAULTS)
        if rules := [_without(as_mapping(rule), _RULE_DEFAULTS) for rule in tool.argument_rules.all()]:
            settings["rules"] = rules
            groups |= {rule[key] for rule in rules for key in GROUP_KEYS if key in rule}
        if settings:
            section = agents.setdefault(tool.agent.name, {}).setdefault(f"{tool.kind}s", {})
            section[tool.name] = settings["risk"] if settings.keys() == {"risk"} else settings
    document: dict[str, Any] = {"groups": {name: {} for name in sorted(groups)}} if groups else {}
    return yaml.safe_dump(document | {"agents": agents}, sort_keys=False, allow_unicode=True, width=1100)


def _without(values: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value != "" and value != defaults.get(key)}
