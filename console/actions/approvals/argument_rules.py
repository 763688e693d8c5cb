"""Replacing a tool's argument rules."""

from django.db import transaction
from django.utils.translation import gettext as _

from console.actions.audit import audit
from console.actions.configuration import configure
from console.errors import Conflict
from console.models import ArgumentRule, ToolRule
from console.policy.levels import Risk
from console.policy.roles import Verb
from console.protocol.values import digest
from console.queries.access import Actor, require
from console.queries.argument_rules import RuleSpecs, as_mapping, build_rules, rules_of


@transaction.atomic
def set_rules(
    tool: ToolRule,
    proposed: RuleSpecs,
    *,
    actor: Actor,
    seen: str | None = None,
    class_as_risky: bool = False,
) -> bool:
    """Replace the tool's rules, and return whether they changed.

    Pending approvals keep their terms. `seen` is the digest of the rules that the person started editing
    from. `class_as_risky` classes a tool that has no class yet.
    """
    require(actor, Verb.CONFIGURE)
    stored = ToolRule.objects.select_for_update(no_key=True).get(pk=tool.pk)
    if class_as_risky and not stored.risk:
        configure(stored, {"risk": Risk.RISKY}, actor=actor)
    new_rules, before = build_rules(tool, proposed), rules_of(tool)
    if (after := [as_mapping(rule) for rule in new_rules]) == before:
        return False
    if seen is not None and seen != digest(before):
        raise Conflict(_("Someone has changed these rules since you opened them. Read theirs first."))
    tool.argument_rules.all().delete()
    ArgumentRule.objects.bulk_create(new_rules)
    audit("toolrule.changed", tool, actor=actor, rules={"from": before, "to": after})
    return True
