"""Rules match by name, so a renamed classed node would lose its gate. New nodes ask until reviewed."""

from collections.abc import Collection

from console.actions.audit import audit
from console.models import Agent, ArgumentRule, ToolRule
from console.policy.levels import Risk
from console.queries.access import SYSTEM


def register_nodes(agent: Agent, nodes: Collection[str], top_level: Collection[str]) -> None:
    """Call it in a transaction, before the agent's outline is updated."""
    existing = {rule.name: rule for rule in agent.rules.filter(kind=ToolRule.Kind.NODE)}
    added = [
        ToolRule(agent=agent, kind=ToolRule.Kind.NODE, name=node) for node in nodes if node not in existing
    ]
    ToolRule.objects.bulk_create(added, ignore_conflicts=True)
    replaced = set()
    for rule in filter(lambda rule: rule.risk and rule.replaces, existing.values()):
        replaced.update(missing := [name for name in rule.replaced_nodes if name not in nodes])
        agent.rules.filter(pk=rule.pk).update(replaces="\n".join(missing))
    removed = [
        rule
        for name, rule in existing.items()
        if rule.is_gated and not rule.needs_review and name not in nodes and name not in replaced
    ]
    if not removed:
        return
    # A name from an older deploy can return, and already has its rule.
    returned = set(top_level) - set(agent.outline.get("nodes", top_level))
    new = agent.rules.filter(kind=ToolRule.Kind.NODE, name__in=returned | {rule.name for rule in added})
    for rule in (unreviewed := list(new.filter(risk="", replaces=""))):
        if len(unreviewed) == len(removed) == 1 and removed[0].risk == Risk.FORBIDDEN:
            rule.risk = Risk.FORBIDDEN
        _mark_possible_replacement(rule, removed)


def _mark_possible_replacement(rule: ToolRule, removed: list[ToolRule]) -> None:
    rule.replaces = "\n".join(old.name for old in removed)
    rule.save(update_fields=["risk", "replaces"])
    if not rule.argument_rules.exists():  # What was refused, or needed two people, must stay restricted.
        restrictions = ArgumentRule.objects.filter(tool__in=removed).exclude(effect=ArgumentRule.Effect.RUN)
        # The first matching rule wins, so among several nodes' rules the strictest go first.
        copies = list(
            restrictions if len(removed) == 1 else restrictions.order_by("-effect", "-approvals", "position")
        )
        for position, copy in enumerate(copies):
            copy.pk, copy.tool, copy.position = None, rule, position
        ArgumentRule.objects.bulk_create(copies)
    audit("toolrule.changed", rule, actor=SYSTEM, risk=rule.risk, replaces=rule.replaced_nodes)
