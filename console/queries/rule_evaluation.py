"""Evaluates a tool's rules against a call's arguments, and sets who may approve it, and by when."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.utils.translation import gettext, gettext_lazy

from console.db import clock
from console.models import Approval, ArgumentRule, Call, Task, ToolRule
from console.policy.conditions import ConditionEvaluationError, evaluate_condition
from console.policy.defaults import fill_defaults
from console.policy.levels import Risk, approval_reason
from console.policy.questions import Shape
from console.policy.schemas import validation_error
from console.queries.access import Actor, System, group_names

Effect = ArgumentRule.Effect
ALREADY_VOTED_MESSAGE = gettext_lazy("You have approved this already. It needs someone else too.")


@dataclass(frozen=True)
class RuleResult:
    risk: Risk  # The class that the call counts as in the table of levels.
    why: str  # The reason shown on an approval or a refusal.
    rule: ArgumentRule | None = None
    unevaluable: bool = False


def evaluate_rules(tool: ToolRule, args: Any, rules: Iterable[ArgumentRule] | None = None) -> RuleResult:
    """Evaluate the tool's class and rules. `rules` replace the stored ones, to preview a change."""
    risk = tool.risk_in_force
    if risk == Risk.FORBIDDEN:
        return RuleResult(risk, f"{tool.name} is forbidden here.")
    unevaluable: list[tuple[ArgumentRule, ConditionEvaluationError]] = []
    matched = None
    for rule in tool.argument_rules.all() if rules is None else rules:
        try:
            if _rule_matches(rule, tool, args):
                matched = rule
                break
        except ConditionEvaluationError as error:
            unevaluable.append((rule, error))
    if unevaluable:
        first, cause = unevaluable[0]
        # Any of these might be the one that applies, so unexpected arguments must not get easier terms.
        candidates = [rule for rule, _ in unevaluable] + ([matched] if matched else [])
        strictest = max(
            candidates, key=lambda rule: (rule.approvals, bool(rule.group_id), rule.not_requester)
        )
        why = f"The rule “{first.when}” cannot be evaluated, so it asks: {cause}."
        return RuleResult(Risk.RISKY, why, strictest, unevaluable=True)
    if matched is None and tool.needs_review:
        why = (
            f"The classed node {' and '.join(tool.replaced_nodes)} is gone, and {tool.name} is new, "
            "so it may be the same step. "
            "It asks until an administrator has reviewed it."
        )
        return RuleResult(risk, why)
    # A RUN rule does not apply to an unclassed tool, which may have changed since the rule was written.
    if matched is None or (matched.effect == Effect.RUN and not tool.risk):
        return RuleResult(risk, approval_reason(tool.name, risk, classed=bool(tool.risk)))
    rule_label = f"The rule “{matched.when}”" if matched.when else "The rule for every call"
    if matched.effect == Effect.REFUSE:
        return RuleResult(Risk.FORBIDDEN, f"{rule_label} forbids this call of {tool.name}.", matched)
    if matched.effect == Effect.ASK:
        return RuleResult(Risk.RISKY, f"{rule_label} asks about this call of {tool.name}.", matched)
    why = f"The level is L2, so every action asks. {rule_label} would let it run at L3."
    return RuleResult(Risk.READ if risk == Risk.READ else Risk.WRITE, why, matched)


def governing_tool(task: Task, approval: Approval) -> ToolRule | None:
    """Return the tool rule behind the approval.

    Rules apply to any approval that lets a call through: the gate's, the graph's own, or one for an action in
    doubt.
    """
    call = approval.call
    if call.kind == Call.Kind.QUESTION:
        call = Call(kind=Call.Kind.TOOL, name=approval.tool)
    return ToolRule.objects.governing(task, call).first() if approval.tool else None


def evaluate_approval(task: Task, approval: Approval) -> RuleResult | None:
    """Evaluate with the defaults that the approval shows: the stored rule may have another version's."""
    if (tool := governing_tool(task, approval)) is None:
        return None
    if approval.tool_schema or (approval.shape == Shape.GATE and approval.schema):
        tool.schema = approval.call_schema
    return evaluate_rules(tool, approval.args_in_force)


def voter_id(actor: Actor) -> int | str:
    return actor.username if isinstance(actor, System) else actor.pk


def apply_terms(approval: Approval, task: Task, rule: ArgumentRule | None) -> None:
    """Reset the approval's votes, and set its approvers, escalation and expiry from the rule."""
    approval.votes, approval.voter_ids, approval.needed = [], [], rule.approvals if rule else 1
    approval.groups = [rule.group.name] if rule and rule.group else []
    requesters = (task, *task.lineage()) if rule and rule.not_requester else ()
    barred = dict(sorted({(each.requester.username, each.requester_id) for each in requesters}))
    approval.barred, approval.barred_ids = list(barred), list(barred.values())
    approval.escalate_to, approval.escalates_at = "", None
    if rule and rule.escalate_to and rule.escalate_after is not None:
        approval.escalate_to = rule.escalate_to.name
        approval.escalates_at = approval.created_at + timedelta(seconds=rule.escalate_after)
    expiry = (rule and rule.expiry) or task.agent.approval_expiry
    # Only a person can say whether an action happened, so that approval never expires.
    expires = expiry and approval.kind != Approval.Kind.IN_DOUBT
    approval.expires_at = clock.now() + timedelta(seconds=expiry or 0) if expires else None


def ineligibility_reason(approval: Approval, actor: Actor) -> str | None:
    """Return why this operator may not approve or edit, or None. Any operator may reject or respond."""
    if voter_id(actor) in approval.barred_ids:
        return gettext("You started this task, so someone else must approve it.")
    if approval.groups and not isinstance(actor, System) and group_names(actor).isdisjoint(approval.groups):
        groups = gettext(" or ").join(approval.groups)
        return gettext("Only members of %(groups)s may approve this.") % {"groups": groups}
    return None


def _rule_matches(rule: ArgumentRule, tool: ToolRule, args: Any) -> bool:
    if not rule.when.strip():
        return True
    # The tool would coerce "5000" to 5000, but in a condition it would equal no number.
    if (
        problem := validation_error(args, tool.schema)
        if isinstance(args, dict)
        else "the arguments have no names"
    ):
        raise ConditionEvaluationError(problem)
    return evaluate_condition(rule.when, fill_defaults(args, tool.schema))
