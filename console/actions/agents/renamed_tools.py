"""A name clash renames an MCP tool, and rules match by name. Restrictions must follow the tool."""

from django.db.models import Q, QuerySet

from console.actions.audit import audit
from console.models import ArgumentRule, ToolRule
from console.policy.levels import Risk
from console.policy.mcp_names import sanitize_tool_name
from console.protocol.keys import MCP_SOURCE_KEY
from console.queries.access import SYSTEM


def inherit_restrictions(rule: ToolRule) -> None:
    """Copy restrictions to a rule that has just been bound to an MCP tool.

    No permission is inherited: it stays unclassed.
    """
    inherit_forbidden(rule)
    others = _rules_under_other_names(rule)
    with_rules = [other for other in others if other.argument_rules.exists()]
    if with_rules and not rule.argument_rules.exists():
        copies = list(with_rules[0].argument_rules.all())
        for copy in copies:
            copy.pk, copy.tool = None, rule
        ArgumentRule.objects.bulk_create(copies)
        audit("toolrule.changed", rule, actor=SYSTEM, reason=f"It has the rules of {with_rules[0].name}.")


def inherit_forbidden(rule: ToolRule) -> None:
    """A forbidden tool name is forbidden on every server, whichever was registered first."""
    if not rule.risk and (source := rule.schema.get(MCP_SOURCE_KEY)):
        others = [
            *_rules_under_other_names(rule),
            *_siblings(rule).filter(name=sanitize_tool_name(source[1])),
        ]
        if forbidden := [other for other in others if other.risk == Risk.FORBIDDEN]:
            _forbid(rule, forbidden[0])


def forbid_other_names(rule: ToolRule) -> None:
    """Otherwise a name clash, or the end of one, would bring the tool back with another class."""
    for other in _siblings(rule).filter(schema__has_key=MCP_SOURCE_KEY).exclude(risk=Risk.FORBIDDEN):
        source = other.schema[MCP_SOURCE_KEY]
        if source == rule.schema.get(MCP_SOURCE_KEY) or sanitize_tool_name(source[1]) == rule.name:
            _forbid(other, rule)


def _siblings(rule: ToolRule) -> QuerySet[ToolRule]:
    return ToolRule.objects.filter(agent=rule.agent_id, kind=rule.kind).exclude(pk=rule.pk)


def _rules_under_other_names(rule: ToolRule) -> list[ToolRule]:
    """Return the same tool's rules under other names.

    This includes a rule under its plain name that is bound to no MCP tool, since it may have been written for
    this one.
    """
    if not (source := rule.schema.get(MCP_SOURCE_KEY)):
        return []
    candidates = (
        _siblings(rule)
        .filter(Q(schema__has_key=MCP_SOURCE_KEY) | Q(name=sanitize_tool_name(source[1])))
        .order_by("-pk")
    )
    return [other for other in candidates if other.schema.get(MCP_SOURCE_KEY, source) == source]


def _forbid(rule: ToolRule, original: ToolRule) -> None:
    change, rule.risk = {"from": rule.risk, "to": Risk.FORBIDDEN.value}, Risk.FORBIDDEN
    rule.save(update_fields=["risk"])
    audit("toolrule.changed", rule, actor=SYSTEM, risk=change, reason=f"It is forbidden as {original.name}.")
